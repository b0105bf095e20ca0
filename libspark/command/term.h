/* Terms, and the groups that are their courses. */
#pragma once

#include "store/lab.h"

#define TERM_NAME "(SELECT name FROM terms WHERE id = term_id)"

struct course {
    int64_t id;
    int64_t term_id;
    int64_t group_id;
};

MUST_USE spark_status find_term(spark_lab *lab, const char *name, int64_t *id);
/* Makes the group a course of the term, with the term's dates and a folder, unless it is one. */
MUST_USE spark_status course_open(spark_lab *lab, int64_t term_id, int64_t group_id,
                                  struct course *course);
/*
 * Ends all that the group gives, if it is a course. Its folder stays on the server, and the group
 * stays in the records, empty.
 */
MUST_USE spark_status course_end(spark_lab *lab, int64_t group_id);
