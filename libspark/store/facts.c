#include "store/facts.h"

#include "base/names.h"
#include "store/change.h"

/* The end date that parameter ?5 asks for, given the `ends_at` of the fact that is there. */
#define WANTED_END "iif(?5 < 0, ends_at, nullif(?5, 0))"

#define THIS_MEMBERSHIP "group_id = ?1 AND user_id = ?2 AND source = ?3"

spark_status membership_open(spark_lab *lab, const struct membership *wanted)
{
    AUTO(rows, rows);
    bool staff = streq(wanted->role, "staff");
    int64_t ends_at = wanted->ends_at < 0 ? 0 : wanted->ends_at;

    TRY(db_query(lab, &rows,
                 "UPDATE memberships SET valid_to = now() WHERE " THIS_MEMBERSHIP " AND " OPEN
                 " AND (role != coalesce(?4, role) OR ends_at IS NOT " WANTED_END ")"
                 " RETURNING coalesce(?4, role) = 'staff', " WANTED_END,
                 wanted->group_id, wanted->user_id, wanted->source, wanted->role, wanted->ends_at));
    while (rows_next(&rows)) {
        staff = rows_integer(&rows, 0);
        ends_at = rows_integer(&rows, 1);
    }
    TRY(rows.status);
    return db_record(
        lab, "group.add-member",
        "INSERT INTO memberships (group_id, user_id, source, role, ends_at, valid_from)"
        " VALUES (?, ?, ?, ?, nullif(?, 0), now()) ON CONFLICT DO NOTHING RETURNING " USER_LOGIN
        ", 'to ' || " GROUP_NAME " || iif(role = 'staff', ' as staff', '') || " UNTIL_TEXT
        " || ' (' || source || ')'",
        wanted->group_id, wanted->user_id, wanted->source, staff ? "staff" : "member", ends_at);
}

#define CLOSE_MEMBERSHIPS(condition)                                                               \
    "UPDATE memberships SET valid_to = now() WHERE " OPEN " AND " condition                        \
    " AND source = coalesce(?3, source)"                                                           \
    " RETURNING " USER_LOGIN ", 'from ' || " GROUP_NAME " || ' (' || source || ')'"

spark_status memberships_close(spark_lab *lab, int64_t group_id, int64_t user_id,
                               const char *source)
{
    /* Two spellings, so that each can use its index. */
    return db_record(lab, "group.remove-member",
                     user_id ? CLOSE_MEMBERSHIPS("user_id = ?2 AND ?1 IN (0, group_id)")
                             : CLOSE_MEMBERSHIPS("?2 = 0 AND ?1 IN (0, group_id)"),
                     group_id, user_id, source);
}

spark_status memberships_follow_rosters(spark_lab *lab)
{
    return db_record(
        lab, "group.remove-member",
        "UPDATE memberships AS m SET valid_to = now() WHERE " OPEN " AND source = 'manual'"
        " AND role = 'member' AND group_id IN (SELECT group_id FROM courses WHERE " OPEN ")"
        " AND EXISTS (SELECT 1 FROM memberships WHERE " OPEN " AND group_id = m.group_id"
        " AND source IN ('roster', 'directory') AND user_id = m.user_id AND valid_from > m.valid_from)"
        " RETURNING " USER_LOGIN ", 'from ' || " GROUP_NAME
        " || ' (manual), which now lists them'");
}

#define THIS_GRANT                                                                                 \
    "export_id = ?1 AND group_id IS nullif(?2, 0) AND user_id IS nullif(?3, 0) AND role IS ?6"
#define WHOM "coalesce('the ' || role || ' of ', '') || " GRANTEE

