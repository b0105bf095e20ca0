#include "store/change.h"
#include "store/settle.h"

#define WANTED_USER_STATE                                                                          \
    "CASE WHEN u.removed OR u.ends_at <= now() OR NOT (u.by_hand OR EXISTS"                        \
    " (SELECT 1 FROM memberships WHERE user_id = u.id AND " OPEN ")) THEN 'removed'"               \
    " WHEN u.suspended OR u.disabled OR u.moving_to THEN 'suspended' ELSE 'active' END"

static spark_status settle_users(spark_lab *lab)
{
    TRY(db_record(
        lab, "user.state",
        "SELECT login, state || ' -> ' || wanted FROM (SELECT login, state, " WANTED_USER_STATE
        " AS wanted FROM current_users u) WHERE state != wanted"));
    TRY(db_run(lab, "UPDATE user_states AS s SET valid_to = now() FROM users u"
                    " WHERE u.id = s.user_id AND s." OPEN " AND (s.state != " WANTED_USER_STATE
                    " OR s.ends_at IS NOT u.ends_at)"));
    return db_run(lab, "INSERT INTO user_states SELECT id, " WANTED_USER_STATE
                       ", ends_at, now(), NULL FROM current_users u WHERE state IS NULL");
}

#define HAS_OWNER "EXISTS (SELECT 1 FROM assignments WHERE node_id = h.id AND " OPEN ")"

#define WANTED_NODE_STATE                                                                          \
    "CASE WHEN h.removed_at IS NOT NULL THEN 'retired' WHEN h.enrolled_at IS NULL THEN 'new'"      \
    " WHEN (SELECT quarantined FROM nodes WHERE id = h.id) THEN 'quarantined'"                     \
    " WHEN NOT " HAS_OWNER " AND h.id IN (SELECT node_id FROM root_holders) THEN 'needs-reimage'"  \
    " ELSE 'ready' END"

static spark_status settle_nodes(spark_lab *lab)
{
    TRY(db_record(
        lab, "node.state",
        "SELECT name, state || ' -> ' || wanted FROM (SELECT name, state, " WANTED_NODE_STATE
        " AS wanted FROM current_nodes h) WHERE state != wanted"));
    TRY(db_run(lab, "UPDATE node_states AS s SET valid_to = now() FROM hosts h"
                    " WHERE h.id = s.node_id AND s." OPEN " AND s.state != " WANTED_NODE_STATE));
    return db_run(lab, "INSERT INTO node_states SELECT id, " WANTED_NODE_STATE
                       ", now(), NULL FROM hosts h WHERE kind = 'node'"
                       " AND id NOT IN (SELECT node_id FROM node_states WHERE " OPEN ")");
}

/* Nodes that an owner has just left, or that were shared until now. */
#define CHANGING_HANDS                                                                             \
    "SELECT DISTINCT a.node_id FROM assignments a JOIN current_nodes n ON n.id = a.node_id"        \
    " WHERE n.enrolled_at IS NOT NULL AND (a.valid_to = now() AND NOT EXISTS"                      \
    " (SELECT 1 FROM assignments WHERE node_id = a.node_id AND user_id = a.user_id AND " OPEN ")"  \
    " OR a.valid_from = now() AND NOT EXISTS (SELECT 1 FROM assignments WHERE node_id = a.node_id" \
    " AND valid_from < now() AND (valid_to IS NULL OR valid_to = now())))"

static spark_status settle_handovers(spark_lab *lab)
{
    /* A confirmation that is on its way for an earlier hand-over must not count for this one. */
    TRY(db_run(lab, "UPDATE node_holds SET valid_to = now() WHERE kind = 'handover' AND " OPEN
                    " AND node_id IN (" CHANGING_HANDS ")"));
    return db_record(lab, "node.handover",
                     "INSERT INTO node_holds (node_id, kind, valid_from)"
                     " SELECT node_id, 'handover', now() FROM (" CHANGING_HANDS ")"
                     " RETURNING " NODE_NAME ", 'no exports until it is clear of its last users'");
}

static spark_status settle_account_holds(spark_lab *lab)
{
    TRY(db_record(lab, "node.unhold",
                  "UPDATE node_holds SET valid_to = now() WHERE kind = 'accounts' AND " OPEN
                  " AND node_id NOT IN (SELECT host_id FROM unaccepted_accounts)"
                  " RETURNING " NODE_NAME ", 'no unknown privileged accounts'"));
    return db_record(
        lab, "node.hold",
        "INSERT INTO node_holds (node_id, kind, valid_from)"
        " SELECT DISTINCT host_id, 'accounts', now() FROM unaccepted_accounts WHERE true"
        " ON CONFLICT DO NOTHING RETURNING " NODE_NAME
        ", 'not shared, for the local accounts ' || (SELECT group_concat(login, ', ')"
        " FROM unaccepted_accounts WHERE host_id = node_id)");
}

spark_status settle_states(spark_lab *lab)
{
    TRY(settle_users(lab));
    TRY(settle_nodes(lab));
    TRY(settle_handovers(lab));
    return settle_account_holds(lab);
}
