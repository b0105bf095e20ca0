/* The steps of `term onboard`, for one course of the file. */
#pragma once

#include "command/roster_import.h"
#include "command/term.h"
#include "import/term_file.h"

struct intake {
    const struct term_course *wanted;
    struct course course;
    struct roster_import roster;
    /* With a directory: the course's group and its staff, as positions in the census. */
    struct search_result census;
    struct directory_group group;
    integers staff_positions;
    integers people_before; /* sorted ids */
};

void intake_free(struct intake *intake);
/* The slow part, before the change. `directory` is NULL with local identity. */
MUST_USE spark_status intake_read(spark_lab *lab, struct directory *directory,
                                  struct intake *intake);
/* Members and staff. Those added by hand stay. */
MUST_USE spark_status intake_record_people(spark_lab *lab, const struct intake *intake,
                                           const struct brake *brake);
/* Pools, datasets and quota. */
MUST_USE spark_status intake_record_access(spark_lab *lab, const struct intake *intake);

/* Notes whether the file gives the course this item, and says whether the last file did. */
MUST_USE spark_status course_note_item(spark_lab *lab, const struct course *course,
                                       const char *kind, int64_t item_id, bool given, bool *was);

/* Releases the Sparks that the course should no longer give, and updates the others. */
MUST_USE spark_status sparks_review(spark_lab *lab, const struct intake *intake);
/* Gives each student who lacks one a Spark, and warns when there are too few. */
MUST_USE spark_status sparks_hand_out(spark_lab *lab, const struct intake *intake);
