/* What a user could log in with. */
#pragma once

#include "store/lab.h"

/*
 * Whether the user has a key, a password that the nodes can check, or an account of their own on
 * this node (0 for any). A caller who may not read the passwords is told yes.
 */
spark_status user_has_credentials(spark_lab *lab, int64_t user_id, int64_t node_id, bool *has);
