/* What a node does about people who have no access any more. */
#pragma once

#include "remote/script.h"
#include "store/lab.h"
#include "store/model.h"

/* Whether this account of the node's own is a user who is not active. The management one never is.
 */
bool account_is_shut_out(const struct model *model, const struct node *node,
                         const struct local_account *account);
/* Whether the hand-over that the node waits for leaves its scratch alone. */
MUST_USE spark_status handover_keeps_scratch(spark_lab *lab, const struct node *node, bool *keeps);

/* These set the variables of node/leavers.sh: those for all nodes, and those for one. */
MUST_USE spark_status want_purged_scratch_gone(struct script *script);
MUST_USE spark_status want_leavers_out(struct script *script, const struct model *model,
                                       const struct node *node);
