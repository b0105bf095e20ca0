/* Gives a course the people and the access that the term's file names. */
#include "command/term.h"
#include "store/change.h"
#include "store/lookup.h"
#include "store/quotas.h"

static spark_status read_group(struct course *course)
{
    spark_lab *lab = course->lab;

    course->listed.dn = course->wanted->ldap_group;
    if (!course->sources->directory)
        return lab_fail(
            lab, NOT_APPLICABLE,
            "it follows a directory group, but directory.type is local; set up the directory, or give a roster");
    TRY(directory_check_dn(course->listed.dn, &lab->error));
    TRY(directory_read_groups(course->sources->directory, &course->listed, 1, &course->import.found,
                              &lab->error));
    if (!course->listed.found)
        return lab_fail(
            lab, REMOVAL_LIMIT,
            "the directory does not show %s; check the DN and what the bind account may read",
            course->listed.dn);
    return SPARK_OK;
}

spark_status course_read(struct course *course)
{
    const struct sources *sources = course->sources;
    const struct term_course *wanted = course->wanted;
    struct search_result *found = &course->import.found;

    if (wanted->roster_path)
        TRY(roster_import_read(sources, wanted->roster_path, wanted->column, wanted->map_path,
                               &course->import));
    else if (wanted->ldap_group)
        TRY(read_group(course));
    if (sources->directory && wanted->staff.count)
        TRY(directory_find_people(sources->directory, PERSON_BY_LOGIN, &wanted->staff, found,
                                  &course->staff_positions, &course->lab->error));
    TRY(sources_add_related(sources, wanted->name, found));
    warn_of_problems(course->lab, found);
    return SPARK_OK;
}

/* Notes whether the file gives the course a quota, roster or directory, and if the last one did. */
static spark_status note_item(const struct course *course, const char *kind, bool is_given,
                              bool *was_given)
{
    AUTO_INTEGERS(before);

    TRY(db_course_take_items(course->lab, course->id, kind, &before));
    *was_given = before.count;
    return is_given ? db_course_add_item(course->lab, course->id, kind, 0) : SPARK_OK;
}

static spark_status warn_if_removed(spark_lab *lab, int64_t id, struct user_row *user)
{
    TRY(db_user(lab, id, user));
    if (user->removed)
        lab_warn(lab,
                 "%s was removed by hand; `sparklab user add %s --group COURSE` brings them back",
                 user->login, user->login);
    return SPARK_OK;
}

static spark_status set_directory_group(const struct course *course, const char *dn)
{
    const struct record group = {"groups", course->group.id, "group.set", course->wanted->name};

    return record_set(course->lab, &group, "ldap_dn", dn);
}

static spark_status record_group(const struct course *course, integers *user_ids)
{
    AUTO(user_row, user);

    TRY(set_directory_group(course, course->listed.dn));
    EACH (position, &course->listed.members)
        TRY(warn_if_removed(course->lab, user_ids->items[*position], &user));
    return members_follow_directory(course->sources, &course->import.found, user_ids,
                                    &course->listed, &course->group);
}

/* When the file has changed from one source to the other, the members of the old one leave. */
static spark_status follow_source(const struct course *course, const char *source, bool is_given)
{
    spark_lab *lab = course->lab;
    AUTO_INTEGERS(present);
    AUTO_INTEGERS(staying);
    AUTO_INTEGERS(leaving);
    bool was_given;

    TRY(note_item(course, source, is_given, &was_given));
    if (is_given || !was_given)
        return SPARK_OK;
    TRY(db_members_from(lab, course->group.id, source, &present));
    if (present.count && (course->listed.gap || course->import.roster.unclear.count ||
                          course->import.found.state_remedy))
        return lab_fail(
            lab, UNSAFE,
            "its members came from the %s, and the new source cannot be read whole; mend that first",
            source);
    TRY(db_members_not_from(lab, course->group.id, source, &staying));
    TRY(integers_without(&present, &staying, &leaving, &lab->error));
    TRY(members_check_limit(course->sources, course->group.name, &leaving, present.count,
                            !staying.count));
    if (streq(source, "directory"))
        TRY(set_directory_group(course, NULL));
    return memberships_close(lab, course->group.id, 0, source);
}

