/* Makes the records match a term's file, in one transaction. */
#include "command/term_onboard.h"

#include "apply/local_accounts.h"
#include "command/command.h"
#include "command/group.h"
#include "command/people.h"
#include "store/common.h"

struct onboarding {
    spark_lab *lab;
    const char *path;
    struct term_file file;
    struct brake brake;
    int64_t term_id;
    VECTOR(struct intake) intakes;
    int64_t version;  /* of the directory's answer */
    strings disabled; /* directory ids */
};

static void onboarding_free(struct onboarding *onboarding)
{
    EACH (intake, &onboarding->intakes)
        intake_free(intake);
    free(onboarding->intakes.items);
    strings_free(&onboarding->disabled);
    term_file_free(&onboarding->file);
}

/* Puts the course's place in the file before the message of a failure. */
static spark_status in_course(const struct onboarding *onboarding, const struct intake *intake,
                              spark_status status)
{
    spark_lab *lab = onboarding->lab;

    if (status == SPARK_OK)
        return SPARK_OK;
    return lab_fail(lab, status, "%s:%d: course %s: %s", onboarding->path, intake->wanted->line,
                    intake->wanted->name, lab->error.message);
}

static spark_status read_sources(struct onboarding *onboarding)
{
    spark_lab *lab = onboarding->lab;
    AUTO_DIRECTORY(directory);

    if (lab_has_directory(lab))
        TRY(answer_open(lab, &directory, &onboarding->version));
    EACH (wanted, &onboarding->file.courses) {
        struct intake *intake = vector_push(&onboarding->intakes);
        if (!intake)
            return fail_memory(&lab->error);
        intake->wanted = wanted;
        TRY(in_course(onboarding, intake, intake_read(lab, directory, intake)));
        TRY(answer_list_disabled(lab, &intake->census, &onboarding->disabled));
        TRY(answer_list_disabled(lab, &intake->roster.census, &onboarding->disabled));
    }
    return SPARK_OK;
}

#define TERM_TEXT                                                                                  \
    "format('%s to %s', time_text(starts_at), time_text(ends_at))"                                 \
    " || coalesce(', ' || grace_days || ' days of grace', '')"

static spark_status record_term(struct onboarding *onboarding, bool reopen)
{
    const struct term_file *file = &onboarding->file;
    spark_lab *lab = onboarding->lab;

    TRY(db_record(lab, "term.add",
                  "INSERT INTO terms (name, starts_at, ends_at, grace_days, phase)"
                  " VALUES (?, ?, ?, nullif(?, -1), 'upcoming') ON CONFLICT DO NOTHING"
                  " RETURNING name, " TERM_TEXT,
                  file->name, file->start, file->end, file->grace_days));
    TRY(find_term(lab, file->name, &onboarding->term_id));
    TRY(db_record(lab, "term.reopen",
                  "UPDATE terms SET closed_at = NULL WHERE id = ? AND closed_at AND ?"
                  " RETURNING name, ''",
                  onboarding->term_id, reopen));
    TRY(fail_if(lab, SPARK_REFUSED,
                "SELECT format('the term %s was closed at %s; --reopen opens it again', name,"
                " time_text(closed_at)) FROM terms WHERE id = ? AND closed_at",
                onboarding->term_id));
    TRY(db_record(lab, "term.set",
                  "UPDATE terms SET starts_at = ?2, ends_at = ?3, grace_days = nullif(?4, -1)"
                  " WHERE id = ?1 AND (starts_at, ends_at, ifnull(grace_days, -1)) != (?2, ?3, ?4)"
                  " RETURNING name, " TERM_TEXT,
                  onboarding->term_id, file->start, file->end, file->grace_days));
    return db_run(lab, "UPDATE terms SET phase = " TERM_PHASE " WHERE id = ?", onboarding->term_id);
}

static spark_status list_people(spark_lab *lab, int64_t group_id, integers *ids)
{
    return db_integers(lab, ids,
                       "SELECT DISTINCT user_id FROM memberships WHERE group_id = ? AND " OPEN
                       " ORDER BY 1",
                       group_id);
}

/* A course gives nothing outside the term's dates, and loses all at the close. */
static spark_status check_not_standing(const struct onboarding *onboarding, int64_t group_id)
{
    if (onboarding->lab->asked.yes)
        return SPARK_OK;
    return fail_if(
        onboarding->lab, SPARK_REFUSED,
        "SELECT format('the group %s exists already, and as a course its members, grants and pools"
        " would hold only during the term and end with it; give the course another name, or agree"
        " with --yes', name) FROM groups WHERE id = ?1"
        " AND NOT EXISTS (SELECT 1 FROM courses WHERE group_id = ?1 AND " OPEN ")"
        " AND (ldap_dn IS NOT NULL OR id IN (SELECT group_id FROM memberships WHERE " OPEN
        " UNION ALL SELECT group_id FROM grants WHERE " OPEN
        " UNION ALL SELECT group_id FROM pool_groups WHERE " OPEN "))",
        group_id);
}

static spark_status record_course(struct onboarding *onboarding, struct intake *intake)
{
    spark_lab *lab = onboarding->lab;
    int64_t group_id;

    TRY(group_ensure(lab, intake->wanted->name, &group_id));
    TRY(find_plain_group(lab, intake->wanted->name, &group_id));
    TRY(check_not_standing(onboarding, group_id));
    TRY(list_people(lab, group_id, &intake->people_before));
    TRY(course_open(lab, onboarding->term_id, group_id, &intake->course));
    TRY(db_run(lab, "UPDATE courses SET in_file = 1 WHERE id = ?", intake->course.id));
    TRY(intake_record_people(lab, intake, &onboarding->brake));
    TRY(intake_record_access(lab, intake));
    return sparks_review(lab, intake);
}

