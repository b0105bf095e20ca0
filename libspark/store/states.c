#include "store/change.h"
#include "store/counters.h"
#include "store/derive.h"
#include "store/facts.h"
#include "store/stale.h"

static spark_status settle_terms(spark_lab *lab)
{
    return db_record(lab, "term.state",
                     "UPDATE terms SET phase = " TERM_PHASE " WHERE phase != " TERM_PHASE
                     " RETURNING name, phase");
}

static spark_status settle_returns(spark_lab *lab)
{
    AUTO_STRINGS(logins);

    TRY(db_record(lab, "user.return",
                  "DELETE FROM archives WHERE phase = 'purged'"
                  " AND (SELECT " USER_BELONGS " FROM users u WHERE u.id = archives.user_id)"
                  " RETURNING " USER_LOGIN ", 'was purged, and starts with an empty home'"));
    TRY(db_strings(lab, &logins,
                   "SELECT login FROM archives CROSS JOIN users u ON u.id = user_id"
                   " WHERE NOT came_back AND " USER_BELONGS));
    EACH (login, &logins)
        lab_warn(lab, "%s is archived, and has no access until `sparklab user restore %s`", *login,
                 *login);
    return db_run(lab, "UPDATE archives SET came_back = NOT came_back WHERE came_back !="
                       " (SELECT " USER_BELONGS " FROM users u WHERE u.id = archives.user_id)");
}

/* The gid of a local user starts as their uid. Where that means someone else, it gives way. */
static spark_status settle_gids(spark_lab *lab)
{
    AUTO_INTEGERS(users);

    TRY(db_integers(lab, &users,
                    "SELECT DISTINCT user_id FROM gid_clashes WHERE directory_id IS NULL"
                    " AND user_id NOT IN (SELECT user_id FROM uid_changes WHERE done_at IS NULL)"));
    if (!users.count)
        return SPARK_OK;

    /* This waits for the next transaction rather than refuse one that may take access away. */
    spark_status status = stale_check_ids(lab);
    if (status == SPARK_REFUSED) {
        lab->error.message[0] = '\0';
        return SPARK_OK;
    }
    TRY(status);
    EACH (id, &users) {
        int64_t gid;
        TRY(allocate_unix_id(lab, &gid));
        TRY(db_record(lab, "user.set",
                      "SELECT login, format('gid: %d -> %d, since it is that of %s on %s', gid, ?2,"
                      " local_name, host) FROM gid_clashes WHERE user_id = ?1 LIMIT 1",
                      *id, gid));
        TRY(db_run(lab, "UPDATE users SET gid = ? WHERE id = ?", gid, *id));
    }
    return SPARK_OK;
}

/*
 * Each user's present and wanted state. Someone who is here through groups alone has access from
 * the first start to the last end of those memberships.
 */
// clang-format off
#define WANTED_STATES                                                                              \
    "SELECT u.id, login, state AS present, s.starts_at, s.ends_at,"                                \
    " iif(by_hand AND ifnull(u.ends_at > now(), true), NULL, first) AS first,"                     \
    " iif(by_hand, own_end, min(ifnull(last, own_end), ifnull(own_end, last))) AS last,"           \
    " CASE WHEN phase = 'purged' THEN 'purged' WHEN phase IS NOT NULL THEN 'archived'"             \
    "  WHEN u.removed OR own_end <= now() OR NOT by_hand AND m.user_id IS NULL THEN 'removed'"     \
    "  WHEN u.suspended OR u.disabled OR u.moving_to OR u.id IN"                                   \
    "  (SELECT user_id FROM uid_changes WHERE done_at IS NULL)"                                    \
    "  THEN 'suspended' ELSE 'active' END AS wanted"                                               \
    " FROM (SELECT *, " USER_END " AS own_end FROM users u) u"                                     \
    " LEFT JOIN user_states s ON s.user_id = u.id AND s." OPEN                                     \
    " LEFT JOIN archives a ON a.user_id = u.id"                                                    \
    " LEFT JOIN (SELECT user_id, iif(count(starts_at) = count(*), min(starts_at), NULL) AS first," \
    "  iif(count(ends_at) = count(*), max(ends_at), NULL) AS last"                                 \
    "  FROM membership_spans WHERE " NOT_OVER " GROUP BY user_id) m ON m.user_id = u.id"
#define IS_HERE "wanted IN ('active', 'suspended')"

