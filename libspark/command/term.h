/* Terms, and the groups that are their courses. */
#pragma once

#include "store/terms.sql.h"

spark_status find_term(spark_lab *lab, const char *name, struct term_row *term);
/* Makes the group a course of the term, with the term's dates and a folder, unless it is one. */
spark_status course_open(spark_lab *lab, const struct term_row *term, int64_t group_id);
/*
 * Ends all that the group gives, if it is a course. Its folder stays on the server, and the group
 * stays in the records, empty.
 */
spark_status course_end(spark_lab *lab, int64_t group_id);
