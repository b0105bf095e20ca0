/*
 * A course gives nothing after its term. Those whom an extension or the marking keeps longer are
 * also in a late group, which has the course's pools, grants and quota, and ends with its last
 * member. So every answer about access stays a matter of plain memberships and grants.
 */
#pragma once

#include "store/deadlines.sql.h"

/* Brings the late group in line with the deadlines and the course. `until` is 0 without one. */
spark_status late_group_update(spark_lab *lab, int64_t export_id, int64_t *until);
/* The same, and a folder whose course has ended is exported again if anyone is kept. */
spark_status late_group_open(spark_lab *lab, int64_t export_id);
/* For a course that ends: its export ends now, or else with the late group. */
spark_status late_group_take_folder(spark_lab *lab, int64_t export_id);
/* If only a late group keeps this export, it gets another name, and `is_free` is true. */
spark_status late_group_free_name(spark_lab *lab, int64_t export_id, bool *is_free);
/* Takes out those who have left the course, and ends the groups that keep nobody. */
spark_status late_groups_expire(spark_lab *lab);
