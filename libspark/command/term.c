#include "command/term.h"

#include <inttypes.h>

#include "command/command.h"
#include "store/exports.h"
#include "store/late_groups.h"
#include "store/quotas.h"

spark_status find_term(spark_lab *lab, const char *name, struct term_row *term)
{
    TRY(db_term(lab, name, term));
    if (!term->found)
        return lab_fail(lab, UNKNOWN_TERM,
                        "there is no term '%.100s'; `sparklab term list` shows them", name);
    return SPARK_OK;
}

static spark_status open_folder(spark_lab *lab, int64_t term_id, int64_t group_id)
{
    struct grant_fact grant = {.group_id = group_id, .ends_at = KEEP_END};
    AUTO(course_folder_row, folder);
    bool is_free = false;

    TRY(db_course_folder(lab, term_id, group_id, &folder));
    if (folder.export_id && !folder.is_own)
        TRY(late_group_free_name(lab, folder.export_id, &is_free));
    if (folder.export_id && !folder.is_own && !is_free)
        return lab_fail(
            lab, ALREADY_TAKEN,
            "the course's folder needs the name %s, which another export has; give the course another name",
            folder.name);
    grant.export_id = is_free ? 0 : folder.export_id;
    if (!grant.export_id)
        TRY(export_create(lab, folder.name, "course", folder.server_id, folder.path, false,
                          &grant.export_id));
    TRY(db_course_set_folder(lab, group_id, grant.export_id));
    TRY(db_late_group_keep_folder(lab, grant.export_id, false));
    TRY(grant_open(lab, &grant));
    grant.writable = grant.staff_only = true;
    return grant_open(lab, &grant);
}

spark_status course_open(spark_lab *lab, const struct term_row *term, int64_t group_id)
{
    AUTO(course_row, course);

    if (term->closed_at)
        return lab_fail(lab, WRONG_STATE,
                        "the term %s is closed; `sparklab term onboard --reopen` opens it again",
                        term->name);
    TRY(db_course(lab, group_id, &course));
    if (course.found && course.term_id != term->id)
        return lab_fail(
            lab, IN_USE,
            "%s is still a course of %s; run `sparklab term close %s` first, or give the new course another name",
            course.name, course.term, course.term);
    TRY(db_course_open(lab, term->id, group_id));
    return open_folder(lab, term->id, group_id);
}

spark_status course_end(spark_lab *lab, int64_t group_id)
{
    const struct quota_setting no_quota = {"group", group_id, QUOTA_UNSET, QUOTA_UNSET, 0};
    const integers no_pools = {0};
    AUTO(course_row, course);

    TRY(db_course(lab, group_id, &course));
    if (!course.found)
        return SPARK_OK;
    TRY(memberships_close(lab, group_id, 0, NULL));
    TRY(db_assignments_follow_groups(lab));
    TRY(db_grants_close(lab, 0, group_id, 0));
    TRY(group_join_pools(lab, group_id, &no_pools, true));
    TRY(db_course_unlink(lab, group_id));
    TRY(db_course_end(lab, group_id));
    if (course.export_id)
        TRY(late_group_take_folder(lab, course.export_id));
    return quota_set(lab, &no_quota);
}

static spark_status cmd_term_close(spark_lab *lab, struct spark_request *request)
{
    AUTO(term_row, term);
    AUTO(course_rows, courses);
    int64_t leavers;

    TRY(find_term(lab, request->operands[0], &term));
    /* Taking access away is never refused for what it leaves behind. */
    request->effects.must_go_through = true;
    TRY(db_term_close(lab, term.id));
    TRY(db_courses(lab, term.id, &courses));
    EACH (course, &courses)
        TRY(course_end(lab, course->group_id));
    TRY(db_term_leavers(lab, term.id, &leavers));
    if (!leavers)
        return SPARK_OK;
    return strings_addf(
        &request->effects.notes, &lab->error,
        "%s: %" PRId64
        " %sleft in no group; their homes are kept, and `sparklab user list --due archive` names them once their grace is over",
        term.name, leavers, lab->asked.dry_run ? "would be " : "");
}

static spark_status cmd_term_list(spark_lab *lab, struct spark_request *request)
{
    return db_term_list(lab, setting_number(lab->settings, "archive.grace_days"), &request->answer);
}

static spark_status cmd_term_show(spark_lab *lab, struct spark_request *request)
{
    AUTO(term_row, term);
    int64_t hand_in_bytes;

    TRY(find_term(lab, request->operands[0], &term));
    TRY(hand_in_default(lab, &hand_in_bytes));
    return db_term_show(lab, term.id, setting_number(lab->settings, "archive.grace_days"),
                        hand_in_bytes, &request->answer);
}

// clang-format off
const struct spark_noun term_noun = {"term", "Terms and their courses", COMMANDS(
    {
        .verb = "onboard",
        .operands = "FILE",
        .summary = "Set up a term and its courses from one file",
        .details = "Run it again whenever a roster changes: it changes only the difference, and members added by hand stay. If a course would lose more members than sync.max_removals allows, nothing changes and the exit status is 4.",
        .example = "term onboard fall26.ini --dry-run",
        .options = OPTIONS({"max-removals", "N|PCT%", "how many may leave a course this time"},
                           {"reopen", NULL, "open a term that was closed"}),
        .run = cmd_term_onboard, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_SLOW,
    }, {
        .verb = "close",
        .operands = "NAME",
        .summary = "End a term's courses and release their Sparks",
        .details = "Homes and course folders are kept. People who are left in no group enter their grace period. Before the term's end, it asks first.",
        .example = "term close fall26",
        .run = cmd_term_close, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "list",
        .summary = "List the terms",
        .example = "term list",
        .run = cmd_term_list, .kind = SPARK_READS, .who = ALL_ROLES,
        .columns = COLUMNS(
            {"name", "NAME", SPARK_TEXT}, {"state", "STATE", SPARK_TEXT}, {"start", "START", SPARK_TEXT},
            {"end", "END", SPARK_TEXT}, {"students", "STUDENTS", SPARK_NUMBER}, {"courses", "COURSES", SPARK_TEXT}),
    }, {
        .verb = "show",
        .operands = "NAME",
        .summary = "Show one term and its courses",
        .example = "term show fall26",
        .run = cmd_term_show, .kind = SPARK_READS, .who = ALL_ROLES,
    })};
// clang-format on
