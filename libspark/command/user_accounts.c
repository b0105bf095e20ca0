/*
 * A login alone does not show that an account is the user's. It is assumed only of a host's
 * administrator, who gains nothing by a mistake: root can use every key on the host anyway.
 */
#include "command/user_accounts.h"

#include <inttypes.h>

#include "apply/local_accounts.h"
#include "base/hostlist.h"
#include "command/command.h"

void namesakes_free(struct namesakes *namesakes)
{
    namesake_rows_free(&namesakes->accounts);
    keyless_server_rows_free(&namesakes->keyless);
}

/* The uid that a new user needs, if the accounts are theirs. 0 if a fresh one is all there is. */
static spark_status choose_uid(spark_lab *lab, const char *login,
                               const struct namesake_rows *accounts, bool may_differ, int64_t *uid)
{
    AUTO(uid_use_row, use);

    *uid = 0;
    if (!accounts->count || (may_differ && !accounts->items->is_on_server))
        return SPARK_OK;
    TRY(db_uid_use(lab, accounts->items->uid, &use));
    if ((!use.holder || streq(use.holder, login)) && !use.former_holder && !use.gid_holder &&
        !use.is_lab_gid)
        *uid = accounts->items->uid;
    return SPARK_OK;
}

spark_status namesakes_load(spark_lab *lab, const char *login, const spark_option *options,
                            struct namesakes *namesakes)
{
    TRY(db_namesakes(lab, login, &namesakes->accounts));
    TRY(db_servers_without_own_keys(lab, &namesakes->keyless));
    namesakes->are_confirmed = option_flag(options, "same-person");
    /* A directory has many people, and one of them may well have an administrator's login. */
    namesakes->may_be_assumed = namesakes->accounts.count && !namesakes->are_confirmed &&
                                !option_text(options, "uid") && !lab_has_directory(lab);
    EACH (account, &namesakes->accounts)
        namesakes->may_be_assumed &= account->is_administrator;
    if (!namesakes->are_confirmed && !namesakes->may_be_assumed)
        return SPARK_OK;
    return choose_uid(lab, login, &namesakes->accounts, !namesakes->keyless.count, &namesakes->uid);
}

/* A refused `user add`, and what else could be tried. */
struct attempt {
    spark_lab *lab;
    const struct namesakes *namesakes;
    const struct user_row *user;
    bool is_new; /* so that their uid is still open */
};

static bool goes_by_keys_on(const struct namesake_rows *accounts, int64_t host_id)
{
    EACH (account, accounts)
        if (account->host_id == host_id)
            return !account->is_on_server;
    return false;
}

/* Whether nothing would be in the way if the accounts were the user's. */
static spark_status would_work(const struct attempt *attempt, bool may_differ, bool *works)
{
    const struct namesake_rows *accounts = &attempt->namesakes->accounts;
    int64_t uid = attempt->user->uid;
    AUTO(rival_account_rows, rivals);

    if (attempt->is_new)
        TRY(choose_uid(attempt->lab, attempt->user->login, accounts, may_differ, &uid));
    TRY(db_accounts_in_the_way(attempt->lab, attempt->user->login, uid ? uid : -1, &rivals));
    *works = accounts->count;
    EACH (rival, &rivals)
        *works = *works && may_differ && goes_by_keys_on(accounts, rival->host_id);
    return SPARK_OK;
}

/* Names only what would get past the refusal. */
static spark_status add_way_for_same_person(const struct attempt *attempt, struct buffer *ways)
{
    const struct namesakes *namesakes = attempt->namesakes;
    const char *login = attempt->user->login;
    bool with_one_uid, with_keys;

    TRY(would_work(attempt, false, &with_one_uid));
    TRY(would_work(attempt, true, &with_keys));
    EACH (server, &namesakes->keyless)
        with_keys &= !server->is_campus;
    if (with_one_uid && attempt->is_new) {
        buffer_printf(ways, "if it is the same person, pass --uid %" PRId64 "; ",
                      namesakes->accounts.items->uid);
    } else if (with_keys) {
        buffer_add(ways, "if it is the same person, run ");
        EACH (server, &namesakes->keyless)
            buffer_printf(ways, "`sparklab server set %s --security krb5 --realm lab`, ",
                          server->name);
        buffer_printf(ways, "%s`sparklab user add %s --same-person`; ",
                      namesakes->keyless.count ? "which lets uids differ, and then " : "", login);
    }
    return SPARK_OK;
}

static spark_status fold_hosts(spark_lab *lab, strings *hosts, struct buffer *folded)
{
    strings_sort_unique(hosts);
    hostlist_fold(hosts, folded);
    return buffer_check(folded, &lab->error);
}

