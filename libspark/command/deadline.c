/* Deadlines and extensions in the records. */
#include "command/deadline.h"

#include "apply/derive.h"
#include "base/date.h"
#include "base/names.h"
#include "command/command.h"
#include "store/facts.h"
#include "store/late_groups.h"
#include "store/lookup.h"
#include "store/users.h"

spark_status find_course_folder(spark_lab *lab, const char *course,
                                struct deadline_folder_row *folder)
{
    TRY(db_deadline_folder_named(lab, course, folder));
    if (!folder->found)
        return lab_fail(lab, UNKNOWN_GROUP,
                        "there is no course '%.100s'; `sparklab term list` shows them", course);
    return SPARK_OK;
}

spark_status find_deadline(spark_lab *lab, const struct deadline_folder_row *folder,
                           const char *name, struct deadline_row *deadline)
{
    TRY(db_deadline(lab, folder->id, name, 0, deadline));
    if (!deadline->found)
        return lab_fail(lab, UNKNOWN_RECORD,
                        "%s of %s has no deadline '%.100s'; `sparklab deadline list` shows them",
                        folder->course, folder->term, name);
    return SPARK_OK;
}

/* That of a course which has ended comes back for an extension. */
static spark_status find_folder_to_collect(spark_lab *lab, const char *course,
                                           struct deadline_folder_row *folder)
{
    TRY(find_course_folder(lab, course, folder));
    if (folder->is_removed && !folder->has_ended)
        return lab_fail(lab, WRONG_STATE,
                        "the export %s was removed; `sparklab term onboard` brings it back",
                        folder->name);
    return SPARK_OK;
}

/* A whole second, as the server counts. Without the option, `time` stays as it is. */
static spark_status option_moment(spark_lab *lab, const spark_option *options, const char *name,
                                  int64_t *time)
{
    const char *text = option_text(options, name);
    const char *timezone = lab_setting(lab, "lab.timezone");
    int64_t before = *time;

    if (!text)
        return SPARK_OK;
    TRY(date_parse(text, DAY_END, timezone, lab->now, time, &lab->error));
    TRY(date_check_unique(text, timezone, &lab->error));
    *time = (*time + 999) / 1000 * 1000;
    /* The same command may be run again. */
    if (*time <= lab->now && *time != before)
        return lab_fail(lab, BAD_VALUE, "bad date '%s': it has passed", text);
    return SPARK_OK;
}

static spark_status require_time(spark_lab *lab, const spark_option *options)
{
    return option_text(options, "at") ? SPARK_OK
                                      : lab_fail(lab, BAD_USAGE, "say when: give --at TIME");
}

static spark_status read_marking(spark_lab *lab, const spark_option *options, int64_t due_at,
                                 int64_t *ends_at)
{
    char date[DATE_TEXT_SIZE];

    if (streq(option_text(options, "mark-until"), "none")) {
        *ends_at = 0;
        return SPARK_OK;
    }
    TRY(option_moment(lab, options, "mark-until", ends_at));
    if (option_text(options, "mark-until") && *ends_at <= due_at)
        return lab_fail(lab, BAD_VALUE, "--mark-until must be after the work is due, at %s",
                        date_format(due_at, date));
    return SPARK_OK;
}

/* Reads the options into a deadline, which may be new. */
static spark_status read_times(spark_lab *lab, const spark_option *options,
                               const struct deadline_folder_row *folder,
                               struct deadline_row *deadline)
{
    int64_t before = deadline->due_at;
    char date[DATE_TEXT_SIZE];

    TRY(option_moment(lab, options, "at", &deadline->due_at));
    if (deadline->due_at != before &&
        (deadline->due_at > folder->ends_at || deadline->due_at <= folder->starts_at))
        return lab_fail(
            lab, BAD_VALUE,
            "%s %s at %s, and a deadline lies within its term; only an extension may come later",
            folder->course, deadline->due_at > folder->ends_at ? "ends" : "begins",
            date_format(deadline->due_at > folder->ends_at ? folder->ends_at : folder->starts_at,
                        date));
    return read_marking(lab, options, deadline->due_at, &deadline->marking_ends_at);
}

