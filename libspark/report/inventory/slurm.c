/* Nodes and partitions, for slurm.conf to include. */
#include <strings.h>

#include "base/hostlist.h"
#include "policy/node_state.h"
#include "report/inventory/formats.h"

static spark_status add_partition(struct listing *listing, const struct pool *pool,
                                  const char *name)
{
    struct buffer *out = &listing->text;
    AUTO_STRINGS(members);

    if (!pool_is_in_use(&listing->model, pool))
        return SPARK_OK;
    EACH (node, &listing->model.nodes)
        if (node_takes_jobs(node) && node_is_in_pool(&listing->model, node, pool))
            TRY(strings_add(&members, node->host.name, &listing->lab->error));
    buffer_printf(out, "PartitionName=%s Nodes=%s", name, members.count ? "" : "\"\"");
    hostlist_fold(&members, out);
    buffer_add(out, members.count && streq(pool->name, "default") ? " Default=YES\n" : "\n");
    return SPARK_OK;
}

spark_status write_slurm(struct listing *listing)
{
    AUTO_STRINGS(names);

    buffer_add(&listing->text, GENERATED_MARK);
    EACH (node, &listing->model.nodes) {
        const char *name = node->host.name;
        if (strcasecmp(name, "default") == 0 || strcasecmp(name, "all") == 0)
            return lab_fail(
                listing->lab, SYSTEM_ERROR,
                "Slurm gives the name of the node %s a meaning of its own: add the node under another name",
                name);
        buffer_printf(&listing->text, "NodeName=%s NodeAddr=%s\n", name, node->host.address);
    }
    /* To Slurm, a partition called "default" sets the defaults of those after it. */
    TRY(name_pools(listing, "", "", "default", &names));
    EACH (name, &names)
        TRY(add_partition(listing, &listing->model.pools.items[position_in(&names, name)], *name));
    return SPARK_OK;
}
