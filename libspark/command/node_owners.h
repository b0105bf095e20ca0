/* Gives nodes to people. */
#pragma once

#include "store/lab.h"

/* Makes these users the node's only owners. */
spark_status node_assign(spark_lab *lab, int64_t node_id, const integers *user_ids, bool sudo,
                         int64_t ends_at);
/* Adds them as owners, unless the node is someone else's. */
spark_status node_take_if_free(spark_lab *lab, int64_t node_id, const integers *user_ids,
                               int64_t ends_at);
