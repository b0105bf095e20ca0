#include "store/late_groups.h"

#include "base/date.h"
#include "store/change.h"
#include "store/exports.h"
#include "store/facts.h"
#include "store/groups.sql.h"
#include "store/lookup.h"
#include "store/quotas.h"

#define SOURCE "deadline"

/* COURSE-TERM, or the like if a group or an export has that. */
static spark_status find_name(spark_lab *lab, const struct deadline_folder_row *folder,
                              const char *ending, struct buffer *name)
{
    bool is_taken = true;

    for (int number = 1; is_taken; number++) {
        buffer_truncate(name, 0);
        buffer_printf(name, "%.32s-%.20s%s", folder->course, folder->term, ending);
        if (number > 1)
            buffer_printf(name, "-%d", number);
        TRY(buffer_check(name, &lab->error));
        TRY(db_late_name_is_taken(lab, name->data, &is_taken));
    }
    return SPARK_OK;
}

static spark_status make_group(spark_lab *lab, const struct deadline_folder_row *folder,
                               int64_t *id)
{
    AUTO_BUFFER(name);

    TRY(find_name(lab, folder, "-late", &name));
    TRY(db_group_add(lab, name.data));
    TRY(find_group(lab, name.data, id));
    return db_late_group_set(lab, folder->id, *id);
}

static spark_status set_members(spark_lab *lab, int64_t group_id,
                                const struct late_person_rows *people)
{
    AUTO_INTEGERS(present);
    AUTO_INTEGERS(staying);

    TRY(db_members_from(lab, group_id, SOURCE, &present));
    EACH (person, people) {
        TRY(integers_add(&staying, person->user_id, &lab->error));
        TRY(membership_open(lab, &(struct membership){group_id, person->user_id, SOURCE,
                                                      person->role, person->ends_at}));
    }
    EACH (id, &present)
        if (!integers_contain(&staying, *id))
            TRY(memberships_close(lab, group_id, *id, SOURCE));
    return SPARK_OK;
}

static spark_status copy_grants(spark_lab *lab, int64_t export_id, int64_t group_id)
{
    AUTO(late_grant_rows, grants);
    AUTO_INTEGERS(present);
    AUTO_INTEGERS(staying);

    TRY(db_late_grants(lab, export_id, &grants));
    TRY(db_late_group_exports(lab, group_id, &present));
    EACH (grant, &grants) {
        TRY(integers_add(&staying, grant->export_id, &lab->error));
        TRY(grant_open(lab, &(struct grant_fact){grant->export_id, group_id, 0, grant->writable,
                                                 grant->staff_only, 0}));
    }
    EACH (id, &present)
        if (!integers_contain(&staying, *id))
            TRY(db_grants_close(lab, *id, group_id, 0));
    return SPARK_OK;
}

static spark_status copy_rights(spark_lab *lab, const struct deadline_folder_row *folder,
                                int64_t group_id)
{
    AUTO_INTEGERS(pools);
    AUTO(late_quota_row, quota);

    TRY(db_late_pools(lab, folder->id, &pools));
    TRY(group_join_pools(lab, group_id, &pools, true));
    TRY(copy_grants(lab, folder->id, group_id));
    TRY(db_late_quota(lab, folder->group_id, &quota));
    if (!quota.found)
        return SPARK_OK;
    return quota_set(lab, &(struct quota_setting){"group", group_id, quota.bytes, quota.files, 0});
}

static spark_status find_people(spark_lab *lab, const struct deadline_folder_row *folder,
                                struct late_person_rows *people)
{
    return db_late_people(lab, folder->id, folder->ends_at > lab->now ? folder->ends_at : lab->now,
                          people);
}

spark_status late_group_update(spark_lab *lab, int64_t export_id, int64_t *until)
{
    AUTO(deadline_folder_row, folder);
    AUTO(late_person_rows, people);

    *until = 0;
    TRY(db_deadline_folder(lab, export_id, &folder));
    if (!folder.is_removed)
        TRY(find_people(lab, &folder, &people));

    int64_t group_id = folder.late_group_id;
    if (!group_id && !people.count)
        return SPARK_OK;
    if (!group_id)
        TRY(make_group(lab, &folder, &group_id));
    TRY(set_members(lab, group_id, &people));
    EACH (person, &people)
        *until = person->ends_at > *until ? person->ends_at : *until;
    if (!*until)
        return SPARK_OK;
    TRY(db_late_group_set_period(lab, group_id, folder.starts_at, *until));
    return copy_rights(lab, &folder, group_id);
}

