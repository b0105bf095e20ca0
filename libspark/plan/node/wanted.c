#include <inttypes.h>

#include "backend/nfs/backend.h"
#include "plan/accounts.h"
#include "plan/management.h"
#include "plan/node/parts.h"
#include "policy/access.h"
#include "policy/hosts.h"

#define ACCESS_FILE "/etc/security/sparklab-access.conf"

static spark_status want_shared(struct wanted_nodes *all)
{
    struct wanted *wanted = &all->shared;
    AUTO_BUFFER(purged);

    all->prefix = wanted_setting(wanted, "lab.prefix");
    all->scratch = wanted_setting(wanted, "lab.scratch");
    all->identity = want_nodes_identity(wanted, all->input);
    want_template(
        wanted,
        (struct wanted_file){.topic = "keys", .path = NODE_FILES "/authorized-keys", .mode = 0755},
        "config/authorized-keys.sh", NULL);
    want_template(wanted, HOST_FILE("sshd", "/etc/ssh/sshd_config.d/sparklab.conf"),
                  "config/sshd.conf", VALUES({"group", LOGIN_GROUP}));
    want_template(wanted, HOST_FILE("automounter", "/etc/auto.master.d/sparklab.autofs"),
                  "config/auto.master", VALUES({"prefix", all->prefix}));
    want_workspace(wanted);
    want_memory_guard(wanted);
    want_read_ahead(wanted);
    EACH (line, &all->input->purged)
        buffer_printf(&purged, "%s%s\n", purged.length ? "" : "\n", *line);
    all->purged = wanted_buffer(wanted, &purged);
    return wanted_finish(wanted);
}

static void want_people(struct wanted *wanted, const struct model *model, const struct node *node,
                        const struct bitset *admitted)
{
    AUTO_BUFFER(uids);
    AUTO_BUFFER(keys);

    buffer_add(&uids, GENERATED_MARK);
    buffer_add(&keys, GENERATED_MARK);
    EACH_MEMBER (position, admitted) {
        const struct user *user = &model->users.items[position];
        const struct local_account *own = user_own_account(user, &node->host);
        buffer_add_number(&uids, user_uid_on(user, &node->host));
        buffer_add_char(&uids, '\n');
        /* If it is a namesake's after all, these keys would make a stranger root. */
        if (own && own->is_assumed)
            continue;
        EACH (key, &user->ssh_keys)
            buffer_printf(&keys, "%s %s\n", user->login, *key);
    }
    want_file(wanted, HOST_FILE("users", USERS_FILE), &uids);
    want_file(wanted, HOST_FILE("keys", NODE_FILES "/keys"), &keys);
}

static void want_unchecked_exports(struct node_profile *profile, const struct model *model,
                                   const struct node *node, const struct bitset *admitted)
{
    struct wanted *wanted = &profile->state;

    profile->unchecked.items =
        wanted_allocate(wanted, model->exports.count, sizeof(struct unchecked_export));
    EACH (export, &model->exports) {
        AUTO_BUFFER(readers);
        if (!profile->unchecked.items || !export->server ||
            server_checks_subtree(model, export->server) ||
            node->users->exports[position_in(&model->exports, export)].mode == MODE_NONE)
            continue;
        for (size_t i = 0; (i = bitset_next_common(&export->readers, admitted, i)) != SIZE_MAX;
             i++) {
            buffer_add_number(&readers, user_uid_on(&model->users.items[i], &node->host));
            buffer_add_char(&readers, ' ');
        }

        struct unchecked_export *unchecked = &profile->unchecked.items[profile->unchecked.count++];
        unchecked->name = wanted_text(wanted, export->name);
        unchecked->readers = wanted_buffer(wanted, &readers);
    }
}