static spark_status cmd_deadline_add(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[1];
    AUTO(deadline_folder_row, folder);
    AUTO(deadline_row, deadline);
    char date[DATE_TEXT_SIZE];

    TRY(require_time(lab, request->options));
    TRY(check_name("deadline", name, &lab->error));
    TRY(find_folder_to_collect(lab, request->operands[0], &folder));
    TRY(db_deadline(lab, folder.id, name, 0, &deadline));

    const struct deadline_row before = deadline;
    TRY(read_times(lab, request->options, &folder, &deadline));
    if (before.found &&
        (deadline.due_at != before.due_at || deadline.marking_ends_at != before.marking_ends_at))
        return lab_fail(lab, ALREADY_TAKEN,
                        "%s has the deadline %s, at %s; `sparklab deadline set` changes it",
                        folder.name, before.name, date_format(before.due_at, date));
    TRY(db_deadline_add(lab, folder.id, name, deadline.due_at, deadline.marking_ends_at));
    return late_group_open(lab, folder.id);
}

static spark_status cmd_deadline_set(spark_lab *lab, struct spark_request *request)
{
    AUTO(deadline_folder_row, folder);
    AUTO(deadline_row, deadline);

    TRY(require_options(lab, request->options));
    TRY(find_folder_to_collect(lab, request->operands[0], &folder));
    TRY(find_deadline(lab, &folder, request->operands[1], &deadline));
    TRY(read_times(lab, request->options, &folder, &deadline));
    TRY(db_deadline_set(lab, folder.id, deadline.name, deadline.due_at, deadline.marking_ends_at));
    TRY(db_deadline_remove_overtaken(lab, folder.id, deadline.name, deadline.due_at));
    return late_group_open(lab, folder.id);
}

spark_status find_student(spark_lab *lab, const struct deadline_folder_row *folder,
                          const char *login, int64_t *id)
{
    bool is_student;

    TRY(find_user(lab, login, id));
    TRY(db_deadline_is_student(lab, folder->id, *id, &is_student));
    if (!is_student)
        return lab_fail(lab, NOT_APPLICABLE, "%s is no student of %s in %s", login, folder->course,
                        folder->term);
    return SPARK_OK;
}

static spark_status check_beyond_term(spark_lab *lab, const struct deadline_folder_row *folder,
                                      const struct deadline_row *extension, const char *login,
                                      int64_t marking_ends_at)
{
    char date[DATE_TEXT_SIZE];
    bool leaves_early;

    TRY(db_deadline_leaves_early(lab, folder->id, extension->user_id, &leaves_early));
    if (leaves_early)
        return lab_fail(lab, BAD_VALUE,
                        "the extension would not hold: the place of %s in %s has an earlier end",
                        login, folder->course);
    if (marking_ends_at <= extension->due_at)
        lab_warn(lab, "the staff's access ends at %s too; --mark-until gives them time to mark",
                 date_format(extension->due_at, date));
    if (folder->gives_sparks)
        lab_warn(lab,
                 "the Spark that %s gave ends with the course; `sparklab node assign` gives %s one",
                 folder->course, login);
    return SPARK_OK;
}

static spark_status cmd_deadline_extend(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    const char *login = request->operands[2];
    AUTO(deadline_folder_row, folder);
    AUTO(deadline_row, deadline);
    AUTO(deadline_row, extension);
    char date[DATE_TEXT_SIZE];
    struct standing standing;
    int64_t user_id;

    TRY(require_time(lab, options));
    TRY(find_folder_to_collect(lab, request->operands[0], &folder));
    TRY(find_deadline(lab, &folder, request->operands[1], &deadline));
    TRY(find_student(lab, &folder, login, &user_id));
    TRY(db_deadline(lab, folder.id, deadline.name, user_id, &extension));
    extension.user_id = user_id;
    TRY(option_moment(lab, options, "at", &extension.due_at));
    if (extension.due_at <= deadline.due_at)
        return lab_fail(lab, BAD_VALUE, "an extension must end after the deadline, which is at %s",
                        date_format(deadline.due_at, date));
    TRY(read_marking(lab, options, extension.due_at, &deadline.marking_ends_at));
    if (extension.due_at > folder.ends_at)
        TRY(check_beyond_term(lab, &folder, &extension, login, deadline.marking_ends_at));
    TRY(db_deadline_extend(lab, folder.id, deadline.name, user_id, extension.due_at));
    TRY(db_deadline_set(lab, folder.id, deadline.name, deadline.due_at, deadline.marking_ends_at));
    TRY(late_group_open(lab, folder.id));
    TRY(standing_load(lab, user_id, &standing));
    return streq(standing.state, "active") ? SPARK_OK : warn_if_shut_out(lab, user_id);
}

