/* What other records need of nodes. */
#pragma once

#include "store/lab.h"

/* NULL leaves a value as it is. */
struct node_values {
    const char *name;
    const char *address;
    const char *storage_address;
    const char *mac;
};

/* Records a node on these pools, or on `default` for none. One that exists must have the same
 * values. */
MUST_USE spark_status node_add(spark_lab *lab, const struct node_values *values,
                               const integers *pools);
MUST_USE spark_status node_set_values(spark_lab *lab, int64_t id, const struct node_values *values);
/* Call it once all nodes of a change have their values. */
MUST_USE spark_status nodes_refuse_duplicates(spark_lab *lab);
/* Trusts the node's present privileged accounts. */
MUST_USE spark_status node_accept_accounts(spark_lab *lab, int64_t node_id);

/* Makes these users the node's only owners. */
MUST_USE spark_status node_assign(spark_lab *lab, int64_t node_id, const integers *user_ids,
                                  bool sudo, int64_t ends_at);
/* Adds them as owners, unless the node is someone else's. */
MUST_USE spark_status node_take_if_free(spark_lab *lab, int64_t node_id, const integers *user_ids,
                                        int64_t ends_at);
