/* The order of work on a node: the doors close before anyone is put out. */
#include "plan/accounts.h"
#include "plan/local_accounts.h"
#include "plan/lockout.h"
#include "plan/management.h"
#include "plan/node/parts.h"

/* For a setting that was changed while this node could not be asked. */
static bool is_usable(struct plan *plan, const struct wanted_node *node, const char *topic,
                      const char *folder)
{
    if (!plan_group(plan, topic, "usable"))
        return false;

    const char *objection = fact_lockout(plan, node->ssh_user, folder);
    if (objection && plan_is_sound(plan))
        plan_problem(plan, "lab.%s %s is not used: %s", topic, folder, objection);
    return !objection && plan_is_sound(plan);
}

static void converge(struct plan *plan, const struct wanted_node *node, const struct order *order,
                     struct findings *findings)
{
    plan_users(plan, node, false);

    bool doors_are_shut = plan_accounts(plan, &node->state, &node->identity, NULL);
    plan_identity(plan, &node->state, &node->identity, findings);
    plan_environment(plan, node, false);
    plan_subids(plan, node, false);
    doors_are_shut &= plan_logins(plan, node);
    plan_departures(plan, node, false, doors_are_shut);
    plan_revocations(plan, node, doors_are_shut);
    plan_realm_client(plan, &node->state, &node->realm, node->profile->key_holders);
    plan_memory_guard(plan, node, false);

    bool has_prefix = is_usable(plan, node, "prefix", node->all->prefix);
    doors_are_shut &= has_prefix && plan_prefix(plan, node);
    if (has_prefix)
        plan_client(plan, node);
    plan_network(plan, &node->state, &node->network, order, findings);
    if (has_prefix) {
        plan_mounts(plan, node);
        doors_are_shut &= plan_snaps(plan, node, false);
    }
    if (!is_usable(plan, node, "scratch", node->all->scratch))
        return;
    if (doors_are_shut && order->handover)
        plan_hand_over(plan, node, order);
    plan_purges(plan, node);
    plan_scratch(plan, &node->profile->scratch, node->ssh_user);
}

static void remove_all(struct plan *plan, const struct wanted_node *node, const struct order *order,
                       struct findings *findings)
{
    plan_no_network(plan, &node->state, &node->network, order, findings);
    plan_users(plan, node, true);
    plan_no_logins(plan, node);
    plan_departures(plan, node, true, true);
    (void)plan_snaps(plan, node, true);
    plan_no_mounts(plan, node);
    plan_realm_client(plan, &node->state, &(struct wanted_realm){0}, "");
    plan_no_identity(plan, &node->state, &node->identity);
    plan_memory_guard(plan, node, true);
    plan_environment(plan, node, true);
    plan_subids(plan, node, true);
    plan_open_prefix(plan, node);
    plan_leave(plan, &node->state, order, node->ssh_user);
}

void plan_node(struct plan *plan, const struct wanted_node *wanted, const struct order *order,
               struct findings *findings)
{
    if (order->is_removal) {
        remove_all(plan, wanted, order, findings);
        return;
    }
    converge(plan, wanted, order, findings);
    plan_no_former_login(plan, wanted->logins, order->lab_id);
    (void)observe_accounts(plan, true, findings);
}
