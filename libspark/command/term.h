/* Terms, and the groups that are their courses. */
#pragma once

#include "command/members.h"
#include "import/term_file.h"
#include "store/terms.sql.h"

spark_status find_term(spark_lab *lab, const char *name, struct term_row *term);
/* Makes the group a course of the term, with the term's dates and a folder, unless it is one. */
spark_status course_open(spark_lab *lab, const struct term_row *term, int64_t group_id);
/*
 * Ends all that the group gives, if it is a course. Its folder stays on the server, and the group
 * stays in the records, empty.
 */
spark_status course_end(spark_lab *lab, int64_t group_id);

/* A course of the file that `term onboard` reads. */
struct course {
    spark_lab *lab;
    const struct sources *sources;
    const struct term_course *wanted;
    struct roster_import import; /* its `found` also has the people of the next two */
    struct directory_group listed;
    integers staff_positions;
    /* Within the change. */
    const struct term_row *term;
    int64_t id;
    struct group_row group;
    integers people_before;
};

/* The slow part, before the change. */
spark_status course_read(struct course *course);
/* Members, staff, pools, datasets and quota. What was given by hand stays. */
spark_status course_record(const struct course *course);
/* Releases the Sparks that the course should no longer give, and updates the others. */
spark_status course_review_sparks(const struct course *course);
/* Gives each student who lacks one a Spark, and warns when there are too few. */
spark_status course_hand_out_sparks(const struct course *course);
/* The same, once, for the courses that were onboarded before a first day that has now come. */
spark_status courses_begin(spark_lab *lab, struct effects *effects);
