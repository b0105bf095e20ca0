/* Checks that what a command gives would count, given how long its user or course stays. */
#pragma once

#include "store/lab.h"

/* For what would be taken from this user again at once. */
spark_status refuse_if_gone(spark_lab *lab, int64_t user_id);
/* For a change that gives something to or through this group. */
spark_status warn_if_course_is_over(spark_lab *lab, int64_t group_id);
/*
 * Refuses an `until` that lies past the end of the user's stay or of the group's term. Either id
 * may be 0. Call it once the change has opened its memberships, which may lengthen the stay.
 */
spark_status check_until(spark_lab *lab, int64_t ends_at, int64_t user_id, int64_t group_id);
