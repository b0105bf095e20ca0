/* The steps of `term onboard`, for one course of the file. */
#pragma once

#include "command/members.h"
#include "command/term.h"
#include "import/term_file.h"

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