static spark_status settle_users(spark_lab *lab)
{
    TRY(sql_script(lab,
        "CREATE TEMP TABLE IF NOT EXISTS new_states (id INTEGER PRIMARY KEY, login, present, wanted, first, last);"
        "DELETE FROM new_states;"
        "INSERT INTO new_states SELECT id, login, present, wanted, first, last FROM (" WANTED_STATES ")"
        " WHERE present IS NOT wanted OR " IS_HERE " AND (starts_at, ends_at) IS NOT (first, last)"));
    TRY(db_record(lab, "user.state",
        "SELECT login, present || ' -> ' || wanted FROM new_states WHERE present != wanted"));
    TRY(db_run(lab,
        "UPDATE user_states SET valid_to = now() WHERE user_id IN (SELECT id FROM new_states) AND " OPEN));
    /* Grace counts from an end date that has passed, however late a transaction sees it. */
    return db_run(lab,
        "INSERT INTO user_states (user_id, state, starts_at, ends_at, valid_from)"
        " SELECT id, wanted, iif(" IS_HERE ", first, NULL), CASE WHEN " IS_HERE " THEN last"
        " WHEN wanted = 'removed' THEN (SELECT ends_at FROM user_states"
        "  WHERE user_id = w.id AND valid_to = now() AND ends_at <= now()) END, now()"
        " FROM new_states w");
}
// clang-format on

static spark_status warn_of_early_ends(spark_lab *lab)
{
    AUTO_STRINGS(sentences);

    TRY(db_strings(
        lab, &sentences,
        "SELECT format('the access of %s ends at %s, before %s does; `sparklab user set %s --until"
        " never` lifts that date', login, time_text(u.ends_at), g.name, login) FROM users u"
        " CROSS JOIN memberships m ON m.user_id = u.id AND m." OPEN
        " JOIN group_periods p ON p.group_id = m.group_id AND p." OPEN
        " JOIN groups g ON g.id = m.group_id WHERE u.ends_at AND kept_at IS NULL"
        " AND m.valid_from = now() AND u.ends_at < ifnull(m.ends_at, p.ends_at)"));
    EACH (sentence, &sentences)
        lab_warn(lab, "%s", *sentence);
    return SPARK_OK;
}

#define HAS_OWNER "EXISTS (SELECT 1 FROM assignments WHERE node_id = h.id AND " OPEN ")"

#define UNDER_REIMAGE "SELECT node_id FROM reimages WHERE finished_at IS NULL AND step != 'service'"

#define WANTED_NODE_STATE                                                                          \
    "CASE WHEN h.removed_at IS NOT NULL THEN 'retired'"                                            \
    " WHEN h.enrolled_at AND (SELECT quarantined FROM nodes WHERE id = h.id) THEN 'quarantined'"   \
    " WHEN h.id IN (" UNDER_REIMAGE ") THEN 'reimaging' WHEN h.enrolled_at IS NULL THEN 'new'"     \
    " WHEN NOT " HAS_OWNER " AND h.id IN (SELECT node_id FROM root_holders) THEN 'needs-reimage'"  \
    " ELSE 'ready' END"

/* Maintenance must not give a pool's exports to a node that an owner with root has just left. */
static spark_status settle_reimages(spark_lab *lab)
{
    TRY(db_record(lab, "node.reimage-cancel",
                  "UPDATE reimages SET finished_at = now(), outcome = 'cancelled'"
                  " WHERE finished_at IS NULL AND node_id NOT IN (SELECT id FROM current_nodes)"
                  " RETURNING " NODE_NAME ", 'the node is removed'"));
    return db_run(lab, "UPDATE node_holds SET valid_to = now() FROM hosts h WHERE h.id = node_id"
                       " AND node_holds.kind = 'maintenance' AND " OPEN
                       " AND (h.id NOT IN (" UNDER_REIMAGE ")"
                       " OR NOT " HAS_OWNER " AND h.id IN (SELECT node_id FROM root_holders))");
}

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

/* Nodes that an owner has just left, that were shared until now, or that are new. */
#define CHANGING_HANDS                                                                             \
    "SELECT DISTINCT a.node_id FROM assignments a JOIN current_nodes n ON n.id = a.node_id"        \
    " WHERE n.enrolled_at IS NOT NULL AND (a.valid_to = now() AND NOT EXISTS"                      \
    " (SELECT 1 FROM assignments WHERE node_id = a.node_id AND user_id = a.user_id AND " OPEN ")"  \
    " OR a.valid_from = now() AND NOT EXISTS (SELECT 1 FROM assignments WHERE node_id = a.node_id" \
    " AND valid_from < now() AND (valid_to IS NULL OR valid_to = now()))"                          \
    " OR a." OPEN " AND a.node_id IN (SELECT node_id FROM node_states"                             \
    " WHERE state = 'new' AND valid_to = now()))"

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

spark_status derive_states(spark_lab *lab)
{
    TRY(settle_terms(lab));
    TRY(memberships_follow_rosters(lab));
    TRY(settle_returns(lab));
    TRY(settle_gids(lab));
    TRY(settle_users(lab));
    TRY(warn_of_early_ends(lab));
    TRY(assignments_follow_groups(lab));
    TRY(assignments_follow_users(lab));
    TRY(settle_reimages(lab));
    TRY(settle_nodes(lab));
    TRY(settle_handovers(lab));
    return settle_account_holds(lab);
}
