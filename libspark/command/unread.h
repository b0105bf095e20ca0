/* What could not be read stays as it is on record, is named, and makes the commit exit with 3. */
#pragma once

#include "command/removal_limit.h"
#include "directory/directory.h"

/* Names the people of the census of whom something is unknown. */
MUST_USE spark_status unread_report(spark_lab *lab, const struct search_result *census);
/* Says that these users stay in `place` although the source did not give them, and why. */
MUST_USE spark_status unread_hold(spark_lab *lab, const integers *held, const char *place,
                                  const char *why);
/*
 * Adds to the sorted `staying` the members who may be missing from the directory's group only for
 * what could not be read. The census must have been asked for all of `present`. An explicit
 * limit for the brake says that an entry which is not shown is no hidden group.
 */
MUST_USE spark_status unread_keep_members(spark_lab *lab, const struct search_result *census,
                                          const struct directory_group *group, int64_t group_id,
                                          const struct brake *brake, const integers *present,
                                          integers *staying);
