/* A course's members and staff, from its roster or directory group and the term's file. */
#include "command/people.h"
#include "command/renames.h"
#include "command/term_onboard.h"
#include "command/unread.h"
#include "store/common.h"

void intake_free(struct intake *intake)
{
    roster_import_free(&intake->roster);
    search_result_free(&intake->census);
    integers_free(&intake->group.members);
    integers_free(&intake->staff_positions);
    integers_free(&intake->people_before);
}

static spark_status read_group(spark_lab *lab, struct directory *directory, struct intake *intake)
{
    intake->group.dn = intake->wanted->ldap_group;
    if (!directory)
        return lab_fail(
            lab, SPARK_INVALID,
            "it follows a directory group, but directory.type is local; set up the directory, or give a roster");
    TRY(directory_check_dn(intake->group.dn, &lab->error));
    TRY(directory_read_groups(directory, &intake->group, 1, &intake->census, &lab->error));
    if (!intake->group.found)
        return lab_fail(
            lab, SPARK_REFUSED,
            "the directory does not show %s; check the DN and what the bind account may read",
            intake->group.dn);
    return SPARK_OK;
}

spark_status intake_read(spark_lab *lab, struct directory *directory, struct intake *intake)
{
    const struct term_course *wanted = intake->wanted;

    if (wanted->roster_path)
        TRY(roster_import_read(lab, directory, wanted->name, wanted->roster_path, wanted->column,
                               wanted->map_path, &intake->roster));
    else if (wanted->ldap_group)
        TRY(read_group(lab, directory, intake));
    if (directory && wanted->staff.count)
        TRY(directory_find_people(directory, PERSON_BY_LOGIN, &wanted->staff, &intake->census,
                                  &intake->staff_positions, &lab->error));
    if (directory && !wanted->roster_path)
        TRY(people_add_members(lab, directory, wanted->name, &intake->census));
    if (directory)
        TRY(people_add_holders(lab, directory, &intake->census));
    warn_of_census(lab, &intake->census);
    return SPARK_OK;
}

/* `id` is 0, after a warning, for a person who cannot be a user. */
static spark_status take_person(spark_lab *lab, const struct person *person, int64_t *id)
{
    AUTO_BUFFER(conflict);

    TRY(person_refresh(lab, person, id));
    if (person->state_is_unknown)
        return SPARK_OK;
    if (!*id)
        TRY(person_admit(lab, person, id, &conflict));
    if (!*id)
        lab_warn(lab, "%s", buffer_text(&conflict));
    return SPARK_OK;
}

/* `person` is NULL for a user who was not looked up. */
static spark_status join(spark_lab *lab, const struct person *person,
                         const struct membership *membership, integers *staying)
{
    AUTO_BUFFER(removed);

    if (!membership->user_id)
        return SPARK_OK;
    TRY(db_text(lab, &removed, "SELECT login FROM users WHERE id = ? AND removed",
                membership->user_id));
    if (removed.length)
        lab_warn(lab,
                 "%s was removed by hand; `sparklab user add %s --group COURSE` brings them back",
                 buffer_text(&removed), buffer_text(&removed));
    else if (!person || !person->state_is_unknown)
        TRY(membership_open(lab, membership));
    return integers_add(staying, membership->user_id, &lab->error);
}

static spark_status record_group(spark_lab *lab, const struct intake *intake,
                                 const struct brake *brake)
{
    int64_t group_id = intake->course.group_id;
    const struct record group = {"groups", group_id, "group.set", intake->wanted->name};
    AUTO_INTEGERS(present);
    AUTO_INTEGERS(staying);
    AUTO_INTEGERS(leaving);

    TRY(record_set(lab, &group, "ldap_dn", intake->group.dn));
    TRY(members_from_source(lab, group_id, "directory", &present));
    EACH (position, &intake->group.members) {
        struct membership membership = {group_id, 0, "directory", "member", 0};
        const struct person *person = &intake->census.people.items[*position];
        TRY(take_person(lab, person, &membership.user_id));
        TRY(join(lab, person, &membership, &staying));
    }
    integers_sort_unique(&staying);
    TRY(unread_keep_members(lab, &intake->census, &intake->group, group_id, brake, &present,
                            &staying));
    TRY(brake_check_group(lab, brake, group_id, &present, &staying, !intake->group.members.count,
                          &leaving));
    EACH (id, &leaving)
        TRY(memberships_close(lab, group_id, *id, "directory"));
    return SPARK_OK;
}

