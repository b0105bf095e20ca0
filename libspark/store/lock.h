/* Keeps two commands from doing the same slow work at once. */
#pragma once

#include "store/lab.h"

/* Locks a file among the secrets until `descriptor` is closed. It is -1 if another has the lock. */
spark_status lock_take(spark_lab *lab, const char *name, bool wait, int *descriptor);
#define lock_try(lab, name, descriptor) lock_take((lab), (name), false, (descriptor))
