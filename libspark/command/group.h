/* What other records need of groups. */
#pragma once

#include "store/lab.h"

/* Finds a group that can have members of its own, which `everyone` cannot. */
MUST_USE spark_status find_plain_group(spark_lab *lab, const char *name, int64_t *id);
/* Makes the group unless it exists. */
MUST_USE spark_status group_ensure(spark_lab *lab, const char *name, int64_t *id);
