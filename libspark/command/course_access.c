/* What the term's file gives a course: pools, datasets and a quota. */
#include "command/term_onboard.h"
#include "store/lookup.h"
#include "store/quotas.h"

spark_status course_note_item(const struct course *course, const char *kind, bool is_given,
                              bool *was_given)
{
    AUTO_INTEGERS(before);

    TRY(db_course_take_items(course->lab, course->id, kind, &before));
    *was_given = before.count;
    return is_given ? db_course_add_item(course->lab, course->id, kind, 0) : SPARK_OK;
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

    TRY(db_course_take_items(lab, course->id, kind, &before));
    EACH (id, &before)
        if (!integers_contain(given, *id))
            TRY(integers_add(withdrawn, *id, &lab->error));
    EACH (id, given)
        if (integers_contain(&before, *id) || !integers_contain(present, *id))
            TRY(db_course_add_item(lab, course->id, kind, *id));
    return SPARK_OK;
}

static spark_status record_pools(spark_lab *lab, const struct course *course)
{
    AUTO_INTEGERS(pools);
    AUTO_INTEGERS(withdrawn);
    AUTO_INTEGERS(present);

    EACH (name, &course->wanted->pools) {
        int64_t id;
        TRY(find_pool(lab, *name, &id));
        TRY(integers_add(&pools, id, &lab->error));
    }
    TRY(db_pools_of_group(lab, course->group.id, &present));
    TRY(replace_items(lab, course, "pool", &pools, &present, &withdrawn));
    EACH (id, &present)
        if (!integers_contain(&withdrawn, *id))
            TRY(integers_add(&pools, *id, &lab->error));
    return group_join_pools(lab, course->group.id, &pools, true);
}

static spark_status record_datasets(spark_lab *lab, const struct course *course)
{
    AUTO_INTEGERS(datasets);
    AUTO_INTEGERS(withdrawn);
    AUTO_INTEGERS(present);
    AUTO_INTEGERS(writable);

    TRY(db_course_exports(lab, course->group.id, false, &present));
    TRY(db_course_exports(lab, course->group.id, true, &writable));
    EACH (name, &course->wanted->datasets) {
        struct grant_fact grant = {.group_id = course->group.id};
        TRY(find_export(lab, *name, &grant.export_id));
        TRY(integers_add(&datasets, grant.export_id, &lab->error));
        if (!integers_contain(&present, grant.export_id))
            TRY(grant_open(lab, &grant));
    }
    TRY(replace_items(lab, course, "dataset", &datasets, &present, &withdrawn));
    /* The file only lets members read, so a grant to write was given by hand. */
    EACH (id, &withdrawn)
        if (!integers_contain(&writable, *id))
            TRY(db_grants_close(lab, *id, course->group.id, 0));
    return SPARK_OK;
}

spark_status course_record_access(const struct course *course)
{
    int64_t bytes = course->wanted->quota_bytes;
    struct quota quota = {"group", course->group.id, bytes < 0 ? QUOTA_UNSET : bytes, QUOTA_KEEP,
                          0};
    bool had_quota;

    TRY(record_pools(course->lab, course));
    TRY(record_datasets(course->lab, course));
    TRY(course_note_item(course, "quota", bytes >= 0, &had_quota));
    return bytes >= 0 || had_quota ? quota_set(course->lab, &quota) : SPARK_OK;
}
