/* A host's name and files for Kerberos. */
#include "plan/identity.h"

#include "backend/nfs/backend.h"
#include "base/text.h"
#include "plan/accounts.h"

enum keytab_source keytab_source(const struct settings *settings)
{
    if (!*setting_text(settings, "kerberos.realm"))
        return KEYTABS_NONE;
    if (!*setting_text(settings, "kerberos.admin_principal"))
        return KEYTABS_SITE;
    return streq(setting_text(settings, "directory.type"), "ad") ? KEYTABS_ADCLI : KEYTABS_KADMIN;
}

static void add_in_lower_case(struct buffer *out, const char *text)
{
    size_t start = out->length;

    buffer_add(out, text);
    if (out->length > start)
        text_lower(out->data + start);
}

/* Of the hosts' principals, and of NFSv4 names. */
static void kerberos_domain(const struct settings *settings, struct buffer *domain)
{
    const char *chosen = setting_text(settings, "kerberos.domain");

    add_in_lower_case(domain, *chosen ? chosen : setting_text(settings, "kerberos.realm"));
}

const struct host *keytab_holder(const struct host *host)
{
    const struct server *server = host->is_server ? NULL : ((const struct node *)host)->also_server;

    return server ? &server->host : host;
}

void host_kerberos_name(const struct settings *settings, const struct host *host,
                        struct buffer *name)
{
    const char *own = keytab_holder(host)->name;

    add_in_lower_case(name, own);
    if (strchr(own, '.'))
        return;
    buffer_add_char(name, '.');
    kerberos_domain(settings, name);
}

static bool has_realm(const struct script *script)
{
    return keytab_source(script->settings) != KEYTABS_NONE;
}

/* Whether the server, or with NULL any, has homes or exports that need Kerberos. */
static bool server_is_secure(const struct model *model, const struct server *server)
{
    EACH (export, &model->exports)
        if (export->server && (!server || export->server == server) &&
            !streq(export_security(export), "sys"))
            return true;
    EACH (other, &model->servers)
        if ((!server || other == server) && !streq(other->security, "sys"))
            return true;
    return false;
}

static void describe_code(struct script *script)
{
    const char *realm = script_setting(script, "kerberos.realm");
    AUTO_STRINGS(kdcs);
    AUTO_BUFFER(lines);
    AUTO_BUFFER(domain);

    script_include_for(script, QUICK_CHECK_KERBEROS, "identity/kerberos.sh");
    script_set(script, "realm", realm);
    script_set(script, "keytab_owner",
               keytab_source(script->settings) > KEYTABS_SITE ? "sparklab" : "site");
    SCRIPT_TRY(script,
               strings_split(&kdcs, script_setting(script, "kerberos.kdc"), " ,", script->error));
    EACH (kdc, &kdcs)
        buffer_printf(&lines, "        kdc = %s\n", *kdc);
    kerberos_domain(script->settings, &domain);
    script_want_template_if(script, has_realm(script),
                            SCRIPT_FILE("krb5", "/etc/sparklab-krb5.conf"), "identity/krb5.conf",
                            VALUES({"realm", realm}, {"domain", script_text(script, &domain)},
                                   {"kdcs", script_text(script, &lines)}));
}

static void describe_host(struct script *script, const struct plan_input *input,
                          const struct host *host, bool is_secure)
{
    AUTO_BUFFER(name);
    AUTO_BUFFER(domain);

    if (has_realm(script))
        host_kerberos_name(script->settings, host, &name);
    kerberos_domain(script->settings, &domain);
    script_set_buffer(script, "kerberos_name", &name);
    script_set_flag(script, "keytab_is_stale",
                    strings_contain(&input->stale_keytabs, buffer_text(&name)));
    script_set_flag(script, "secure_nfs", is_secure);
    script->quick_check.needs[QUICK_CHECK_KERBEROS] = has_realm(script) || is_secure;
    script_want_template_if(script, has_realm(script) && is_secure,
                            SCRIPT_FILE("idmap", "/etc/idmapd.conf.d/sparklab.conf"),
                            "identity/idmapd.conf",
                            VALUES({"realm", script_setting(script, "kerberos.realm")},
                                   {"domain", script_text(script, &domain)}));
}

void kerberos_describe_node_code(struct script *script)
{
    script_want_template_if(script, has_realm(script),
                            SCRIPT_FILE("sshd", "/etc/ssh/sshd_config.d/sparklab-kerberos.conf"),
                            "identity/sshd.conf", VALUES({"group", LOGIN_GROUP}));
    describe_code(script);
}

void kerberos_describe_node(struct script *script, const struct model *model,
                            const struct plan_input *input, const struct node *node)
{
    AUTO_BUFFER(lines);

    /* Nodes mount by address, and rpc.gssd finds the server's principal by that address's name. */
    EACH (server, &model->servers) {
        const char *target = node->targets[position_in(&model->servers, server)];
        if (!target || !has_realm(script) || !server_is_secure(model, server))
            continue;
        buffer_printf(&lines, "%s ", target);
        host_kerberos_name(script->settings, &server->host, &lines);
        buffer_add(&lines, " # sparklab\n");
    }
    script_set_buffer(script, "server_names", &lines);
    describe_host(script, input, &node->host, server_is_secure(model, NULL));
}

void kerberos_describe_server(struct script *script, const struct model *model,
                              const struct plan_input *input, const struct server *server)
{
    /* The two scripts of one machine must want the same files. */
    bool is_secure = server_is_secure(model, server->also_node ? NULL : server);
    bool is_in_kernel = backend_of(server)->is_in_kernel;
    AUTO_BUFFER(name);

    describe_code(script);
    script_set(script, "nfs_backend", backend_of(server)->name);
    host_kerberos_name(script->settings, &server->host, &name);
    script_want_template_if(script, is_secure && has_realm(script) && is_in_kernel,
                            SCRIPT_FILE("gss", "/etc/nfs.conf.d/sparklab-kerberos.conf"),
                            "identity/nfs.conf",
                            VALUES({"name", script_text(script, &name)},
                                   {"realm", script_setting(script, "kerberos.realm")}));
    describe_host(script, input, &server->host, is_secure);
}
