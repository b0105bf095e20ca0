/* Pools: named sets of nodes. */
#include "store/common.h"

spark_status spark_pool_add_nodes(spark_lab *lab, const char *pool, const char *hosts,
                                  const spark_option *options)
{
    AUTO_STRINGS(names);
    AUTO_INTEGERS(pools);
    AUTO_INTEGERS(nodes);
    bool open_to_all = false;

    TRY(change_enter(lab, options, ""));
    TRY(strings_add(&names, pool, &lab->error));
    TRY(pools_ensure(lab, &names, &pools));
    TRY(find_nodes(lab, hosts, &nodes));
    EACH (node, &nodes) {
        int64_t in_default;
        TRY(node_join_pools(lab, *node, &pools, false));
        TRY(db_integer(
            lab, &in_default,
            "SELECT 1 FROM pool_nodes n JOIN pool_groups g USING (pool_id) WHERE node_id = ? AND pool_id = 1"
            " AND group_id = 1 AND n." OPEN " AND g." OPEN,
            *node));
        open_to_all |= in_default && !integers_contain(&pools, POOL_DEFAULT);
    }
    if (open_to_all)
        lab_warn(
            lab,
            "everyone may still use those that are also in the pool default; `sparklab pool remove-node default '%s'` ends that",
            hosts);
    return SPARK_OK;
}

spark_status spark_pool_remove_nodes(spark_lab *lab, const char *pool, const char *hosts,
                                     const spark_option *options)
{
    AUTO_INTEGERS(nodes);
    int64_t pool_id;

    TRY(change_enter(lab, options, ""));
    TRY(find_pool(lab, pool, &pool_id));
    TRY(find_nodes(lab, hosts, &nodes));
    EACH (node, &nodes)
        TRY(pool_remove_node(lab, pool_id, *node));
    return SPARK_OK;
}

spark_status spark_pool_list(spark_lab *lab, const spark_option *options, char **json)
{
    TRY(lab_enter(lab, options, ""));
    return db_give_list(
        lab, json,
        "SELECT * FROM (SELECT name,"
        " (SELECT json_group_array(" NODE_NAME ") FROM pool_nodes WHERE pool_id = p.id AND " OPEN
        ") AS \"nodes*\","
        " (SELECT json_group_array(" GROUP_NAME ") FROM pool_groups WHERE pool_id = p.id AND " OPEN
        ") AS \"groups*\""
        " FROM pools p) WHERE \"nodes*\" != '[]' OR \"groups*\" != '[]' ORDER BY name");
}
