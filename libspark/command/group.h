/* What other commands need of groups. */
#pragma once

#include "store/groups.sql.h"

/* Makes the group unless it exists. It must be able to have members, which `everyone` cannot. */
spark_status group_ensure(spark_lab *lab, const char *name, struct group_row *group);