static spark_status want_profile(struct node_profile *profile, const struct model *model,
                                 const struct node *node)
{
    struct wanted *wanted = &profile->state;
    AUTO(host_people, people);

    /* A node that is the server too gets the same accounts in both of its roles. */
    TRY(host_people_find(model, node->also_server, node, &people, wanted->error));
    want_accounts(wanted, model, &people);
    want_people(wanted, model, node, &people.admitted);
    profile->key_holders = want_key_holders(wanted, model, node, &people.admitted);
    profile->scratch = want_scratch(wanted, model, node, &people.admitted);
    want_maps(wanted, model, node, &people.admitted);
    want_unchecked_exports(profile, model, node, &people.admitted);
    want_subids(profile, model, &people.admitted);
    want_welcome_facts(wanted, model, node, &people.admitted);
    return wanted_finish(wanted);
}

static spark_status find_profile(struct wanted_nodes *all, const struct node *node)
{
    size_t *position = &all->profile_of[position_in(&all->model->nodes, node)];
    AUTO_BUFFER(key);

    buffer_printf(&key, "%p %p %s", (const void *)node->users, (const void *)node->also_server,
                  node->transport ? node->transport : "-");
    for (size_t i = 0; i < all->model->servers.count; i++)
        buffer_printf(&key, " %s", node->targets[i] ? node->targets[i] : "-");
    EACH (account, &node->host.accounts)
        buffer_printf(&key, " %s:%" PRId64 ":%d%d", account->login, account->uid, account->is_users,
                      account->is_assumed);
    TRY(buffer_check(&key, all->shared.error));
    /* An assigned node has users of its own, so there is none to find for it. */
    for (*position = node->owners.count ? all->profile_count : 0; *position < all->profile_count;
         ++*position)
        if (streq(all->profiles[*position].key, buffer_text(&key)))
            return SPARK_OK;

    struct node_profile *profile = &all->profiles[all->profile_count++];
    *profile = (struct node_profile){.key = buffer_take(&key), .state = WANTED_UPON(&all->shared)};
    return profile->key ? want_profile(profile, all->model, node) : fail_memory(all->shared.error);
}

void wanted_nodes_free(struct wanted_nodes *all)
{
    for (size_t i = 0; i < all->profile_count; i++) {
        free(all->profiles[i].key);
        wanted_free(&all->profiles[i].state);
    }
    all->profile_count = 0;
    free(TAKE(all->profiles));
    free(TAKE(all->profile_of));
    wanted_free(&all->shared);
}

spark_status wanted_nodes_make(struct wanted_nodes *all, const struct model *model,
                               const struct plan_input *input, struct wanted empty)
{
    *all = (struct wanted_nodes){.model = model, .input = input, .shared = empty};
    TRY(want_shared(all));
    all->profiles = calloc(model->nodes.count + 1, sizeof(*all->profiles));
    all->profile_of = calloc(model->nodes.count + 1, sizeof(*all->profile_of));
    if (!all->profiles || !all->profile_of)
        return fail_memory(empty.error);
    EACH (node, &model->nodes) {
        all->profile_of[position_in(&model->nodes, node)] = SIZE_MAX;
        if (node->host.enrolled)
            TRY(find_profile(all, node));
    }
    return SPARK_OK;
}

static void want_login_rules(struct wanted_node *own, const struct model *model,
                             const struct node *node)
{
    struct wanted *wanted = &own->state;
    AUTO_BUFFER(always);
    AUTO_BUFFER(shut_out);
    AUTO_BUFFER(pam);

    buffer_printf(&always, "+:root %s:ALL\n", own->ssh_user);
    EACH (account, &node->host.accounts) {
        if (account_is_shut_out(model, node, account))
            buffer_printf(&shut_out, "%" PRId64 " ", account->uid);
        else if (account->admitted && !streq(account->login, own->ssh_user))
            buffer_printf(&always, "+:%s:ALL\n", account->login);
    }
    if (node->in_maintenance)
        buffer_add(&always, "-:ALL:ALL\n");
    own->shut_out = wanted_buffer(wanted, &shut_out);
    want_template(wanted, HOST_FILE("logins", ACCESS_FILE), "config/access.conf",
                  VALUES({"always", wanted_buffer(wanted, &always)}, {"group", LOGIN_GROUP}));
    buffer_add(&pam,
               wanted_template(wanted, "config/pam",
                               VALUES({"ssh_user", own->ssh_user}, {"access_file", ACCESS_FILE})));
    want_session_environment(wanted, model, node, &pam);
    buffer_add(&pam, own->identity.pam_lines ? own->identity.pam_lines : "");
    own->pam_lines = wanted_buffer(wanted, &pam);
}

