#include "policy/node_state.h"

/* What a user with root has left there could take over whoever comes next. */
static bool needs_reimage(const struct node_facts_row *node)
{
    return node->user_had_root && !node->has_owner;
}

const char *node_state(const struct node_facts_row *node)
{
    if (node->is_removed)
        return "retired";
    if (node->is_enrolled && node->is_quarantined)
        return "quarantined";
    if (node->is_reimaging)
        return "reimaging";
    if (!node->is_enrolled)
        return "new";
    return needs_reimage(node) ? "needs-reimage" : "ready";
}

bool node_changes_hands(const struct node_facts_row *node)
{
    if (node->is_removed || !node->is_enrolled)
        return false;
    return node->owner_left || (node->owner_came && !node->was_assigned) ||
           (node->has_owner && node->was_new);
}

bool node_may_stay_in_maintenance(const struct node_facts_row *node)
{
    return node->is_reimaging && !needs_reimage(node);
}

bool node_awaits_address(const struct address_facts_row *node)
{
    return node->holders || node->in_former_rules;
}

enum owner_refusal node_refuses_owner(const struct owner_facts_row *facts, bool sudo)
{
    if (facts->root_holder && !facts->had_root)
        return OTHER_USER_HAD_ROOT;
    if (facts->admins && !facts->is_owner)
        return HAS_UNKNOWN_ADMINS;
    return sudo && facts->server ? IS_ALSO_SERVER : MAY_OWN;
}

const char *node_closed_because(const struct node *node)
{
    if (streq(node->state, "needs-reimage"))
        return "a user has had root on it, so it must be reinstalled first";
    if (streq(node->state, "quarantined"))
        return "it is quarantined";
    if (!streq(node->state, "ready") && !streq(node->state, "new") && !node->in_maintenance)
        return "it is out of service";
    if (node->owners.count)
        return NULL;
    if (node->owner_expired)
        return "its assignment has ended, and no apply has handed it over yet";
    if (node->has_unknown_accounts)
        return "it has privileged local accounts that have not been accepted";
    return NULL;
}

bool node_is_served(const struct node *node)
{
    return (streq(node->state, "ready") || node->in_maintenance) && node->storage_address &&
           !node->handover && !node->awaits_address && !node->owner_expired;
}

bool node_takes_jobs(const struct node *node)
{
    return !node->owners.count && node_is_served(node) && !node_closed_because(node);
}

const char *node_unusable_because(const struct model *model, const struct node *node)
{
    bool has_active_owner = false;

    EACH (owner, &node->owners)
        has_active_owner |= streq(owner->user->state, "active");
    if (!streq(node->state, "ready"))
        return NULL;
    if (node->handover)
        return "it has not confirmed that its last users are gone";
    if (node->awaits_address)
        return "another node may still have its storage address";
    if (node->owner_expired)
        return "its assignment has ended";
    if (node->owners.count && !has_active_owner)
        return NO_ACTIVE_OWNER;
    if (node_closed_because(node))
        return node_closed_because(node);
    return !node->storage_address && model->servers.count ? "it has no storage address" : NULL;
}

const char *node_listed_state(const struct model *model, const struct node *node)
{
    if (!streq(node->state, "ready"))
        return node->state;
    if (node->host.unreachable)
        return "unreachable";
    if (node_unusable_because(model, node))
        return "closed";
    return node->host.has_error ? "pending" : "ready";
}

bool node_is_in_pool(const struct model *model, const struct node *node, const struct pool *pool)
{
    return integers_contain(&node->pools, (int64_t)position_in(&model->pools, pool));
}
