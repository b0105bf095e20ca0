/* Keeps two commands from doing the same slow work at once. */
#pragma once

#include "store/lab.h"

/* Locks a file among the secrets until `descriptor` is closed. It is -1 if another has the lock. */
spark_status lock_try(spark_lab *lab, const char *name, int *descriptor);