/* A course that the file no longer names loses everyone, which the brake must allow. */
static spark_status end_dropped_course(struct onboarding *onboarding, int64_t group_id)
{
    spark_lab *lab = onboarding->lab;
    AUTO_INTEGERS(people);
    AUTO_BUFFER(place);

    TRY(list_people(lab, group_id, &people));
    TRY(db_text(lab, &place,
                "SELECT name || ', which ' || ? || ' no longer names' FROM groups WHERE id = ?",
                onboarding->path, group_id));
    TRY(brake_check(lab, &onboarding->brake, buffer_text(&place), &people, people.count, true));
    return course_end(lab, group_id);
}

static spark_status review_other_courses(struct onboarding *onboarding)
{
    spark_lab *lab = onboarding->lab;
    AUTO_INTEGERS(named);
    AUTO_INTEGERS(dropped);
    AUTO_INTEGERS(by_hand);

    EACH (intake, &onboarding->intakes)
        TRY(integers_add(&named, intake->course.group_id, &lab->error));
    TRY(db_integers(lab, &dropped,
                    "SELECT group_id FROM courses WHERE term_id = ? AND in_file AND " OPEN,
                    onboarding->term_id));
    EACH (group, &dropped)
        if (!integers_contain(&named, *group))
            TRY(end_dropped_course(onboarding, *group));
    TRY(db_integers(lab, &by_hand,
                    "SELECT group_id FROM courses WHERE term_id = ? AND NOT in_file AND " OPEN,
                    onboarding->term_id));
    EACH (group, &by_hand)
        TRY(course_open(lab, onboarding->term_id, *group, &(struct course){0}));
    return SPARK_OK;
}

static spark_status summarise_course(spark_lab *lab, const struct intake *intake)
{
    AUTO_INTEGERS(people);
    AUTO_BUFFER(counts);
    size_t staying = 0;

    TRY(list_people(lab, intake->course.group_id, &people));
    EACH (id, &people)
        staying += integers_search(&intake->people_before, *id);
    TRY(db_text(lab, &counts,
                "SELECT format('%d student%s, %d staff', total(NOT is_staff),"
                " iif(total(NOT is_staff) = 1, '', 's'), total(is_staff)) || (SELECT"
                " iif(count(*), format(', %d Spark%s', count(*), iif(count(*) = 1, '', 's')), '')"
                " FROM assignments WHERE group_id = ? AND " OPEN
                ") FROM course_people WHERE course_id = ?",
                intake->course.group_id, intake->course.id));
    lab_note(lab, "%s: %s (%zu joining, %zu leaving)", intake->wanted->name, buffer_text(&counts),
             people.count - staying, intake->people_before.count - staying);
    return SPARK_OK;
}

static spark_status summarise(const struct onboarding *onboarding)
{
    spark_lab *lab = onboarding->lab;
    AUTO_BUFFER(term);

    TRY(db_text(lab, &term, "SELECT name || ': ' || " TERM_TEXT " FROM terms WHERE id = ?",
                onboarding->term_id));
    lab_note(lab, "%s", buffer_text(&term));
    EACH (intake, &onboarding->intakes)
        TRY(summarise_course(lab, intake));
    if (onboarding->file.end <= lab->now)
        lab_warn(lab, "%s has ended, so its courses give no access; check `end` in %s",
                 onboarding->file.name, onboarding->path);
    else if (onboarding->file.start > lab->now)
        lab_note(lab,
                 "homes are made now; access begins with the first `sparklab sync` of the term");
    return SPARK_OK;
}

static spark_status record_file(struct onboarding *onboarding, const spark_option *options)
{
    spark_lab *lab = onboarding->lab;

    TRY(answer_start(lab, onboarding->version, NULL));
    lab->effects.must_go_through = true;
    TRY(record_term(onboarding, option_flag(options, "reopen")));
    EACH (intake, &onboarding->intakes)
        TRY(in_course(onboarding, intake, record_course(onboarding, intake)));
    TRY(review_other_courses(onboarding));
    /* Only now is it known which Sparks all the courses have given back. */
    EACH (intake, &onboarding->intakes)
        TRY(in_course(onboarding, intake, sparks_hand_out(lab, intake)));
    TRY(summarise(onboarding));
    return warn_of_host_accounts(lab);
}

spark_status cmd_term_onboard(spark_lab *lab, struct spark_request *request)
{
    const char *path = request->operands[0];
    CLEANUP(onboarding_free)
    struct onboarding onboarding = {.lab = lab, .path = file_label(path)};
    AUTO_INPUT(file, path);

    TRY(brake_read(lab, request->options, &onboarding.brake));
    TRY(lab_read_input(lab, path, TERM_FILE_LIMIT, &file.bytes));
    TRY(term_file_read(&file, lab_setting(lab, "lab.timezone"), lab->now, &onboarding.file,
                       &lab->error));
    TRY(read_sources(&onboarding));
    EACH (id, &onboarding.disabled)
        TRY(strings_add(&request->effects.disabled, *id, &lab->error));
    return record_file(&onboarding, request->options);
}
