/* Gives users other uids, and their files with them. */
#pragma once

#include "store/lab.h"

/* Within the open change: checks that it can be done, and suspends the user until it is. */
spark_status reown_begin(spark_lab *lab, int64_t user_id, int64_t uid, int64_t gid);
/*
 * Commits the open change, has the hosts re-own the files of everyone for whom that was begun, and
 * leaves a change open that records the new uids. After a failure, calling it again goes on.
 */
spark_status reown_finish(spark_lab *lab, struct effects *effects);
/* Warns of users whose change of uid was begun and not finished. */
spark_status warn_of_reowning(spark_lab *lab);
