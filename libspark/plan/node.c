#include "plan/node.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "plan/accounts.h"
#include "plan/identity.h"
#include "policy/access.h"
#include "policy/hosts.h"

#define ACCESS_FILE "/etc/security/sparklab-access.conf"

static spark_status describe_code(struct script *script, const struct plan_input *input)
{
    AUTO_BUFFER(purged);

    script_include_common(script);
    script_include(script,
                   "node/logins.sh node/mounts.sh node/prefix.sh node/workspace.sh node/evict.sh");
    script_include(script,
                   "node/sudoers.sh node/leavers.sh node/revoked.sh node/trim.sh node/main.sh");
    describe_managers(script, NULL, NULL);
    script_include_for(script, QUICK_CHECK_NETWORK, "node/network.sh");
    script_include(script, "identity/main.sh");
    kerberos_describe_node_code(script);
    sssd_describe(script, &input->sssd);
    script_include_quick_check(script);
    script_set(script, "role", "node");
    script_set(script, "prefix", script_setting(script, "lab.prefix"));
    script_set(script, "scratch", script_setting(script, "lab.scratch"));
    script_set_template(script, "inside_program", "node/inside.pl", NULL);
    script_set_template(script, "folders_program", "host/folders.pl", NULL);
    script_want_template(script,
                         (struct host_file){"keys", NODE_FILES "/authorized-keys", "755", NULL},
                         "config/authorized-keys.sh", NULL);
    script_want_template(script, HOST_FILE("sshd", "/etc/ssh/sshd_config.d/sparklab.conf"),
                         "config/sshd.conf", VALUES({"group", LOGIN_GROUP}));
    script_want_template(script, HOST_FILE("automounter", "/etc/auto.master.d/sparklab.autofs"),
                         "config/auto.master",
                         VALUES({"prefix", script_setting(script, "lab.prefix")}));
    want_workspace(script);
    want_read_ahead(script);
    strings_join(&input->purged, "\n", &purged);
    script_set_bulk(script, "purged", &purged);
    return script_check(script);
}

static void want_people(struct script *script, const struct model *model,
                        const struct bitset *admitted)
{
    AUTO_BUFFER(uids);
    AUTO_BUFFER(keys);

    buffer_add(&uids, GENERATED_MARK);
    buffer_add(&keys, GENERATED_MARK);
    EACH_MEMBER (position, admitted) {
        const struct user *user = &model->users.items[position];
        buffer_add_number(&uids, user->uid);
        buffer_add_char(&uids, '\n');
        EACH (key, &user->ssh_keys)
            buffer_printf(&keys, "%s %s\n", user->login, *key);
    }
    script_want(script, HOST_FILE("users", "/var/lib/sparklab-host/users"), &uids);
    script_want(script, HOST_FILE("keys", NODE_FILES "/keys"), &keys);
}

static void want_scratch(struct script *script, const struct model *model,
                         const struct bitset *admitted)
{
    const char *scratch = script_setting(script, "lab.scratch");
    AUTO_BUFFER(folders);

    buffer_printf(&folders, "top\t%s\t755\n", scratch);
    quick_check_expect(&script->quick_check, ".", S_IFDIR | 0755, 0, 0);
    EACH_MEMBER (position, admitted) {
        const struct user *user = &model->users.items[position];
        add_personal_folder(&folders, "scratch", scratch, user);
        quick_check_expect(&script->quick_check, user->login, S_IFDIR | 0700, user->uid, user->gid);
    }
    script_set_bulk(script, "folders", &folders);
}

static spark_status describe_profile(struct script *script, const struct model *model,
                                     const struct node *node)
{
    AUTO(host_people, people);

    /* A node that is the server too gets the same accounts from both of its scripts. */
    TRY(host_people_find(model, node->also_server, node, &people, script->error));
    want_accounts(script, model, &people);
    want_people(script, model, &people.admitted);
    want_scratch(script, model, &people.admitted);
    want_maps(script, model, node, &people.admitted);
    want_subids(script, model, &people.admitted);
    want_welcome_facts(script, model, node, &people.admitted);
    return script_check(script);
}

static void want_login_rules(struct script *script, const struct model *model,
                             const struct node *node)
{
    const char *ssh_user = node->host.ssh_user;
    AUTO_BUFFER(always);
    AUTO_BUFFER(shut_out);

    buffer_printf(&always, "+:root %s:ALL\n", ssh_user);
    EACH (account, &node->host.accounts) {
        if (account_is_shut_out(model, node, account))
            buffer_printf(&shut_out, "%" PRId64 " ", account->uid);
        else if (account->admitted && !streq(account->login, ssh_user))
            buffer_printf(&always, "+:%s:ALL\n", account->login);
    }
    if (node->in_maintenance)
        buffer_add(&always, "-:ALL:ALL\n");
    script_set_buffer(script, "shut_out_uids", &shut_out);
    script_want_template(script, HOST_FILE("logins", ACCESS_FILE), "config/access.conf",
                         VALUES({"always", script_text(script, &always)}, {"group", LOGIN_GROUP}));
    script_set_template(script, "pam_lines", "config/pam",
                        VALUES({"ssh_user", ssh_user}, {"access_file", ACCESS_FILE}));
}