/* Without `attempt`, the user is being renamed. */
static spark_status refuse_clashes(spark_lab *lab, const struct user_row *user,
                                   const struct attempt *attempt)
{
    AUTO(user_clash_rows, clashes);
    AUTO_STRINGS(hosts);
    AUTO_BUFFER(folded);
    AUTO_BUFFER(ways);

    TRY(db_user_clashes(lab, user->login, &clashes));
    if (!clashes.count)
        return SPARK_OK;

    const struct user_clash_row *first = clashes.items;
    bool has_namesake = attempt && attempt->namesakes->accounts.count;
    EACH (clash, &clashes) {
        has_namesake |= streq(clash->login, user->login);
        if (clash->uid == first->uid && streq(clash->login, first->login))
            TRY(strings_add(&hosts, clash->host, &lab->error));
    }
    TRY(fold_hosts(lab, &hosts, &folded));
    if (attempt)
        TRY(add_way_for_same_person(attempt, &ways));
    return lab_fail(
        lab, ACCOUNT_CONFLICT,
        "the local account %s (uid %" PRId64
        ") on %s is in the way of the user %s. The ways out: %suse another %s; or, if nobody needs that account, remove it and run `sparklab apply`",
        first->login, first->uid, buffer_text(&folded), user->login, buffer_text(&ways),
        has_namesake ? "login" : "uid");
}

spark_status refuse_local_accounts(spark_lab *lab, const struct user_row *user)
{
    return refuse_clashes(lab, user, NULL);
}

enum which {
    ALL,
    ASSUMED,
    MANAGING,
    ONLY_ASSUMED,
};

static spark_status fold_nodes(spark_lab *lab, const struct user_row *user, enum which which,
                               struct buffer *folded)
{
    AUTO(user_account_rows, accounts);
    AUTO_STRINGS(nodes);

    TRY(db_user_accounts(lab, user->id, &accounts));
    EACH (account, &accounts) {
        const bool counts[] = {[ALL] = true,
                               [ASSUMED] = account->is_assumed,
                               [MANAGING] = account->is_manager,
                               [ONLY_ASSUMED] = account->is_assumed && !account->is_manager};
        if (counts[which])
            TRY(strings_add(&nodes, account->host, &lab->error));
    }
    return fold_hosts(lab, &nodes, folded);
}

static spark_status tell_of_accounts(spark_lab *lab, const struct user_row *user)
{
    const char *login = user->login;
    AUTO_BUFFER(all);
    AUTO_BUFFER(assumed);

    TRY(fold_nodes(lab, user, ALL, &all));
    TRY(fold_nodes(lab, user, ASSUMED, &assumed));
    if (!all.length)
        return SPARK_OK;
    lab_note(
        lab,
        "%s has a local account on %s, and keeps its login, rights and home; from it they reach %s/home/%s and what they are granted",
        login, all.data, lab_setting(lab, "lab.prefix"), login);
    if (assumed.length)
        lab_note(
            lab,
            "that account administers %s, so SSH keys given to sparklab open it only after `sparklab user add %s --same-person`",
            assumed.data, login);
    /* That very account may be what keeps a node closed. */
    return warn_of_host_accounts(lab);
}

spark_status namesakes_take(spark_lab *lab, const struct namesakes *namesakes,
                            const struct user_row *user, bool is_new)
{
    const struct attempt attempt = {lab, namesakes, user, is_new && !user->directory_id};
    bool assumes = namesakes->may_be_assumed;

    /* An account that is theirs by its uid would lose their keys. */
    EACH (account, &namesakes->accounts)
        assumes &= is_new || account->uid != user->uid;
    if (namesakes->are_confirmed)
        TRY(db_user_confirm_accounts(lab, user->id, user->login));
    else if (assumes)
        TRY(db_user_assume_accounts(lab, user->id));
    TRY(refuse_clashes(lab, user, &attempt));
    return tell_of_accounts(lab, user);
}

spark_status warn_of_open_accounts(spark_lab *lab, const struct user_row *user)
{
    AUTO_BUFFER(managed);
    AUTO_BUFFER(assumed);

    TRY(fold_nodes(lab, user, MANAGING, &managed));
    TRY(fold_nodes(lab, user, ONLY_ASSUMED, &assumed));
    if (managed.length)
        lab_warn(
            lab,
            "%s is the management account on %s, which is never locked out; `sparklab node enroll --ssh-user` names another",
            user->login, managed.data);
    if (assumed.length)
        lab_warn(
            lab,
            "%s administers %s, and keeps that local account and its rights; lock it there if they must not",
            user->login, assumed.data);
    return SPARK_OK;
}