static void want_owners(struct wanted_node *own, const struct model *model, const struct node *node)
{
    const struct wanted_file sudoers = {
        .topic = "sudoers", .path = "/etc/sudoers.d/sparklab-owners", .mode = 0440};
    AUTO_BUFFER(uids);
    AUTO_BUFFER(rules);

    EACH (owner, &node->owners) {
        buffer_printf(&uids, "%" PRId64 " ", user_uid_on(owner->user, &node->host));
        own->gets_root |= owner->sudo;
        /*
         * Without a password, since a user with only an SSH key has none. Not before the hand-over,
         * since root could read what the last users have left.
         */
        if (owner->sudo && !node->handover &&
            bitset_has(&node->users->users, position_in(&model->users, owner->user)) &&
            user_local_standing(owner->user, &node->host) != LOCAL_CLASH)
            buffer_printf(&rules, "%s\"%s\" ALL=(ALL:ALL) NOPASSWD: ALL\n",
                          rules.length ? "" : GENERATED_MARK, owner->user->login);
    }
    (void)wanted_number(&own->state, own->gets_root);
    own->owners = wanted_buffer(&own->state, &uids);
    want_file(&own->state, sudoers, rules.length || rules.failed ? &rules : NULL);
}

/* A user who is left off the node has a uid that may be a local account's. */
static const char *want_prefix_acl(struct wanted *wanted, const struct node *node)
{
    const struct user *owner = node_sole_owner(node);
    AUTO_BUFFER(acl);

    if (!owner)
        return wanted_text(wanted, NULL);
    if (user_local_standing(owner, &node->host) == LOCAL_CLASH)
        return wanted_text(wanted, "user::rwx,group::---,other::---");
    buffer_printf(&acl, "user::rwx,user:%" PRId64 ":r-x,group::---,mask::r-x,other::---",
                  user_uid_on(owner, &node->host));
    return wanted_buffer(wanted, &acl);
}

void wanted_node_free(struct wanted_node *wanted)
{
    wanted_free(&wanted->state);
}

spark_status wanted_node_make(struct wanted_node *wanted, const struct wanted_nodes *all,
                              const struct node *node)
{
    const struct model *model = all->model;
    size_t position = all->profile_of[position_in(&model->nodes, node)];
    struct wanted *state = &wanted->state;

    if (position == SIZE_MAX)
        return fail(all->shared.error, WRONG_STATE, "%s is not enrolled", node->host.name);
    *wanted = (struct wanted_node){.state = WANTED_UPON(&all->profiles[position].state),
                                   .all = all,
                                   .profile = &all->profiles[position]};
    wanted->ssh_user = wanted_text(state, node->host.ssh_user);
    wanted->logins =
        want_logins(state, &node->host, node->also_server ? &node->also_server->host : NULL);
    wanted->identity = want_node_identity(state, &all->identity, model, all->input, node);
    wanted->realm = want_node_realm(state, model, all->input, node);
    wanted->network = want_network(state, model, node);
    wanted->client_id = want_client_id(state, model, node);
    wanted->prefix_acl = want_prefix_acl(state, node);
    wanted->keeps_scratch =
        wanted_number(state, integers_contain(&all->input->keeping_scratch, node->host.id));
    want_login_rules(wanted, model, node);
    want_owners(wanted, model, node);
    return wanted_finish(state);
}
