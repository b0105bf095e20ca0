#include "apply/local_accounts.h"

#include <inttypes.h>

#include "base/digest.h"
#include "base/hostlist.h"
#include "policy/hosts.h"
#include "store/change.h"
#include "store/host_accounts.sql.h"

static void summarise(const found_accounts *list, struct buffer *out)
{
    EACH (found, list)
        buffer_printf(out, "%s %" PRId64 " %d\n", found->name, found->id, found->is_privileged);
    buffer_add_char(out, '\n');
}

spark_status record_host_accounts(spark_lab *lab, int64_t host_id, const struct findings *findings,
                                  bool admit, bool *changed)
{
    AUTO_BUFFER(all);
    char digest[DIGEST_TEXT_SIZE];
    bool differs;

    if (!findings->accounts.count)
        return SPARK_OK;
    summarise(&findings->accounts, &all);
    summarise(&findings->groups, &all);
    TRY(digest_buffer(&all, digest, &lab->error));
    TRY(db_host_set_accounts_digest(lab, host_id, digest, &differs));
    if (!differs && !admit)
        return SPARK_OK;
    *changed = true;
    TRY(db_host_accounts_mark(lab, host_id));
    EACH (group, &findings->groups)
        TRY(db_host_group_add(lab, host_id, group->name, group->id));
    EACH (account, &findings->accounts)
        TRY(db_host_account_add(lab, host_id, account->name, account->id, account->is_privileged,
                                admit && account_may_be_admitted(account->name, account->id)));
    return db_host_accounts_delete_marked(lab, host_id);
}

spark_status unaccepted_accounts(spark_lab *lab, int64_t node_id, strings *logins)
{
    AUTO(notable_account_rows, accounts);

    TRY(db_notable_accounts(lab, node_id, &accounts));
    return accounts_that_shut(&accounts, node_id, logins, &lab->error);
}

spark_status accept_accounts(spark_lab *lab, int64_t node_id)
{
    AUTO_STRINGS(logins);

    TRY(unaccepted_accounts(lab, node_id, &logins));
    EACH (login, &logins)
        TRY(db_host_account_accept(lab, node_id, *login));
    return SPARK_OK;
}

/* Under each list of such logins, puts the names of the nodes that it shuts. */
static spark_status group_shut_nodes(spark_lab *lab, json_t *nodes)
{
    AUTO(notable_account_rows, accounts);

    TRY(db_notable_accounts(lab, 0, &accounts));
    EACH (account, &accounts) {
        AUTO_STRINGS(logins);
        AUTO_BUFFER(list);
        if (account == accounts.items || account[-1].node_id != account->node_id)
            TRY(accounts_that_shut(&accounts, account->node_id, &logins, &lab->error));
        strings_join(&logins, ", ", &list);
        if (list.length)
            TRY(json_put(nodes, list.data,
                         json_sprintf("%s,%s", json_field(nodes, list.data), account->node),
                         &lab->error));
    }
    return SPARK_OK;
}

/* Replaces `out` with the hostlist of names between commas. */
static spark_status fold(const char *hosts, struct buffer *out, struct error *error)
{
    AUTO_STRINGS(names);

    TRY(strings_split(&names, hosts, ",", error));
    buffer_truncate(out, 0);
    hostlist_fold(&names, out);
    return buffer_check(out, error);
}

static bool has_just_joined(spark_lab *lab, const char *login)
{
    return change_has_entry(lab, "group.add-member", login);
}

static spark_status any_has_just_joined(spark_lab *lab, const char *list, bool *has)
{
    AUTO_STRINGS(logins);

    *has = false;
    TRY(strings_split(&logins, list, ",", &lab->error));
    EACH (login, &logins)
        *has = *has || has_just_joined(lab, *login);
    return SPARK_OK;
}

static spark_status describe_clashes(spark_lab *lab, bool only_joiners, strings *sentences)
{
    struct error *error = &lab->error;
    AUTO(account_clash_rows, clashes);
    AUTO(directory_gid_clash_rows, gid_clashes);
    AUTO_BUFFER(hosts);

    TRY(db_account_clashes(lab, &clashes));
    EACH (row, &clashes) {
        if (only_joiners && !has_just_joined(lab, row->login))
            continue;
        TRY(fold(row->hosts, &hosts, error));
        TRY(strings_addf(
            sentences, error,
            "%s: the user %s (uid %" PRId64
            ") is left off, since the local account %s has uid %" PRId64
            "; %sremove or change that account, or give the user another login with `sparklab user set %s --login NEW`",
            hosts.data, row->login, row->uid, row->local_login, row->local_uid,
            streq(row->login, row->local_login)
                ? "if it is theirs, try `sparklab user add --same-person`; else "
                : "",
            row->login));
    }
    /* Only the directory can change these gids. identity/check-account.sh turns them away. */
    TRY(db_directory_gid_clashes(lab, &gid_clashes));
    EACH (row, &gid_clashes) {
        bool is_concerned = true;
        if (only_joiners)
            TRY(any_has_just_joined(lab, row->logins, &is_concerned));
        if (!is_concerned)
            continue;
        TRY(fold(row->hosts, &hosts, error));
        TRY(strings_addf(
            sentences, error,
            "%s: people of the directory with the gid %" PRId64
            " cannot log in, since it is that of the local account %s; give that group another with `groupmod -g` and `chgrp -R`",
            hosts.data, row->gid, row->account));
    }
    return SPARK_OK;
}

spark_status describe_host_accounts(spark_lab *lab, strings *sentences)
{
    struct error *error = &lab->error;
    json_auto_t *shut = json_object();
    const char *logins;
    json_t *nodes;
    AUTO_BUFFER(hosts);

    TRY(describe_clashes(lab, false, sentences));
    TRY(group_shut_nodes(lab, shut));
    json_object_foreach (shut, logins, nodes) {
        TRY(fold(json_string_value(nodes), &hosts, error));
        TRY(strings_addf(
            sentences, error,
            "%s: not shared, since the local accounts %s could reach other people's files; take their privileges away, or trust them with `sparklab node set HOSTS --accept-admins`",
            hosts.data, logins));
    }
    return SPARK_OK;
}

spark_status warn_of_host_accounts(spark_lab *lab)
{
    AUTO_STRINGS(sentences);

    TRY(describe_host_accounts(lab, &sentences));
    EACH (sentence, &sentences)
        lab_warn(lab, "%s", *sentence);
    return SPARK_OK;
}

spark_status warn_of_joiners_clashes(spark_lab *lab)
{
    AUTO_STRINGS(sentences);

    TRY(describe_clashes(lab, true, &sentences));
    EACH (sentence, &sentences)
        lab_warn(lab, "%s", *sentence);
    return SPARK_OK;
}