static spark_status export_again(spark_lab *lab, const struct deadline_folder_row *folder)
{
    AUTO_BUFFER(name);
    int64_t id;

    if (!folder->has_server)
        return lab_fail(lab, NOT_APPLICABLE,
                        "the folder of %s in %s is on none of the lab's servers", folder->course,
                        folder->term);
    TRY(db_find_export(lab, folder->name, &id));
    if (id)
        TRY(find_name(lab, folder, "", &name));
    else
        buffer_add(&name, folder->name);
    TRY(buffer_check(&name, &lab->error));
    TRY(export_create(lab, name.data, folder->kind, folder->server_id, folder->path, false, &id));
    lab_note(lab, "the folder of %s in %s is at %s/share/%s again", folder->course, folder->term,
             lab_setting(lab, "lab.prefix"), name.data);
    return SPARK_OK;
}

spark_status late_group_open(spark_lab *lab, int64_t export_id)
{
    AUTO(deadline_folder_row, folder);
    AUTO(late_person_rows, people);
    int64_t until;

    TRY(db_deadline_folder(lab, export_id, &folder));
    TRY(find_people(lab, &folder, &people));

    bool comes_back = folder.is_removed && people.count;
    if (comes_back)
        TRY(export_again(lab, &folder));
    TRY(late_group_update(lab, export_id, &until));
    return comes_back ? db_late_group_keep_folder(lab, export_id, true) : SPARK_OK;
}

static spark_status retire_folder(spark_lab *lab, const struct deadline_folder_row *folder)
{
    AUTO_BUFFER(names);

    TRY(db_deadlines_to_come(lab, folder->id, &names));
    if (names.length)
        lab_warn(lab, "%s ends before these deadlines, so nothing is collected for them: %s",
                 folder->name, buffer_text(&names));
    return export_retire(lab, folder->id);
}

spark_status late_group_take_folder(spark_lab *lab, int64_t export_id)
{
    AUTO(deadline_folder_row, folder);
    AUTO(group_row, group);
    char date[DATE_TEXT_SIZE];
    int64_t until;

    TRY(late_group_update(lab, export_id, &until));
    TRY(db_deadline_folder(lab, export_id, &folder));
    if (!until)
        return retire_folder(lab, &folder);
    TRY(db_group(lab, folder.late_group_id, &group));
    lab_note(lab, "for extensions or marking, the group %s keeps %s until %s", group.name,
             folder.name, date_format(until, date));
    return db_late_group_keep_folder(lab, export_id, true);
}

spark_status late_group_free_name(spark_lab *lab, int64_t export_id, bool *is_free)
{
    AUTO(deadline_folder_row, folder);
    AUTO_BUFFER(name);

    TRY(db_late_group_keeps_folder(lab, export_id, is_free));
    if (!*is_free)
        return SPARK_OK;
    TRY(db_deadline_folder(lab, export_id, &folder));
    TRY(find_name(lab, &folder, "", &name));
    lab_warn(lab, "the folder of %s in %s is now %s/share/%s; tell those who still work there",
             folder.course, folder.term, lab_setting(lab, "lab.prefix"), name.data);

    const struct record export = {"exports", export_id, "export.set", folder.name};
    return record_set(lab, &export, "name", buffer_text(&name));
}

static spark_status end_group(spark_lab *lab, const struct late_group_row *late)
{
    const integers no_pools = {0};

    TRY(memberships_close(lab, late->group_id, 0, NULL));
    TRY(db_grants_close(lab, 0, late->group_id, 0));
    TRY(group_join_pools(lab, late->group_id, &no_pools, true));
    TRY(quota_set(lab,
                  &(struct quota_setting){"group", late->group_id, QUOTA_UNSET, QUOTA_UNSET, 0}));
    if (late->has_group)
        TRY(db_group_remove(lab, late->group_id));
    if (late->ends_folder)
        TRY(export_retire(lab, late->export_id));
    return db_late_group_forget(lab, late->export_id, late->group_id);
}

spark_status late_groups_expire(spark_lab *lab)
{
    AUTO(late_group_rows, over);

    TRY(db_late_members_follow_courses(lab));
    TRY(db_late_groups_over(lab, &over));
    EACH (late, &over)
        TRY(end_group(lab, late));
    return SPARK_OK;
}
