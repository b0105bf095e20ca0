#include "policy/hosts.h"

#include "base/names.h"

enum {
    NOBODY_UID = 65534
};

const char *host_login(const struct host *host)
{
    return host->has_own_account ? OWN_ACCOUNT : host->ssh_user;
}

const struct user *user_of_account(const struct model *model, const struct local_account *account)
{
    if (account->is_assumed)
        return NULL;
    EACH (user, &model->users)
        if ((account->is_users || user->uid == account->uid) && streq(user->login, account->login))
            return user;
    return NULL;
}

bool account_is_shut_out(const struct model *model, const struct node *node,
                         const struct local_account *account)
{
    const struct user *user = user_of_account(model, account);

    EACH (other, &node->host.accounts)
        if (other->uid == account->uid && streq(other->login, node->host.ssh_user))
            return false;
    return user && !streq(user->state, "active");
}

bool account_may_be_admitted(const char *login, int64_t uid)
{
    struct error ignored;

    /* The name has to stand in the host's access.conf. */
    return uid >= LOWEST_UID && uid != NOBODY_UID &&
           check_account_name(login, &ignored) == SPARK_OK;
}

spark_status accounts_that_shut(const struct notable_account_rows *accounts, int64_t node_id,
                                strings *logins, struct error *error)
{
    EACH (account, accounts)
        if (account->node_id == node_id && (account->privileged || account->has_others_uid) &&
            !account->accepted && !account->is_manager && !streq(account->login, "root"))
            TRY(strings_add(logins, account->login, error));
    return SPARK_OK;
}

bool machine_is_untrusted(const struct machine_row *machine, bool claims_reinstall)
{
    return machine->root_as_other || machine->root_before_replacement ||
           (machine->root_as_this && claims_reinstall);
}

/*
 * Nobody was asked when an owner's leaving the lab, or a course that goes on, freed the node, and
 * they may be back tomorrow. Their scratch is private, so it can stay unless the node has someone
 * new, who may have root.
 */
bool scratch_may_stay(const struct handover_rows *assignments, bool has_owners)
{
    EACH (owner, assignments)
        if (owner->is_new || owner->ran_out || (has_owners && owner->follows_handover) ||
            !(owner->by_course ? owner->left_running_course : owner->left_lab))
            return false;
    return assignments->count;
}
