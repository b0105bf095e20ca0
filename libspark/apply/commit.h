/* The end of a change. */
#pragma once

#include "store/lab.h"

/* spark_commit() in the middle of another call, whose interrupt still holds. */
MUST_USE spark_status commit_change(spark_lab *lab, char **json);