spark_status grant_open(spark_lab *lab, const struct grant_fact *grant)
{
    const char *mode = grant->writable ? "rw" : "ro";
    const char *role = grant->staff_only ? "staff" : NULL;
    int64_t kept_end;

    TRY(db_integer(lab, &kept_end,
                   "UPDATE grants SET valid_to = now() WHERE " THIS_GRANT " AND " OPEN
                   " AND (mode != ?4 OR ends_at IS NOT " WANTED_END ") RETURNING ends_at",
                   grant->export_id, grant->group_id, grant->user_id, mode, grant->ends_at, role));
    return db_record(
        lab, "export.grant",
        "INSERT INTO grants (export_id, group_id, user_id, role, mode, ends_at, valid_from)"
        " VALUES (?, nullif(?, 0), nullif(?, 0), ?, ?, nullif(?, 0), now())"
        " ON CONFLICT DO NOTHING RETURNING " EXPORT_NAME ", mode || ' to ' || " WHOM
        " || " UNTIL_TEXT,
        grant->export_id, grant->group_id, grant->user_id, role, mode,
        grant->ends_at < 0 ? kept_end : grant->ends_at);
}

spark_status grants_close(spark_lab *lab, int64_t export_id, int64_t group_id, int64_t user_id)
{
    return db_record(lab, "export.revoke",
                     "UPDATE grants SET valid_to = now() WHERE " OPEN " AND ? IN (0, export_id)"
                     " AND ? IN (0, group_id) AND ? IN (0, user_id)"
                     " RETURNING " EXPORT_NAME ", mode || ' from ' || " WHOM,
                     export_id, group_id, user_id);
}

spark_status assignment_open(spark_lab *lab, int64_t node_id, int64_t user_id, bool sudo,
                             int64_t ends_at)
{
    int64_t kept_end;

    TRY(db_integer(
        lab, &kept_end,
        "UPDATE assignments SET valid_to = now() WHERE node_id = ?1 AND user_id = ?2 AND " OPEN
        " AND (sudo != ?3 OR ends_at IS NOT iif(?4 < 0, ends_at, nullif(?4, 0)))"
        " RETURNING ends_at",
        node_id, user_id, sudo, ends_at));
    return db_record(
        lab, "node.assign",
        "INSERT INTO assignments (node_id, user_id, sudo, ends_at, valid_from)"
        " VALUES (?, ?, ?, nullif(?, 0), now()) ON CONFLICT DO NOTHING RETURNING " NODE_NAME
        ", 'to ' || " USER_LOGIN " || iif(sudo, ' with sudo', '') || " UNTIL_TEXT,
        node_id, user_id, sudo, ends_at < 0 ? kept_end : ends_at);
}

spark_status assignments_close(spark_lab *lab, int64_t node_id, int64_t user_id)
{
    return db_record(lab, "node.release",
                     "UPDATE assignments SET valid_to = now() WHERE " OPEN
                     " AND ? IN (0, node_id) AND ? IN (0, user_id)"
                     " RETURNING " NODE_NAME ", 'from ' || " USER_LOGIN,
                     node_id, user_id);
}

spark_status assignments_follow_groups(spark_lab *lab)
{
    return db_record(lab, "node.release",
                     "UPDATE assignments SET valid_to = now() WHERE " OPEN
                     " AND group_id IS NOT NULL"
                     " AND NOT EXISTS (SELECT 1 FROM memberships m WHERE m." OPEN
                     " AND m.group_id = assignments.group_id AND m.user_id = assignments.user_id)"
                     " RETURNING " NODE_NAME ", 'from ' || " USER_LOGIN);
}

spark_status assignments_follow_users(spark_lab *lab)
{
    size_t before = json_array_size(lab->change.entries);

    TRY(db_record(lab, "node.expire-owner",
                  "UPDATE assignments SET valid_to = now() WHERE " OPEN " AND NOT"
                  " (SELECT " USER_BELONGS " FROM users u WHERE u.id = assignments.user_id)"
                  " RETURNING " NODE_NAME ", " USER_LOGIN " || ', who has left'"));
    /* Taking access away is never refused for what it leaves behind. */
    lab->effects.must_go_through |= json_array_size(lab->change.entries) > before;
    return SPARK_OK;
}

