#include "store/facts.h"

#include "base/names.h"
#include "store/lookup.h"

spark_status membership_open(spark_lab *lab, const struct membership *membership)
{
    AUTO(superseded_row, old);

    TRY(db_membership_supersede(lab, membership->group_id, membership->user_id, membership->source,
                                membership->role, membership->ends_at, &old));
    return db_membership_insert(lab, membership->group_id, membership->user_id, membership->source,
                                membership->role ? membership->role : old.role,
                                membership->ends_at == KEEP_END ? old.ends_at
                                                                : membership->ends_at);
}

spark_status memberships_close(spark_lab *lab, int64_t group_id, int64_t user_id,
                               const char *source)
{
    /* Two queries, so that each can use its index. */
    return user_id ? db_memberships_close_for_user(lab, group_id, user_id, source)
                   : db_memberships_close_for_all(lab, group_id, source);
}

spark_status grant_open(spark_lab *lab, const struct grant_fact *grant)
{
    const char *mode = grant->writable ? "rw" : "ro";
    const char *role = grant->staff_only ? "staff" : NULL;
    int64_t old_end;

    TRY(db_grant_supersede(lab, grant->export_id, grant->group_id, grant->user_id, role, mode,
                           grant->ends_at, &old_end));
    return db_grant_insert(lab, grant->export_id, grant->group_id, grant->user_id, role, mode,
                           grant->ends_at == KEEP_END ? old_end : grant->ends_at);
}

spark_status assignment_open(spark_lab *lab, int64_t node_id, int64_t user_id, bool sudo,
                             int64_t ends_at)
{
    int64_t old_end;

    TRY(db_assignment_supersede(lab, node_id, user_id, sudo, ends_at, &old_end));
    return db_assignment_insert(lab, node_id, user_id, sudo,
                                ends_at == KEEP_END ? old_end : ends_at);
}

spark_status pools_ensure(spark_lab *lab, const strings *names, integers *ids)
{
    EACH (written, names) {
        const char *name = *written + (**written == '@');
        int64_t id;
        TRY(check_name("pool", name, &lab->error));
        TRY(db_pool_add(lab, name));
        TRY(find_pool(lab, name, &id));
        TRY(integers_add(ids, id, &lab->error));
    }
    return SPARK_OK;
}

spark_status node_join_pools(spark_lab *lab, int64_t node_id, const integers *pools, bool only)
{
    AUTO_INTEGERS(present);

    TRY(db_pools_of_node(lab, node_id, &present));
    EACH (pool, &present)
        if (only && !integers_contain(pools, *pool))
            TRY(db_pool_remove_node(lab, *pool, node_id));
    EACH (pool, pools)
        TRY(db_pool_add_node(lab, *pool, node_id));
    return SPARK_OK;
}

spark_status group_join_pools(spark_lab *lab, int64_t group_id, const integers *pools, bool only)
{
    AUTO_INTEGERS(present);

    TRY(db_pools_of_group(lab, group_id, &present));
    EACH (pool, &present)
        if (only && !integers_contain(pools, *pool))
            TRY(db_pool_remove_group(lab, *pool, group_id));
    EACH (pool, pools) {
        AUTO_BUFFER(empty);
        if (integers_contain(&present, *pool))
            continue;
        TRY(db_pool_add_group(lab, *pool, group_id));
        TRY(db_pool_name_if_empty(lab, *pool, &empty));
        if (empty.length)
            lab_warn(lab,
                     "the pool %s has no nodes, so it lets nobody log in; check its name with"
                     " `sparklab pool list`, or fill it with `sparklab pool add-node`",
                     buffer_text(&empty));
    }
    return SPARK_OK;
}
