/* What a node does about people who have no access any more. */
#include "plan/leavers.h"

#include <inttypes.h>

#include "store/db.h"

static bool is_management_uid(const struct node *node, int64_t uid)
{
    EACH (account, &node->host.accounts)
        if (account->uid == uid && streq(account->login, node->host.ssh_user))
            return true;
    return false;
}

bool account_is_shut_out(const struct model *model, const struct node *node,
                         const struct local_account *account)
{
    if (is_management_uid(node, account->uid))
        return false;
    EACH (user, &model->users)
        if (user->uid == account->uid)
            return streq(user->login, account->login) && !streq(user->state, "active");
    return false;
}

spark_status want_purged_scratch_gone(struct script *script)
{
    AUTO_STRINGS(folders);
    AUTO_BUFFER(lines);

    TRY(db_strings(script->lab, &folders,
                   "SELECT uid || ' ' || login FROM current_users WHERE state = 'purged'"
                   " UNION SELECT uid || ' ' || f.login FROM former_logins f"
                   " JOIN current_users u ON u.id = user_id WHERE state = 'purged' ORDER BY 1"));
    strings_join(&folders, "\n", &lines);
    script_set_bulk(script, "purged", &lines);
    return SPARK_OK;
}

/*
 * Nobody was asked when an owner's leaving the lab, or a course that goes on, freed the node, and
 * they may be back tomorrow. Their scratch is private, so it can stay unless the node has someone
 * new, who may have root.
 */
static const char only_owners_left[] =
    "SELECT 1 FROM node_holds h WHERE id = ?1 AND"
    " (SELECT min(a.valid_from < h.valid_from AND ifnull(a.ends_at > h.valid_from, true)"
    "  AND iif(a.group_id IS NULL, EXISTS (SELECT 1 FROM user_states"
    "  WHERE user_id = a.user_id AND " OPEN " AND state NOT IN ('active', 'suspended')"
    "  UNION ALL SELECT 1 FROM user_states WHERE user_id = a.user_id AND state = 'removed'"
    "  AND valid_from = h.valid_from),"
    "  EXISTS (SELECT 1 FROM memberships m JOIN courses c USING (group_id)"
    "  WHERE group_id = a.group_id AND user_id = a.user_id AND m.valid_to = h.valid_from"
    "  AND c.valid_from < h.valid_from AND ifnull(c.valid_to > h.valid_from, true))))"
    " FROM assignments a WHERE a.node_id = h.node_id AND h.valid_from IN (a.valid_from, a.valid_to))"
    " AND NOT (?2 AND EXISTS (SELECT 1 FROM node_holds WHERE node_id = h.node_id"
    " AND kind = 'handover' AND valid_to = h.valid_from))";

spark_status handover_keeps_scratch(spark_lab *lab, const struct node *node, bool *keeps)
{
    int64_t found = 0;

    if (node->handover)
        TRY(db_integer(lab, &found, only_owners_left, node->handover, node->owners.count > 0));
    *keeps = found;
    return SPARK_OK;
}

spark_status want_leavers_out(struct script *script, const struct model *model,
                              const struct node *node)
{
    AUTO_BUFFER(uids);
    bool keeps_scratch;

    EACH (account, &node->host.accounts)
        if (account_is_shut_out(model, node, account))
            buffer_printf(&uids, "%" PRId64 " ", account->uid);
    script_set_buffer(script, "shut_out_uids", &uids);
    TRY(handover_keeps_scratch(script->lab, node, &keeps_scratch));
    script_set(script, "keeps_scratch", keeps_scratch ? "yes" : NULL);
    return SPARK_OK;
}
