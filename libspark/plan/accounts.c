#include "plan/accounts.h"

#include <inttypes.h>

#include "base/lookup_table.h"
#include "base/quote.h"
#include "policy/access.h"

void host_people_free(struct host_people *people)
{
    bitset_free(&people->known);
    bitset_free(&people->local);
    bitset_free(&people->admitted);
}

spark_status host_people_find(const struct model *model, const struct server *server,
                              const struct node *node, struct host_people *people,
                              struct error *error)
{
    const struct host *host = server ? &server->host : &node->host;

    TRY(bitset_init(&people->known, model->users.count, error));
    TRY(bitset_init(&people->local, model->users.count, error));
    TRY(bitset_init(&people->admitted, model->users.count, error));
    people->has_group_of_all = server && server->separates_roles;
    if (node)
        bitset_add_all(&people->admitted, &node->users->users);
    bitset_add_all(&people->known, &people->admitted);
    for (size_t i = 0; server && i < model->users.count; i++)
        bitset_add(&people->known, i);
    EACH_MEMBER (position, &people->known) {
        enum local_standing standing = user_local_standing(&model->users.items[position], host);
        if (standing == LOCAL_SAME)
            bitset_add(&people->local, position);
        if (standing == LOCAL_CLASH)
            bitset_remove(&people->known, position);
    }
    bitset_keep_common(&people->admitted, &people->known);
    return SPARK_OK;
}

static void add_field(struct buffer *line, int64_t number)
{
    buffer_add_number(line, number);
    buffer_add_char(line, ':');
}

static void add_passwd_line(struct buffer *passwd, const struct user *user, const char *prefix,
                            const char *shell)
{
    buffer_add(passwd, user->login);
    buffer_add(passwd, ":x:");
    add_field(passwd, user->uid);
    add_field(passwd, user->gid);
    quote_passwd(passwd, user->name);
    buffer_add_char(passwd, ':');
    buffer_add(passwd, prefix);
    buffer_add(passwd, "/home/");
    buffer_add(passwd, user->login);
    buffer_add_char(passwd, ':');
    buffer_add(passwd, shell);
    buffer_add_char(passwd, '\n');
}

static void add_group_line(struct buffer *group, const struct model *model, int64_t gid,
                           const struct bitset *members, const struct bitset *known)
{
    const char *separator = "";

    buffer_add(group, ":x:");
    add_field(group, gid);
    EACH_COMMON (position, members, known) {
        buffer_add(group, separator);
        buffer_add(group, model->users.items[position].login);
        separator = ",";
    }
    buffer_add_char(group, '\n');
}

static void add_lab_groups(struct buffer *group, const struct model *model,
                           const struct host_people *people)
{
    buffer_add(group, LOGIN_GROUP);
    add_group_line(group, model, model->login_gid, &people->admitted, &people->known);
    if (people->has_group_of_all) {
        buffer_add(group, "lab-all");
        add_group_line(group, model, ALL_USERS_GID, &people->known, &people->known);
    }
    EACH (export, &model->exports) {
        /* Left out where nobody is in them, so that a new export changes no other host. */
        if (bitset_next_common(&export->readers, &people->known, 0) == SIZE_MAX)
            continue;
        buffer_printf(group, "lab-%s-ro", export->name);
        add_group_line(group, model, export->reader_gid, &export->readers, &people->known);
        buffer_printf(group, "lab-%s-rw", export->name);
        add_group_line(group, model, export->writer_gid, &export->writers, &people->known);
    }
}

/* No bare name, nor one with "lab-": sudo and polkit trust groups by name, such as "admin". */
static void add_primary_group(struct wanted *wanted, struct buffer *group, const struct user *user,
                              struct lookup_table *written)
{
    AUTO_BUFFER(name);

    if (user->group_name)
        buffer_printf(&name, "lab.%s", user->group_name);
    else
        buffer_printf(&name, "lab-gid%" PRId64, user->gid);
    if (lookup_table_has(written, buffer_text(&name)))
        return;
    WANTED_TRY(wanted, lookup_table_set(written, buffer_text(&name), 0, wanted->error));
    buffer_add_buffer(group, &name);
    buffer_add(group, ":x:");
    add_field(group, user->gid);
    buffer_add_char(group, '\n');
}

static void find_users_with_accounts(struct wanted *wanted, const struct model *model,
                                     strings *logins)
{
    EACH (node, &model->nodes)
        EACH (account, &node->host.accounts)
            if (account->is_users)
                WANTED_TRY(wanted, strings_add(logins, account->login, wanted->error));
    strings_sort_unique(logins);
}

void want_accounts(struct wanted *wanted, const struct model *model,
                   const struct host_people *people)
{
    const char *prefix = setting_text(wanted->settings, "lab.prefix");
    const char *shell = setting_text(wanted->settings, "lab.shell");
    AUTO_BUFFER(passwd);
    AUTO_BUFFER(shadow);
    AUTO_BUFFER(group);
    AUTO(lookup_table, primary_groups);
    AUTO_STRINGS(with_accounts);

    find_users_with_accounts(wanted, model, &with_accounts);
    buffer_add(&passwd, GENERATED_MARK);
    buffer_add(&shadow, GENERATED_MARK);
    buffer_add(&group, GENERATED_MARK);
    add_lab_groups(&group, model, people);
    EACH_MEMBER (position, &people->known) {
        const struct user *user = &model->users.items[position];
        bool admitted = bitset_has(&people->admitted, position);
        add_primary_group(wanted, &group, user, &primary_groups);
        if (bitset_has(&people->local, position))
            continue;
        /* `rsync -a` from a local home asks the server for the group of that home, by name. */
        if (!admitted && strings_search(&with_accounts, user->login))
            buffer_printf(&group, "%s:x:%" PRId64 ":\n", user->login, user->gid);
        add_passwd_line(&passwd, user, prefix, admitted ? shell : "/usr/sbin/nologin");
        buffer_add(&shadow, user->login);
        /* An account that expired on day 1 keeps even key logins and tunnels off a server. */
        buffer_printf(&shadow, ":%s::::::%s:\n",
                      admitted && user->password_hash ? user->password_hash : "*",
                      admitted ? "" : "1");
    }
    want_file(wanted, HOST_FILE("accounts", LAB_GROUP_FILE), &group);
    want_file(
        wanted,
        (struct wanted_file){"accounts", "/var/lib/extrausers/shadow", 0640, .group = "shadow"},
        &shadow);
    want_file(wanted, HOST_FILE("accounts", LAB_PASSWD_FILE), &passwd);
}
