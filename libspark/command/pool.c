/* Pools: named sets of nodes. */
#include "command/command.h"
#include "store/facts.h"
#include "store/hosts.sql.h"
#include "store/lookup.h"

static spark_status cmd_pool_add_nodes(spark_lab *lab, struct spark_request *request)
{
    const char *hosts = request->operands[1];
    AUTO_STRINGS(names);
    AUTO_INTEGERS(pools);
    AUTO_INTEGERS(nodes);
    bool open_to_all = false;

    TRY(strings_add(&names, request->operands[0], &lab->error));
    TRY(pools_ensure(lab, &names, &pools));
    TRY(find_nodes(lab, hosts, &nodes));
    EACH (node, &nodes) {
        bool in_default;
        TRY(node_join_pools(lab, *node, &pools, false));
        TRY(db_node_is_open_to_everyone(lab, *node, &in_default));
        open_to_all |= in_default && !integers_contain(&pools, POOL_DEFAULT);
    }
    if (open_to_all)
        lab_warn(
            lab,
            "everyone may still use those that are also in the pool default; `sparklab pool remove-node default '%s'` ends that",
            hosts);
    return SPARK_OK;
}

static spark_status cmd_pool_remove_nodes(spark_lab *lab, struct spark_request *request)
{
    AUTO_INTEGERS(nodes);
    int64_t pool_id;

    TRY(find_pool(lab, request->operands[0], &pool_id));
    TRY(find_nodes(lab, request->operands[1], &nodes));
    EACH (node, &nodes)
        TRY(db_pool_remove_node(lab, pool_id, *node));
    return SPARK_OK;
}

static spark_status cmd_pool_list(spark_lab *lab, struct spark_request *request)
{
    return db_pool_list(lab, &request->answer);
}

// clang-format off
const struct spark_noun pool_noun = {"pool", "Named sets of nodes", COMMANDS(
    {
        .verb = "list",
        .summary = "List the pools",
        .example = "pool list",
        .run = cmd_pool_list, .kind = SPARK_READS, .who = ALL_ROLES,
        .columns = COLUMNS({"name", "NAME", SPARK_TEXT}, {"nodes", "NODES", SPARK_HOSTS},
                           {"groups", "GROUPS", SPARK_TEXT}),
    }, {
        .verb = "add-node",
        .operands = "POOL HOSTS",
        .summary = "Put nodes in a pool, which is made if need be",
        .example = "pool add-node research 'spark[091-100]'",
        .run = cmd_pool_add_nodes, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "remove-node",
        .operands = "POOL HOSTS",
        .summary = "Take nodes out of a pool",
        .example = "pool remove-node teaching 'spark[091-100]'",
        .run = cmd_pool_remove_nodes, .kind = SPARK_CHANGES, .who = ADMINS,
    })};
// clang-format on
