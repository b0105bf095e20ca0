/* The realm's names, and its part of a host's wanted state. */
#include <inttypes.h>

#include "base/text.h"
#include "plan/realm/parts.h"
#include "policy/access.h"
#include "policy/realm.h"

enum {
    /* The mapping must stay under the 16 MiB that can be read from a host. */
    MAPPING_LIMIT = 13 << 20,
    /*
     * Once a server honours a ticket beyond its principal's withdrawal. It holds for all tickets,
     * since a KDC goes on serving a ticket-granting ticket whose principal is gone.
     */
    SHORT_LIFETIME = 10 * 3600,
    NOBODY = 65534,
};

void realm_name(const struct model *model, struct buffer *name)
{
    buffer_add(name, "SPARKLAB-");
    for (const char *at = model->lab_id; *at && at < model->lab_id + 8; at++)
        buffer_add_char(name, (char)(*at >= 'a' ? *at - 'a' + 'A' : *at));
    buffer_add(name, ".INTERNAL");
}

bool is_own_realm(const char *name)
{
    const char *id = after_prefix(name, "SPARKLAB-");

    return id && strlen(id) > 8 && streq(id + 8, ".INTERNAL");
}

static void lower_from(struct buffer *text, size_t start)
{
    if (text->length > start)
        text_lower(text->data + start);
}

static void add_domain(const struct model *model, struct buffer *out)
{
    size_t start = out->length;

    realm_name(model, out);
    lower_from(out, start);
}

void realm_server_name(const struct model *model, const struct server *server, struct buffer *name)
{
    size_t start = name->length;

    buffer_printf(name, "%s.", server->host.name);
    realm_name(model, name);
    lower_from(name, start);
}

void realm_instance(const struct node *node, struct buffer *instance)
{
    size_t start = instance->length;

    buffer_printf(instance, "%s+%" PRId64, node->host.name, node->keys_since);
    lower_from(instance, start);
}

static struct wanted_realm want_common(struct wanted *wanted, const struct model *model,
                                       const struct plan_input *input, bool has_part)
{
    struct wanted_realm realm = {0};
    AUTO_BUFFER(name);
    AUTO_BUFFER(domain);

    if (!has_part)
        return realm;
    realm_name(model, &name);
    kerberos_domain(wanted->settings, &domain);
    if (!domain.length)
        add_domain(model, &domain);
    realm.name = wanted_buffer(wanted, &name);
    realm.secret = wanted_buffer(wanted, &input->realm_secret);
    realm.is_needed = wanted_number(wanted, lab_needs_own_realm(model));
    realm.id_domain = wanted_buffer(wanted, &domain);
    realm.lifetime =
        wanted_number(wanted, setting_number(wanted->settings, "kerberos.ticket_lifetime"));
    return realm;
}

static void want_realm_file(struct wanted *wanted, const struct wanted_realm *realm,
                            struct wanted_file file, const char *name,
                            const struct template_value *values)
{
    want_template(wanted, file, realm->name ? name : NULL, values);
}

const char *want_key_holders(struct wanted *wanted, const struct model *model,
                             const struct node *node, const struct bitset *users)
{
    AUTO_BUFFER(lines);

    buffer_add(&lines, ROOT_HOLDER "\n");
    if (lab_has_own_realm(model))
        EACH_MEMBER (position, users)
            buffer_printf(&lines, "%s+%" PRId64 "\n", model->users.items[position].login,
                          user_uid_on(&model->users.items[position], &node->host));
    return wanted_buffer(wanted, &lines);
}

static void add_kdc(struct buffer *lines, const char *kind, const char *target, const char *port)
{
    buffer_printf(lines, strchr(target, ':') ? "        %s = [%s]:%s\n" : "        %s = %s:%s\n",
                  kind, target, port);
}

/*
 * A server that is pending has an old database. The newest comes first, since it knows all others
 * even then. Keys that it does not know yet are tried at the others, which are the primary ones.
 */
static void add_kdcs(struct buffer *lines, const struct model *model, const struct node *node,
                     const char *port)
{
    const char *first = NULL;
    bool has_primary = false;

    for (size_t i = model->servers.count; i--;) {
        const char *target = node->targets[i];
        if (!target || !model->servers.items[i].has_own_realm)
            continue;
        add_kdc(lines, "kdc", target, port);
        has_primary = first;
        if (first)
            add_kdc(lines, "primary_kdc", target, port);
        else
            first = target;
    }
    if (first && !has_primary)
        add_kdc(lines, "primary_kdc", first, port);
}

