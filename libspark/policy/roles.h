/* Who may run which command. */
#pragma once

#include "base/macro.h"

/* `who` is the set of roles that a command declares. The empty set admits nobody. */
bool role_may_run(spark_role role, unsigned who);
/* A commit also ends what has expired, and brings the hosts up to date. */
bool role_may_commit(spark_role role);
/* A path would let the caller read or write this machine's files with sparklab's rights. */
bool role_may_name_files(spark_role role);
/* NULL for a value that is not exactly one role. */
const char *role_name(spark_role role);
