/* A course's members and staff, from its roster or directory group and the term's file. */
#include "command/term_onboard.h"
#include "store/change.h"

static spark_status read_group(const struct sources *sources, struct course *course)
{
    spark_lab *lab = course->lab;

    course->listed.dn = course->wanted->ldap_group;
    if (!sources->directory)
        return lab_fail(
            lab, NOT_APPLICABLE,
            "it follows a directory group, but directory.type is local; set up the directory, or give a roster");
    TRY(directory_check_dn(course->listed.dn, &lab->error));
    TRY(directory_read_groups(sources->directory, &course->listed, 1, &course->found, &lab->error));
    if (!course->listed.found)
        return lab_fail(
            lab, REMOVAL_LIMIT,
            "the directory does not show %s; check the DN and what the bind account may read",
            course->listed.dn);
    return SPARK_OK;
}

spark_status course_read(const struct sources *sources, struct course *course)
{
    const struct term_course *wanted = course->wanted;

    if (wanted->roster_path)
        TRY(roster_import_read(sources, wanted->name, wanted->roster_path, wanted->column,
                               wanted->map_path, &course->roster));
    else if (wanted->ldap_group)
        TRY(read_group(sources, course));
    if (!sources->directory)
        return SPARK_OK;
    if (wanted->staff.count)
        TRY(directory_find_people(sources->directory, PERSON_BY_LOGIN, &wanted->staff,
                                  &course->found, &course->staff_positions, &course->lab->error));
    if (!wanted->roster_path)
        TRY(sources_add_members(sources, wanted->name, &course->found));
    TRY(sources_add_holders(sources, &course->found));
    warn_of_problems(course->lab, &course->found);
    return SPARK_OK;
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

static spark_status record_group(const struct sources *sources, const struct course *course,
                                 integers *user_ids)
{
    AUTO(user_row, user);

    TRY(set_directory_group(course, course->listed.dn));
    EACH (position, &course->listed.members)
        TRY(warn_if_removed(course->lab, user_ids->items[*position], &user));
    return members_follow_directory(sources, &course->found, user_ids, &course->listed,
                                    &course->group);
}

/* When the file has changed from one source to the other, the members of the old one leave. */
static spark_status follow_source(const struct sources *sources, const struct course *course,
                                  const char *source, bool is_given)
{
    spark_lab *lab = course->lab;
    AUTO_INTEGERS(present);
    AUTO_INTEGERS(staying);
    AUTO_INTEGERS(leaving);
    bool was_given;

    TRY(course_note_item(course, source, is_given, &was_given));
    if (is_given || !was_given)
        return SPARK_OK;
    TRY(db_members_from(lab, course->group.id, source, &present));
    if (present.count && (course->listed.gap || course->roster.roster.unclear.count ||
                          course->found.state_remedy || course->roster.found.state_remedy))
        return lab_fail(
            lab, UNSAFE,
            "its members came from the %s, and the new source cannot be read whole; mend that first",
            source);
    TRY(db_members_not_from(lab, course->group.id, source, &staying));
    TRY(members_unlisted(lab, &present, &staying, &leaving));
    TRY(members_check_limit(sources, course->group.name, &leaving, present.count, !staying.count));
    if (streq(source, "directory"))
        TRY(set_directory_group(course, NULL));
    return memberships_close(lab, course->group.id, 0, source);
}

/* The file still names them, so they stay. If the account is gone, `sync` suspends the user. */
static spark_status keep_unfound(const struct sources *sources, const struct course *course,
                                 size_t index, int64_t *id)
{
    const char *login = course->wanted->staff.items[index];
    AUTO_INTEGERS(kept);

    lab_warn(course->lab, "%s: the directory has %s for %s of the staff", course->wanted->name,
             person_shortfall(course->staff_positions.items[index]), login);
    TRY(db_course_staff_named(course->lab, course->group.id, login, id));
    if (*id)
        TRY(integers_add(&kept, *id, &course->lab->error));
    return members_report_kept(sources, &kept, course->wanted->name,
                               "their entries cannot be used");
}

/* `id` is 0, after a warning, for someone who cannot be a user. */
static spark_status add_staff(const struct sources *sources, const struct course *course,
                              size_t index, int64_t *id)
{
    spark_lab *lab = course->lab;
    const struct person *person = NULL;
    AUTO(conflict, conflict);
    AUTO(user_row, user);

    if (!sources->directory) {
        TRY(db_user_named(lab, course->wanted->staff.items[index], &user));
        if (!(*id = user.id))
            TRY(user_create_local(lab, course->wanted->staff.items[index], 0, id));
    } else if (course->staff_positions.items[index] < 0) {
        return keep_unfound(sources, course, index, id);
    } else {
        person = &course->found.people.items[course->staff_positions.items[index]];
        TRY(person_take(lab, person, id, &conflict));
    }
    if (conflict.sentence.length)
        lab_warn(lab, "%s", conflict.sentence.data);
    TRY(warn_if_removed(lab, *id, &user));
    if (!user.found || user.removed || (person && person->state_is_unknown))
        return SPARK_OK;
    return membership_open(lab, &(struct membership){course->group.id, *id, "term", "staff", 0});
}

/* The administrator typed these names, so no removal limit guards them. */
static spark_status record_staff(const struct sources *sources, const struct course *course)
{
    AUTO_INTEGERS(present);
    AUTO_INTEGERS(staying);

    TRY(db_members_from(course->lab, course->group.id, "term", &present));
    for (size_t i = 0; i < course->wanted->staff.count; i++) {
        int64_t id;
        TRY(add_staff(sources, course, i, &id));
        TRY(integers_add(&staying, id, &course->lab->error));
    }
    EACH (id, &present)
        if (!integers_contain(&staying, *id))
            TRY(memberships_close(course->lab, course->group.id, *id, "term"));
    return SPARK_OK;
}

spark_status course_record_people(const struct sources *sources, const struct course *course)
{
    const struct term_course *wanted = course->wanted;
    AUTO_INTEGERS(user_ids);

    TRY(people_refresh(sources, &course->found, &user_ids));
    if (wanted->roster_path)
        TRY(roster_import_record(sources, &course->roster, &course->group, false));
    else if (wanted->ldap_group)
        TRY(record_group(sources, course, &user_ids));
    TRY(follow_source(sources, course, "roster", wanted->roster_path));
    TRY(follow_source(sources, course, "directory", wanted->ldap_group));
    return record_staff(sources, course);
}