static void want_owners(struct script *script, const struct model *model, const struct node *node)
{
    const struct host_file sudoers = {"sudoers", "/etc/sudoers.d/sparklab-owners", "440", NULL};
    AUTO_BUFFER(uids);
    AUTO_BUFFER(rules);
    bool gets_root = false;

    EACH (owner, &node->owners) {
        buffer_printf(&uids, "%" PRId64 " ", owner->user->uid);
        gets_root |= owner->sudo;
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
    script_set_flag(script, "gets_root", gets_root);
    script_set_buffer(script, "owner_uids", &uids);
    script_want_if(script, rules.length, sudoers, &rules);
}

/* A user who is left off the node has a uid that may be a local account's. */
static void want_prefix(struct script *script, const struct node *node)
{
    const struct user *owner = node_sole_owner(node);
    AUTO_BUFFER(acl);

    if (owner && user_local_standing(owner, &node->host) == LOCAL_CLASH)
        buffer_add(&acl, "user::rwx,group::---,other::---");
    else if (owner)
        buffer_printf(&acl, "user::rwx,user:%" PRId64 ":r-x,group::---,mask::r-x,other::---",
                      owner->uid);
    script_set_buffer(script, "prefix_acl", &acl);
}

static spark_status describe_own(struct script *script, const struct model *model,
                                 const struct plan_input *input, const struct node *node)
{
    script_set(script, "ssh_user", node->host.ssh_user);
    want_login_rules(script, model, node);
    script_set_flag(script, "keeps_scratch",
                    integers_contain(&input->keeping_scratch, node->host.id));
    want_session_environment(script, model, node);
    want_client(script, model, node);
    want_owners(script, model, node);
    want_prefix(script, node);
    sssd_describe_node(script, model, &input->local_logins, node);
    kerberos_describe_node(script, model, input, node);
    return script_check(script);
}

void node_scripts_free(struct node_scripts *all)
{
    EACH (profile, &all->profiles) {
        free(profile->key);
        script_free(&profile->script);
    }
    free(all->profiles.items);
    free(all->profile_of);
    script_free(&all->code.script);
}

static spark_status find_profile(struct node_scripts *all, const struct node *node,
                                 const struct script *empty)
{
    size_t *position = &all->profile_of[position_in(&all->model->nodes, node)];
    AUTO_BUFFER(key);

    buffer_printf(&key, "%p %p %s", (const void *)node->users, (const void *)node->also_server,
                  node->transport ? node->transport : "-");
    for (size_t i = 0; i < all->model->servers.count; i++)
        buffer_printf(&key, " %s", node->targets[i] ? node->targets[i] : "-");
    EACH (account, &node->host.accounts)
        buffer_printf(&key, " %s:%" PRId64, account->login, account->uid);
    TRY(buffer_check(&key, empty->error));
    /* An assigned node has users of its own, so there is none to find for it. */
    for (*position = node->owners.count ? all->profiles.count : 0; *position < all->profiles.count;
         ++*position)
        if (streq(all->profiles.items[*position].key, buffer_text(&key)))
            return SPARK_OK;

    struct script_part *profile = vector_push(&all->profiles);
    if (!profile || !(profile->key = buffer_take(&key)))
        return fail_memory(empty->error);
    profile->script = *empty;
    TRY(describe_profile(&profile->script, all->model, node));
    return digest_buffer(&profile->script.text, profile->digest, empty->error);
}

spark_status node_scripts_make(struct node_scripts *all, const struct model *model,
                               const struct plan_input *input, struct script empty)
{
    empty.has_quick_check = true;
    *all = (struct node_scripts){.model = model, .input = input, .code.script = empty};
    TRY(describe_code(&all->code.script, input));
    if (!(all->profile_of = calloc(model->nodes.count + 1, sizeof(size_t))))
        return fail_memory(empty.error);
    EACH (node, &model->nodes)
        if (node->host.enrolled)
            TRY(find_profile(all, node, &empty));
    return digest_buffer(&all->code.script.text, all->code.digest, empty.error);
}

static const struct script_part *profile_of(const struct node_scripts *all, const struct node *node)
{
    return &all->profiles.items[all->profile_of[position_in(&all->model->nodes, node)]];
}

spark_status node_scripts_describe(const struct node_scripts *all, const struct node *node,
                                   struct script *script)
{
    script->has_quick_check = true;
    script_add(script, &all->code.script);
    script_add(script, &profile_of(all, node)->script);
    script_set_number(script, "handover", node->handover);
    script_set(script, "wanted_digest", node->host.wanted_digest);
    return describe_own(script, all->model, all->input, node);
}

spark_status node_scripts_summarise(const struct node_scripts *all, const struct node *node,
                                    struct script *script)
{
    buffer_add(&script->text, all->code.digest);
    buffer_add(&script->text, profile_of(all, node)->digest);
    return describe_own(script, all->model, all->input, node);
}