static spark_status cmd_deadline_remove(spark_lab *lab, struct spark_request *request)
{
    const char *name = request->operands[1];
    const char *login = request->operands[2];
    AUTO(deadline_folder_row, folder);
    AUTO(deadline_row, deadline);
    int64_t user_id = 0;
    int64_t until;
    bool gone;

    TRY(find_course_folder(lab, request->operands[0], &folder));
    TRY(db_deadline_was_removed(lab, folder.id, name, &gone));
    if (!gone)
        TRY(find_deadline(lab, &folder, name, &deadline));
    if (login)
        TRY(find_user(lab, login, &user_id));
    /* Taking access away is never refused for what it leaves behind. */
    request->effects.must_go_through = true;
    TRY(db_deadline_remove(lab, folder.id, name, user_id));
    return late_group_update(lab, folder.id, &until);
}

static spark_status cmd_deadline_list(spark_lab *lab, struct spark_request *request)
{
    AUTO(deadline_folder_row, folder);

    if (request->operands[0])
        TRY(find_course_folder(lab, request->operands[0], &folder));
    return db_deadline_list(lab, folder.id, lab_setting(lab, "lab.prefix"), &request->answer);
}

// clang-format off
#define AT_OPTION {"at", "TIME", "when the work is collected, in lab.timezone; a bare date is that day's end"}
#define MARK_OPTION {"mark-until", "TIME", "keep the staff in the course until then, even after the term; or 'none'"}

const struct spark_noun deadline_noun = {"deadline", "When a course's hand-ins are collected", COMMANDS(
    {
        .verb = "add",
        .operands = "COURSE NAME",
        .summary = "Have the server collect every hand-in at a time",
        .details = "The staff find each student's copy in the course's folder, under collected/NAME/LOGIN. If the server has not taken the deadline, the exit status is 3.",
        .example = "deadline add cs101 hw1 --at '2027-03-19 17:00'",
        .options = OPTIONS(AT_OPTION, MARK_OPTION),
        .run = cmd_deadline_add, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "extend",
        .operands = "COURSE NAME LOGIN",
        .summary = "Give one student more time",
        .details = "A copy that was collected already is kept. An extension beyond the term keeps the student and the staff in the course until then, even if the term is closed.",
        .example = "deadline extend cs101 hw1 ada --at 2027-03-22",
        .options = OPTIONS(AT_OPTION, MARK_OPTION),
        .run = cmd_deadline_extend, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "set",
        .operands = "COURSE NAME",
        .summary = "Move a deadline, or give the staff time to mark",
        .details = "If it has passed, all hand-ins are collected again at the new time, and the earlier copies are kept.",
        .example = "deadline set cs101 final --mark-until 2027-06-30",
        .options = OPTIONS(AT_OPTION, MARK_OPTION),
        .run = cmd_deadline_set, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "list",
        .operands = "[COURSE]",
        .summary = "List the deadlines",
        .example = "deadline list cs101",
        .run = cmd_deadline_list, .kind = SPARK_READS, .who = ALL_ROLES,
        .columns = COLUMNS(
            {"course", "COURSE", SPARK_TEXT}, {"name", "NAME", SPARK_TEXT}, {"at", "AT", SPARK_TEXT},
            {"state", "STATE", SPARK_TEXT}, {"extended", "EXTENDED", SPARK_TEXT},
            {"mark_until", "MARK-UNTIL", SPARK_TEXT}),
    }, {
        .verb = "show",
        .operands = "COURSE NAME [LOGIN]",
        .summary = "Show what was collected from whom, and who changed theirs later",
        .example = "deadline show cs101 hw1",
        .run = cmd_deadline_show, .kind = SPARK_READS, .who = OPERATORS,
        .columns = COLUMNS(
            {"login", "LOGIN", SPARK_TEXT}, {"due", "DUE", SPARK_TEXT}, {"state", "STATE", SPARK_TEXT},
            {"files", "FILES", SPARK_NUMBER}, {"bytes", "SIZE", SPARK_SIZE},
            {"changed_later", "CHANGED-LATER", SPARK_NUMBER}, {"uncertain", "UNCERTAIN", SPARK_NUMBER}),
    }, {
        .verb = "remove",
        .operands = "COURSE NAME [LOGIN]",
        .summary = "Take back a deadline, or one student's extension",
        .details = "What has been collected stays.",
        .example = "deadline remove cs101 hw1",
        .run = cmd_deadline_remove, .kind = SPARK_CHANGES, .who = ADMINS,
    })};
// clang-format on
