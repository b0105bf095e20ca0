/* Spares a large sync its queries about each person, most of whom are as they were. */
#pragma once

#include "directory/directory.h"
#include "store/lab.h"

/* For a smaller census, reading all users would cost more than it saves. */
bool census_is_large(const struct search_result *census);
/* Appends the ids of the users from the directory whom the census lacks. */
MUST_USE spark_status people_find_absent(spark_lab *lab, const struct search_result *census,
                                         integers *ids);
/* Whether recording the census would change any user. */
MUST_USE spark_status people_find_difference(spark_lab *lab, const struct search_result *census,
                                             bool *differs);
/*
 * Gives, for each person of the census, a user whose record agrees with them in everything, or 0.
 * A small census gets only zeros.
 */
MUST_USE spark_status people_find_unchanged(spark_lab *lab, const struct search_result *census,
                                            integers *ids);
