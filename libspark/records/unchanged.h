/* Spares a large sync its queries about each person, most of whom are as they were. */
#pragma once

#include "directory/directory.h"
#include "store/lab.h"

/*
 * Gives, for each person of the census, a user whose record agrees with them in everything, or 0.
 * A small census gets only zeros.
 */
MUST_USE spark_status people_find_unchanged(spark_lab *lab, const struct census *census,
                                            integers *ids);