struct wanted_realm want_node_realm(struct wanted *wanted, const struct model *model,
                                    const struct plan_input *input, const struct node *node)
{
    struct wanted_realm realm = want_common(wanted, model, input, lab_has_own_realm(model));
    AUTO_BUFFER(instance);
    AUTO_BUFFER(kdcs);
    AUTO_BUFFER(domain);

    if (realm.name && node_holds_keys(node)) {
        realm_instance(node, &instance);
        realm.instance = wanted_buffer(wanted, &instance);
        realm.key_version = wanted_number(wanted, node->key_version);
    }
    add_kdcs(&kdcs, model, node, setting_text(wanted->settings, "kerberos.port"));
    add_domain(model, &domain);
    want_realm_file(
        wanted, &realm, HOST_FILE("gssd", CLIENT_CONFIG), "realm/krb5.conf",
        VALUES({"realm", realm.name}, {"domain", wanted_buffer(wanted, &domain)},
               {"kdcs", wanted_buffer(wanted, &kdcs)},
               {"lifetime", setting_text(wanted->settings, "kerberos.ticket_lifetime")}));
    want_realm_file(wanted, &realm, HOST_FILE("gssd", "/etc/nfs.conf.d/sparklab-realm.conf"),
                    "realm/nfs.conf", NULL);
    want_realm_file(wanted, &realm, HOST_FILE("gssd", OWN_TICKETS_CONFIG), "realm/own-tickets.conf",
                    NULL);
    want_realm_file(wanted, &realm, HOST_FILE("gssd", REALM_FOLDER "/default.conf"),
                    "realm/default.conf", VALUES({"realm", realm.name}));
    want_realm_file(wanted, &realm,
                    HOST_FILE("gssd", "/etc/systemd/system/rpc-gssd.service.d/sparklab.conf"),
                    "realm/rpc-gssd.service", NULL);
    want_realm_file(wanted, &realm,
                    HOST_FILE("site-ticket", "/etc/systemd/system/" SITE_TICKET_UNIT ".service"),
                    "realm/sparklab-site-ticket.service", VALUES({"realm", realm.name}));
    return realm;
}

/* The user is who the principal acts as, or NULL for nobody. */
static void add_principal(struct buffer *lines, const char *login, int64_t uid,
                          const char *instance, const struct user *user)
{
    buffer_add(lines, login);
    buffer_add_char(lines, '+');
    buffer_add_number(lines, uid);
    buffer_add_char(lines, '+');
    buffer_add(lines, instance);
    buffer_add(lines, ":*:");
    buffer_add_number(lines, user ? user->uid : NOBODY);
    buffer_add_char(lines, ':');
    buffer_add_number(lines, user ? user->gid : NOBODY);
    buffer_add(lines, ":::\n");
}

static void want_mapping(struct wanted *wanted, struct wanted_realm *realm,
                         const struct model *model, const struct bitset *known)
{
    AUTO_BUFFER(lines);
    AUTO_BUFFER(versions);

    buffer_add(&lines, MAPPING_HEAD);
    EACH (node, &model->nodes) {
        const struct user *owner = node_root_acts_as(model, node);
        AUTO_BUFFER(instance);
        if (!node_is_served(node))
            continue;
        /* Refusing the change would hold up withdrawals too. */
        if (lines.length > MAPPING_LIMIT) {
            realm->first_left_out = wanted_text(wanted, node->host.name);
            break;
        }
        realm_instance(node, &instance);
        lines.failed |= instance.failed;
        buffer_printf(&versions, "%s %" PRId64 "\n", buffer_text(&instance), node->key_version);
        add_principal(&lines, "root", 0, buffer_text(&instance),
                      owner && bitset_has(known, position_in(&model->users, owner)) ? owner : NULL);
        EACH_COMMON (position, &node->users->users, known) {
            const struct user *user = &model->users.items[position];
            add_principal(&lines, user->login, user_uid_on(user, &node->host),
                          buffer_text(&instance), user);
        }
    }
    realm->mapping = wanted_buffer(wanted, &lines);
    realm->versions = wanted_buffer(wanted, &versions);
}

static void want_servers(struct wanted *wanted, struct wanted_realm *realm,
                         const struct model *model, const struct server *own)
{
    AUTO_BUFFER(name);
    AUTO_BUFFER(lines);

    EACH (server, &model->servers) {
        if (!server->has_own_realm)
            continue;
        realm_server_name(model, server, &lines);
        buffer_add_char(&lines, '\n');
        if (!backend_of(server)->is_in_kernel && realm->lifetime > SHORT_LIFETIME)
            realm->lifetime = wanted_number(wanted, SHORT_LIFETIME);
    }
    realm_server_name(model, own, &name);
    realm->host = wanted_buffer(wanted, &name);
    realm->needs_reload = wanted_number(wanted, backend_of(own)->reads_realm_at_reload);
    realm->hosts = wanted_buffer(wanted, &lines);
    realm->key_version = wanted_number(wanted, model->realm_key_version);
    realm->keeps_previous_key = wanted_number(wanted, model->realm_keeps_previous_key);
}

struct wanted_realm want_server_realm(struct wanted *wanted, const struct model *model,
                                      const struct plan_input *input, const struct server *server,
                                      const struct host_people *people)
{
    struct wanted_realm realm = want_common(wanted, model, input, server->has_own_realm);

    if (realm.name) {
        want_servers(wanted, &realm, model, server);
        want_mapping(wanted, &realm, model, &people->known);
    }
    want_realm_file(
        wanted, &realm, HOST_FILE("kdc", KDC_CONFIG), "realm/kdc.conf",
        VALUES({"realm", realm.name}, {"port", setting_text(wanted->settings, "kerberos.port")},
               {"lifetime", setting_text(wanted->settings, "kerberos.ticket_lifetime")}));
    want_realm_file(wanted, &realm, HOST_FILE("kdc", "/etc/systemd/system/" KDC_UNIT ".service"),
                    "realm/sparklab-kdc.service", NULL);
    want_realm_file(wanted, &realm,
                    HOST_FILE("svcgssd", "/etc/systemd/system/rpc-svcgssd.service.d/sparklab.conf"),
                    "realm/rpc-svcgssd.service", NULL);
    want_realm_file(wanted, &realm, HOST_FILE("svcgssd", SVCGSSD_IDS), "realm/svcgssd-ids.conf",
                    NULL);
    return realm;
}
