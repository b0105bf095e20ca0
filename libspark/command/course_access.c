/* What the term's file gives a course: pools, datasets and a quota. */
#include "command/term_onboard.h"
#include "store/common.h"
#include "store/quotas.h"

spark_status course_note_item(spark_lab *lab, const struct course *course, const char *kind,
                              int64_t item_id, bool given, bool *was)
{
    int64_t found;

    TRY(db_integer(lab, &found,
                   "DELETE FROM course_items WHERE course_id = ? AND kind = ? AND item_id = ?"
                   " RETURNING 1",
                   course->id, kind, item_id));
    if (was)
        *was = found;
    return given
               ? db_run(lab, "INSERT INTO course_items VALUES (?, ?, ?)", course->id, kind, item_id)
               : SPARK_OK;
}

/*
 * Notes the items that the file gives now, and finds those that only the last one gave. One that is
 * present without a note was given by hand, and stays so.
 */
static spark_status replace_items(spark_lab *lab, const struct course *course, const char *kind,
                                  const integers *given, const integers *present,
                                  integers *withdrawn)
{
    AUTO_INTEGERS(before);

    TRY(db_integers(lab, &before,
                    "DELETE FROM course_items WHERE course_id = ? AND kind = ? RETURNING item_id",
                    course->id, kind));
    EACH (id, &before)
        if (!integers_contain(given, *id))
            TRY(integers_add(withdrawn, *id, &lab->error));
    EACH (id, given)
        if (integers_contain(&before, *id) || !integers_contain(present, *id))
            TRY(course_note_item(lab, course, kind, *id, true, NULL));
    return SPARK_OK;
}

static spark_status record_pools(spark_lab *lab, const struct intake *intake)
{
    const struct course *course = &intake->course;
    AUTO_INTEGERS(pools);
    AUTO_INTEGERS(withdrawn);
    AUTO_INTEGERS(present);

    EACH (name, &intake->wanted->pools) {
        int64_t id;
        TRY(find_pool(lab, *name, &id));
        TRY(integers_add(&pools, id, &lab->error));
    }
    TRY(db_integers(lab, &present, "SELECT pool_id FROM pool_groups WHERE group_id = ? AND " OPEN,
                    course->group_id));
    TRY(replace_items(lab, course, "pool", &pools, &present, &withdrawn));
    EACH (id, &present)
        if (!integers_contain(&withdrawn, *id))
            TRY(integers_add(&pools, *id, &lab->error));
    return group_join_pools(lab, course->group_id, &pools, true);
}

#define GRANTED "SELECT export_id FROM grants WHERE group_id = ? AND role IS NULL AND " OPEN

static spark_status record_datasets(spark_lab *lab, const struct intake *intake)
{
    const struct course *course = &intake->course;
    AUTO_INTEGERS(datasets);
    AUTO_INTEGERS(withdrawn);
    AUTO_INTEGERS(present);
    AUTO_INTEGERS(widened);

    TRY(db_integers(lab, &present, GRANTED, course->group_id));
    TRY(db_integers(lab, &widened, GRANTED " AND mode = 'rw'", course->group_id));
    EACH (name, &intake->wanted->datasets) {
        struct grant_fact grant = {.group_id = course->group_id};
        TRY(find_export(lab, *name, &grant.export_id));
        TRY(integers_add(&datasets, grant.export_id, &lab->error));
        if (!integers_contain(&present, grant.export_id))
            TRY(grant_open(lab, &grant));
    }
    TRY(replace_items(lab, course, "dataset", &datasets, &present, &withdrawn));
    /* The file only lets members read, so a grant to write was given by hand. */
    EACH (id, &withdrawn)
        if (!integers_contain(&widened, *id))
            TRY(grants_close(lab, *id, course->group_id, 0));
    return SPARK_OK;
}

static spark_status record_quota(spark_lab *lab, const struct intake *intake)
{
    struct quota quota = {"group", intake->course.group_id, QUOTA_UNSET, QUOTA_KEEP, 0};
    bool given = intake->wanted->quota_bytes >= 0;
    bool was_given;

    TRY(course_note_item(lab, &intake->course, "quota", 0, given, &was_given));
    if (given)
        quota.bytes = intake->wanted->quota_bytes;
    return given || was_given ? quota_set(lab, &quota) : SPARK_OK;
}

spark_status intake_record_access(spark_lab *lab, const struct intake *intake)
{
    TRY(record_pools(lab, intake));
    TRY(record_datasets(lab, intake));
    return record_quota(lab, intake);
}
