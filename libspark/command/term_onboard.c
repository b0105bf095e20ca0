/* Makes the records match a term's file, in one transaction. */
#include <inttypes.h>

#include "apply/local_accounts.h"
#include "base/date.h"
#include "command/command.h"
#include "command/term.h"
#include "store/late_groups.h"

struct onboarding {
    struct sources sources;
    const char *path;
    struct term_file file;
    struct term_row term;
    VECTOR(struct course) courses;
};

static void onboarding_free(struct onboarding *onboarding)
{
    EACH (course, &onboarding->courses) {
        roster_import_free(&course->import);
        integers_free(&course->listed.members);
        integers_free(&course->staff_positions);
        group_row_free(&course->group);
        integers_free(&course->people_before);
    }
    free(onboarding->courses.items);
    sources_free(&onboarding->sources);
    term_row_free(&onboarding->term);
    term_file_free(&onboarding->file);
}

/* Puts the course's place in the file before the message of a failure. */
static spark_status in_course(const struct onboarding *onboarding, const struct course *course,
                              spark_status status)
{
    if (status == SPARK_OK)
        return SPARK_OK;
    return fail_again(&course->lab->error, "%s:%d: course %s: %s", onboarding->path,
                      course->wanted->line, course->wanted->name, course->lab->error.message);
}

static spark_status read_courses(spark_lab *lab, struct onboarding *onboarding)
{
    if (lab_has_directory(lab))
        TRY(sources_open(&onboarding->sources));
    EACH (wanted, &onboarding->file.courses)
        TRY(vector_add(
            &onboarding->courses, &lab->error,
            (struct course){lab, &onboarding->sources, wanted, .term = &onboarding->term}));
    EACH (course, &onboarding->courses)
        TRY(in_course(onboarding, course, course_read(course)));
    EACH (course, &onboarding->courses)
        TRY(sources_note_disabled(&onboarding->sources, &course->import.found));
    return SPARK_OK;
}

static spark_status record_term(spark_lab *lab, const struct term_file *file, bool reopen,
                                struct term_row *term)
{
    char date[DATE_TEXT_SIZE];

    TRY(db_term_add(lab, file->name, file->start, file->end, file->grace_days));
    if (reopen)
        TRY(db_term_reopen(lab, file->name));
    TRY(db_term(lab, file->name, term));
    if (term->closed_at)
        return lab_fail(lab, WRONG_STATE, "the term %s was closed at %s; --reopen opens it again",
                        term->name, date_format(term->closed_at, date));
    TRY(db_term_set(lab, term->id, file->start, file->end, file->grace_days));
    return db_term(lab, file->name, term);
}

static spark_status record_course(struct course *course)
{
    spark_lab *lab = course->lab;
    AUTO(course_row, row);
    int64_t until;
    bool is_in_use;

    TRY(group_ensure(lab, course->wanted->name, &course->group));
    TRY(db_group_is_used_outside_terms(lab, course->group.id, &is_in_use));
    if (is_in_use && !lab->asked.yes)
        return lab_fail(
            lab, NEEDS_YES,
            "the group %s exists already, and as a course its members, grants and pools would hold only during the term and end with it; give the course another name, or agree with --yes",
            course->group.name);
    TRY(db_members_not_from(lab, course->group.id, NULL, &course->people_before));
    TRY(course_open(lab, course->term, course->group.id));
    TRY(db_course(lab, course->group.id, &row));
    course->id = row.id;
    TRY(course_record(course));
    TRY(late_group_update(lab, row.export_id, &until));
    return course_review_sparks(course);
}

/* A course that the file no longer names loses everyone, which the removal limit must allow. */
static spark_status end_if_dropped(spark_lab *lab, const struct onboarding *onboarding,
                                   const struct course_row *row)
{
    AUTO_INTEGERS(people);
    AUTO_BUFFER(place);

    EACH (course, &onboarding->courses)
        if (course->id == row->id)
            return SPARK_OK;
    TRY(db_members_not_from(lab, row->group_id, NULL, &people));
    buffer_printf(&place, "%s, which %s no longer names", row->name, onboarding->path);
    TRY(members_check_limit(&onboarding->sources, buffer_text(&place), &people, people.count,
                            true));
    return course_end(lab, row->group_id);
}

static spark_status summarise_course(spark_lab *lab, const struct course *course)
{
    AUTO(course_size_row, size);
    AUTO_INTEGERS(people);
    AUTO_BUFFER(sparks);
    size_t staying = 0;

    TRY(db_members_not_from(lab, course->group.id, NULL, &people));
    EACH (id, &people)
        staying += integers_search(&course->people_before, *id);
    TRY(db_course_size(lab, course->id, course->group.id, &size));
    if (size.sparks)
        buffer_printf(&sparks, ", %" PRId64 " Spark%s", size.sparks, size.sparks == 1 ? "" : "s");
    lab_note(lab, "%s: %" PRId64 " student%s, %" PRId64 " staff%s (%zu joining, %zu leaving)",
             course->wanted->name, size.students, size.students == 1 ? "" : "s", size.staff,
             buffer_text(&sparks), people.count - staying, course->people_before.count - staying);
    return SPARK_OK;
}

static spark_status record_courses(spark_lab *lab, const struct onboarding *onboarding)
{
    const struct term_row *term = &onboarding->term;
    AUTO(course_rows, all);

    EACH (course, &onboarding->courses)
        TRY(in_course(onboarding, course, record_course(course)));
    TRY(db_courses(lab, term->id, &all));
    EACH (row, &all)
        TRY(row->in_file ? end_if_dropped(lab, onboarding, row)
                         : course_open(lab, term, row->group_id));
    /* Only now is it known which Sparks all the courses have given back. */
    EACH (course, &onboarding->courses)
        TRY(in_course(onboarding, course, course_hand_out_sparks(course)));

    lab_note(lab, "%s: %s", term->name, term->dates);
    EACH (course, &onboarding->courses)
        TRY(summarise_course(lab, course));
    if (term->ends_at <= lab->now)
        lab_warn(lab, "%s has ended, so its courses give no access; check `end` in %s", term->name,
                 onboarding->path);
    else if (term->starts_at > lab->now)
        lab_note(lab,
                 "homes are made now; access begins with the first `sparklab sync` of the term");
    return SPARK_OK;
}

spark_status cmd_term_onboard(spark_lab *lab, struct spark_request *request)
{
    const char *path = request->operands[0];
    AUTO(onboarding, onboarding);
    AUTO_INPUT(file, path);

    onboarding.sources = (struct sources){.lab = lab, .effects = &request->effects};
    onboarding.path = file_label(path);
    TRY(sources_set_limit(&onboarding.sources, request->options));
    TRY(lab_read_input(lab, path, TERM_FILE_LIMIT, &file.bytes));
    TRY(term_file_read(&file, lab_setting(lab, "lab.timezone"), lab->now, &onboarding.file,
                       &lab->error));
    TRY(read_courses(lab, &onboarding));
    TRY(sources_start_change(&onboarding.sources, NULL));
    request->effects.must_go_through = true;
    TRY(record_term(lab, &onboarding.file, option_flag(request->options, "reopen"),
                    &onboarding.term));
    TRY(record_courses(lab, &onboarding));
    return warn_of_joiners_clashes(lab);
}
