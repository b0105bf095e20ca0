/* The steps of `term onboard`, for one course of the file. */
#pragma once

#include "command/roster_import.h"
#include "command/term.h"
#include "import/term_file.h"

struct course {
    spark_lab *lab;
    const struct term_course *wanted;
    struct roster_import roster;
    /* With a directory: the course's group there and its staff, as positions among those found. */
    struct search_result found;
    struct directory_group listed;
    integers staff_positions;
    /* Within the change. */
    int64_t id;
    struct group_row group;
    integers people_before; /* sorted ids */
};

/* The slow part, before the change. */
spark_status course_read(const struct sources *sources, struct course *course);
/* Members and staff. Those added by hand stay. */
spark_status course_record_people(const struct sources *sources, const struct course *course);
/* Pools, datasets and quota. */
spark_status course_record_access(const struct course *course);
/* Notes whether the file gives the course a quota, roster or directory, and if the last one did. */
spark_status course_note_item(const struct course *course, const char *kind, bool is_given,
                              bool *was_given);
/* Releases the Sparks that the course should no longer give, and updates the others. */
spark_status course_review_sparks(const struct course *course, const struct term_row *term);
/* Gives each student who lacks one a Spark, and warns when there are too few. */
spark_status course_hand_out_sparks(const struct course *course, const struct term_row *term);
