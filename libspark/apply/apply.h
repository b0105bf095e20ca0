/* The end of a command that changes the records. */
#pragma once

#include "store/lab.h"

/* spark_commit(): commits, applies, and gives the report. The change is over in any case. */
MUST_USE spark_status commit_and_apply(spark_lab *lab, struct effects *effects, char **json);