spark_status pools_ensure(spark_lab *lab, const strings *names, integers *ids)
{
    EACH (written, names) {
        const char *name = *written + (**written == '@');
        int64_t id;
        TRY(check_name("pool", name, &lab->error));
        TRY(db_record(
            lab, "pool.add",
            "INSERT INTO pools (name) VALUES (?) ON CONFLICT DO NOTHING RETURNING name, ''", name));
        TRY(db_integer(lab, &id, "SELECT id FROM pools WHERE name = ?", name));
        TRY(integers_add(ids, id, &lab->error));
    }
    return SPARK_OK;
}

spark_status pool_add_node(spark_lab *lab, int64_t pool_id, int64_t node_id)
{
    return db_record(lab, "pool.add-node",
                     "INSERT INTO pool_nodes VALUES (?, ?, now(), NULL) ON CONFLICT DO NOTHING"
                     " RETURNING " NODE_NAME ", 'to ' || " POOL_NAME,
                     pool_id, node_id);
}

spark_status pool_remove_node(spark_lab *lab, int64_t pool_id, int64_t node_id)
{
    return db_record(
        lab, "pool.remove-node",
        "UPDATE pool_nodes SET valid_to = now() WHERE pool_id = ? AND node_id = ? AND " OPEN
        " RETURNING " NODE_NAME ", 'from ' || " POOL_NAME,
        pool_id, node_id);
}

spark_status node_join_pools(spark_lab *lab, int64_t node_id, const integers *pools, bool only)
{
    AUTO_INTEGERS(present);

    TRY(db_integers(lab, &present, "SELECT pool_id FROM pool_nodes WHERE node_id = ? AND " OPEN,
                    node_id));
    EACH (pool, &present)
        if (only && !integers_contain(pools, *pool))
            TRY(pool_remove_node(lab, *pool, node_id));
    EACH (pool, pools)
        TRY(pool_add_node(lab, *pool, node_id));
    return SPARK_OK;
}

spark_status group_join_pools(spark_lab *lab, int64_t group_id, const integers *pools, bool only)
{
    AUTO_INTEGERS(present);

    TRY(db_integers(lab, &present, "SELECT pool_id FROM pool_groups WHERE group_id = ? AND " OPEN,
                    group_id));
    EACH (pool, &present)
        if (only && !integers_contain(pools, *pool))
            TRY(db_record(
                lab, "group.remove-pool",
                "UPDATE pool_groups SET valid_to = now() WHERE pool_id = ? AND group_id = ? AND " OPEN
                " RETURNING " GROUP_NAME ", " POOL_NAME,
                *pool, group_id));
    EACH (pool, pools) {
        AUTO_BUFFER(empty);
        if (integers_contain(&present, *pool))
            continue;
        TRY(db_record(lab, "group.add-pool",
                      "INSERT INTO pool_groups VALUES (?, ?, now(), NULL) ON CONFLICT DO NOTHING"
                      " RETURNING " GROUP_NAME ", " POOL_NAME,
                      *pool, group_id));
        TRY(db_text(lab, &empty,
                    "SELECT name FROM pools WHERE id = ?1 AND NOT EXISTS"
                    " (SELECT 1 FROM pool_nodes WHERE pool_id = ?1 AND " OPEN ")",
                    *pool));
        if (empty.length)
            lab_warn(lab,
                     "the pool %s has no nodes, so it lets nobody log in; check its name with"
                     " `sparklab pool list`, or fill it with `sparklab pool add-node`",
                     buffer_text(&empty));
    }
    return SPARK_OK;
}

spark_status storage_address_set(spark_lab *lab, int64_t node_id, const char *address)
{
    TRY(db_run(lab,
               "UPDATE storage_addresses SET valid_to = now() WHERE node_id = ? AND " OPEN
               " AND address IS NOT ?",
               node_id, address));
    if (!address)
        return SPARK_OK;
    return db_record(
        lab, "node.storage-address",
        "INSERT INTO storage_addresses VALUES (?, ?, now(), NULL) ON CONFLICT DO NOTHING"
        " RETURNING " NODE_NAME ", address",
        node_id, address);
}