/* The file still names them, so they stay. If the account is gone, `sync` suspends the user. */
static spark_status keep_unfound(const struct course *course, size_t index, int64_t *id)
{
    const char *login = course->wanted->staff.items[index];
    AUTO_INTEGERS(kept);

    lab_warn(course->lab, "%s: the directory has %s for %s of the staff", course->wanted->name,
             person_shortfall(course->staff_positions.items[index]), login);
    TRY(db_course_staff_named(course->lab, course->group.id, login, id));
    if (*id)
        TRY(integers_add(&kept, *id, &course->lab->error));
    return members_report_kept(course->sources, &kept, course->wanted->name,
                               "their entries cannot be used");
}

/* `id` is 0, after a warning, for someone who cannot be a user. */
static spark_status add_staff(const struct course *course, size_t index, int64_t *id)
{
    spark_lab *lab = course->lab;
    const struct person *person = person_at(&course->import.found, &course->staff_positions, index);
    AUTO(conflict_row, conflict);
    AUTO(user_row, user);

    if (person)
        TRY(person_take(lab, person, id, &conflict));
    else if (course->sources->directory)
        return keep_unfound(course, index, id);
    else
        TRY(db_find_user(lab, course->wanted->staff.items[index], id));
    if (!person && !*id)
        TRY(user_create_local(lab, course->wanted->staff.items[index], 0, id));
    if (conflict.found)
        lab_warn(lab, "%s", conflict.advice);
    TRY(warn_if_removed(lab, *id, &user));
    if (!user.found || user.removed || (person && person->state_is_unknown))
        return SPARK_OK;
    return membership_open(lab, &(struct membership){course->group.id, *id, "term", "staff", 0});
}

/* The administrator typed these names, so no removal limit guards them. */
static spark_status record_staff(const struct course *course)
{
    AUTO_INTEGERS(present);
    AUTO_INTEGERS(staying);

    TRY(db_members_from(course->lab, course->group.id, "term", &present));
    for (size_t i = 0; i < course->wanted->staff.count; i++) {
        int64_t id;
        TRY(add_staff(course, i, &id));
        TRY(integers_add(&staying, id, &course->lab->error));
    }
    EACH (id, &present)
        if (!integers_contain(&staying, *id))
            TRY(memberships_close(course->lab, course->group.id, *id, "term"));
    return SPARK_OK;
}

/*
 * Notes the items that the file gives now, and finds those that only the last one gave. One that is
 * present without a note was given by hand, and stays so.
 */
static spark_status replace_items(const struct course *course, const char *kind, integers *given,
                                  const integers *present, integers *withdrawn)
{
    AUTO_INTEGERS(before);

    TRY(db_course_take_items(course->lab, course->id, kind, &before));
    EACH (id, given)
        if (integers_contain(&before, *id) || !integers_contain(present, *id))
            TRY(db_course_add_item(course->lab, course->id, kind, *id));
    return integers_without(&before, given, withdrawn, &course->lab->error);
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
    TRY(replace_items(course, "pool", &pools, &present, &withdrawn));
    TRY(integers_without(&present, &withdrawn, &pools, &lab->error));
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
    TRY(replace_items(course, "dataset", &datasets, &present, &withdrawn));
    /* The file only lets members read, so a grant to write was given by hand. */
    EACH (id, &withdrawn)
        if (!integers_contain(&writable, *id))
            TRY(db_grants_close(lab, *id, course->group.id, 0));
    return SPARK_OK;
}

spark_status course_record(const struct course *course)
{
    const struct term_course *wanted = course->wanted;
    int64_t bytes = wanted->quota_bytes;
    struct quota_setting quota = {"group", course->group.id, bytes < 0 ? QUOTA_UNSET : bytes,
                                  QUOTA_KEEP, 0};
    AUTO_INTEGERS(user_ids);
    bool had_quota;

    TRY(people_refresh(course->sources, &course->import.found, &user_ids));
    if (wanted->roster_path)
        TRY(roster_import_record(course->sources, &course->import, &course->group, false));
    else if (wanted->ldap_group)
        TRY(record_group(course, &user_ids));
    TRY(follow_source(course, "roster", wanted->roster_path));
    TRY(follow_source(course, "directory", wanted->ldap_group));
    TRY(record_staff(course));
    TRY(record_pools(course->lab, course));
    TRY(record_datasets(course->lab, course));
    TRY(note_item(course, "quota", bytes >= 0, &had_quota));
    return bytes >= 0 || had_quota ? quota_set(course->lab, &quota) : SPARK_OK;
}