/* When the file has changed from one source to the other, the members of the old one leave. */
static spark_status follow_source(spark_lab *lab, const struct intake *intake, const char *source,
                                  bool given, const struct brake *brake)
{
    int64_t group_id = intake->course.group_id;
    const struct record group = {"groups", group_id, "group.set", intake->wanted->name};
    AUTO_INTEGERS(present);
    AUTO_INTEGERS(staying);
    AUTO_INTEGERS(leaving);
    bool was_given;

    TRY(course_note_item(lab, &intake->course, source, 0, given, &was_given));
    if (given || !was_given)
        return SPARK_OK;
    TRY(members_from_source(lab, group_id, source, &present));
    if (present.count && (intake->group.gap || intake->roster.roster.unclear.count ||
                          intake->census.state_remedy || intake->roster.census.state_remedy))
        return lab_fail(lab, SPARK_REFUSED,
                        "its members came from the %s, and the new source cannot be read whole;"
                        " mend that first",
                        source);
    TRY(db_integers(lab, &staying,
                    "SELECT DISTINCT user_id FROM memberships WHERE group_id = ? AND source != ?"
                    " AND " OPEN " ORDER BY 1",
                    group_id, source));
    TRY(brake_check_group(lab, brake, group_id, &present, &staying, !staying.count, &leaving));
    if (streq(source, "directory"))
        TRY(record_set(lab, &group, "ldap_dn", NULL));
    return memberships_close(lab, group_id, 0, source);
}

static spark_status find_staff(spark_lab *lab, const struct intake *intake, size_t index,
                               const struct person **person, int64_t *id)
{
    const char *login = intake->wanted->staff.items[index];
    AUTO_INTEGERS(held);

    if (!lab_has_directory(lab))
        return local_user_ensure(lab, login, id);

    int64_t position = intake->staff_positions.items[index];
    if (position >= 0) {
        *person = &intake->census.people.items[position];
        return take_person(lab, *person, id);
    }
    lab_warn(lab, "%s: the directory has %s for %s of the staff", intake->wanted->name,
             person_shortfall(position), login);
    /* The file still names them. If the account is gone, `sync` suspends the user. */
    TRY(db_integer(
        lab, id,
        "SELECT user_id FROM memberships JOIN users u ON u.id = user_id"
        " WHERE (login = ?1 OR u.id IN (SELECT user_id FROM former_logins WHERE login = ?1))"
        " AND group_id = ?2 AND source = 'term' AND " OPEN,
        login, intake->course.group_id));
    if (*id)
        TRY(integers_add(&held, *id, &lab->error));
    return unread_hold(lab, &held, intake->wanted->name, "their entries cannot be used");
}

/* The administrator typed these names, so no brake guards them. */
static spark_status record_staff(spark_lab *lab, const struct intake *intake)
{
    int64_t group_id = intake->course.group_id;
    AUTO_INTEGERS(present);
    AUTO_INTEGERS(staying);

    TRY(members_from_source(lab, group_id, "term", &present));
    for (size_t i = 0; i < intake->wanted->staff.count; i++) {
        struct membership membership = {group_id, 0, "term", "staff", 0};
        const struct person *person = NULL;
        TRY(find_staff(lab, intake, i, &person, &membership.user_id));
        TRY(join(lab, person, &membership, &staying));
    }
    EACH (id, &present)
        if (!integers_contain(&staying, *id))
            TRY(memberships_close(lab, group_id, *id, "term"));
    return SPARK_OK;
}

spark_status intake_record_people(spark_lab *lab, const struct intake *intake,
                                  const struct brake *brake)
{
    const struct term_course *wanted = intake->wanted;

    TRY(people_refresh(lab, &intake->census, NULL));
    if (wanted->roster_path)
        TRY(roster_import_record(lab, &intake->roster, intake->course.group_id, brake));
    else if (wanted->ldap_group)
        TRY(record_group(lab, intake, brake));
    TRY(follow_source(lab, intake, "roster", wanted->roster_path, brake));
    TRY(follow_source(lab, intake, "directory", wanted->ldap_group, brake));
    return record_staff(lab, intake);
}
