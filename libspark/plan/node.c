#include "plan/node.h"

void wanted_nodes_free(struct wanted_nodes *all)
{
    wanted_free(&all->shared);
}

spark_status wanted_nodes_make(struct wanted_nodes *all, const struct model *model,
                               const struct plan_input *input, struct wanted empty)
{
    *all = (struct wanted_nodes){.model = model, .input = input, .shared = empty};
    return wanted_finish(&all->shared);
}

void wanted_node_free(struct wanted_node *wanted)
{
    wanted_free(&wanted->state);
}

spark_status wanted_node_make(struct wanted_node *wanted, const struct wanted_nodes *all,
                              const struct node *node)
{
    (void)node;
    wanted->state = WANTED_UPON(&all->shared);
    return wanted_finish(&wanted->state);
}

void plan_node(struct plan *plan, const struct wanted_node *wanted, const struct order *order,
               struct findings *findings)
{
    (void)wanted, (void)order, (void)findings;
    plan_problem(plan, "nodes have no planner yet");
}
