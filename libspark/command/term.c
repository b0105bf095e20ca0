#include "command/term.h"

#include "command/command.h"
#include "store/exports.h"
#include "store/common.h"
#include "store/quotas.h"

spark_status find_term(spark_lab *lab, const char *name, int64_t *id)
{
    TRY(db_integer(lab, id, "SELECT id FROM terms WHERE name = ?", name));
    if (!*id)
        return lab_fail(lab, SPARK_INVALID,
                        "there is no term '%.100s'; `sparklab term list` shows them", name);
    return SPARK_OK;
}

/* Each term has folders of its own, so that a course which runs again finds no old work. */
static spark_status create_folder(spark_lab *lab, const struct course *course, const char *name,
                                  int64_t *export_id)
{
    AUTO_BUFFER(path);
    int64_t former_id;
    int64_t server_id;

    /* A course that comes back within its term has its folder again, wherever that is. */
    TRY(db_integer(
        lab, &former_id,
        "SELECT max(e.id) FROM courses c JOIN exports e ON e.id = c.export_id"
        " JOIN current_servers s ON s.id = e.server_id WHERE term_id = ? AND group_id = ?",
        course->term_id, course->group_id));
    TRY(db_integer(lab, &server_id,
                   "SELECT coalesce((SELECT server_id FROM exports WHERE id = ?), min(id))"
                   " FROM current_servers",
                   former_id));
    TRY(db_text(lab, &path,
                "SELECT coalesce((SELECT path FROM exports WHERE id = ?),"
                " format('%s/terms/%s/%s', root, t.name, ?)) FROM servers s, terms t"
                " WHERE s.id = ? AND t.id = ?",
                former_id, name, server_id, course->term_id));
    return export_create(lab, name, "course", server_id, buffer_text(&path), false, export_id);
}

static spark_status open_folder(spark_lab *lab, const struct course *course)
{
    struct grant_fact grant = {.group_id = course->group_id, .ends_at = KEEP_END};
    AUTO_BUFFER(name);

    TRY(db_text(lab, &name, "SELECT name FROM groups WHERE id = ?", course->group_id));
    TRY(db_integer(lab, &grant.export_id,
                   "SELECT id FROM exports WHERE name = ? AND removed_at IS NULL",
                   buffer_text(&name)));
    TRY(fail_if(
        lab, SPARK_INVALID,
        "SELECT format('the course''s folder needs the name %s, which another export has; give the course another name',"
        " name) FROM exports e WHERE id = ? AND NOT EXISTS"
        " (SELECT 1 FROM courses WHERE export_id = e.id AND term_id = ? AND group_id = ?)",
        grant.export_id, course->term_id, course->group_id));
    if (!grant.export_id)
        TRY(create_folder(lab, course, buffer_text(&name), &grant.export_id));
    TRY(db_run(lab, "UPDATE courses SET export_id = ? WHERE id = ?", grant.export_id, course->id));
    TRY(grant_open(lab, &grant));
    grant.writable = grant.staff_only = true;
    return grant_open(lab, &grant);
}

static spark_status follow_dates(spark_lab *lab, const struct course *course)
{
    TRY(db_run(
        lab,
        "UPDATE group_periods SET valid_to = now() WHERE group_id = ? AND " OPEN
        " AND (starts_at, ends_at) IS NOT (SELECT starts_at, ends_at FROM terms WHERE id = ?)",
        course->group_id, course->term_id));
    return db_run(lab,
                  "INSERT INTO group_periods (group_id, starts_at, ends_at, valid_from)"
                  " SELECT ?1, starts_at, ends_at, now() FROM terms WHERE id = ?2"
                  " AND NOT EXISTS (SELECT 1 FROM group_periods WHERE group_id = ?1 AND " OPEN ")",
                  course->group_id, course->term_id);
}

spark_status course_open(spark_lab *lab, int64_t term_id, int64_t group_id, struct course *course)
{
    *course = (struct course){.term_id = term_id, .group_id = group_id};
    TRY(fail_if(
        lab, SPARK_REFUSED,
        "SELECT format('the term %s is closed; `sparklab term onboard --reopen` opens it again', name)"
        " FROM terms WHERE id = ? AND closed_at",
        term_id));
    TRY(fail_if(
        lab, SPARK_REFUSED,
        "SELECT format('%s is still a course of %s; run `sparklab term close %s` first, or give the new course another name', " GROUP_NAME
        ", t.name, t.name) FROM courses JOIN terms t ON t.id = term_id WHERE group_id = ? AND t.id != ? AND " OPEN,
        group_id, term_id));
    TRY(db_record(lab, "term.add-course",
                  "INSERT INTO courses (term_id, group_id, valid_from) VALUES (?, ?, now())"
                  " ON CONFLICT DO NOTHING RETURNING " GROUP_NAME ", 'to ' || " TERM_NAME,
                  term_id, group_id));
    TRY(db_integer(lab, &course->id, "SELECT id FROM courses WHERE group_id = ? AND " OPEN,
                   group_id));
    TRY(follow_dates(lab, course));
    return open_folder(lab, course);
}

static spark_status end_access(spark_lab *lab, int64_t group_id)
{
    const struct quota no_quota = {"group", group_id, QUOTA_UNSET, QUOTA_UNSET, 0};
    const integers no_pools = {0};

    TRY(memberships_close(lab, group_id, 0, NULL));
    TRY(assignments_follow_groups(lab));
    TRY(grants_close(lab, 0, group_id, 0));
    TRY(group_join_pools(lab, group_id, &no_pools, true));
    TRY(quota_set(lab, &no_quota));
    TRY(db_run(lab, "UPDATE group_periods SET valid_to = now() WHERE group_id = ? AND " OPEN,
               group_id));
    /* Else the next sync would bring its members back. */
    return db_record(lab, "group.set",
                     "UPDATE groups SET ldap_dn = NULL WHERE id = ? AND ldap_dn IS NOT NULL"
                     " RETURNING name, 'no longer follows the directory'",
                     group_id);
}

spark_status course_end(spark_lab *lab, int64_t group_id)
{
    int64_t course_id;
    int64_t export_id;

    TRY(db_integer(lab, &course_id, "SELECT id FROM courses WHERE group_id = ? AND " OPEN,
                   group_id));
    if (!course_id)
        return SPARK_OK;
    TRY(end_access(lab, group_id));
    TRY(db_integer(lab, &export_id,
                   "SELECT e.id FROM courses c JOIN exports e ON e.id = c.export_id"
                   " WHERE c.id = ? AND e.removed_at IS NULL",
                   course_id));
    if (export_id)
        TRY(export_retire(lab, export_id));
    return db_record(lab, "term.end-course",
                     "UPDATE courses SET valid_to = now() WHERE id = ? RETURNING " GROUP_NAME
                     ", 'of ' || " TERM_NAME,
                     course_id);
}

/* Those who are in no other group, and so enter their grace period. */
static spark_status announce_leavers(spark_lab *lab, int64_t term_id)
{
    AUTO_BUFFER(text);

    TRY(db_text(
        lab, &text,
        "SELECT format('%s: %d left in no group; their homes are kept, and `sparklab user list --due archive`"
        " names them once their grace is over', (SELECT name FROM terms WHERE id = ?1), count(*)) FROM users u"
        " WHERE NOT by_hand AND NOT EXISTS (SELECT 1 FROM memberships WHERE user_id = u.id AND " OPEN
        ") AND EXISTS (SELECT 1 FROM memberships m JOIN courses c USING (group_id)"
        " WHERE m.user_id = u.id AND m.valid_to = now() AND c.term_id = ?1) HAVING count(*)",
        term_id));
    if (text.length)
        lab_note(lab, "%s", buffer_text(&text));
    return SPARK_OK;
}

static spark_status cmd_term_close(spark_lab *lab, struct spark_request *request)
{
    AUTO_INTEGERS(groups);
    int64_t id;

    TRY(find_term(lab, request->operands[0], &id));
    /* Taking access away is never refused for what it leaves behind. */
    lab->effects.must_go_through = true;
    TRY(db_record(lab, "term.close",
                  "UPDATE terms SET closed_at = now(), phase = 'closed' WHERE id = ?"
                  " AND closed_at IS NULL RETURNING name, ''",
                  id));
    TRY(db_integers(lab, &groups, "SELECT group_id FROM courses WHERE term_id = ? AND " OPEN, id));
    EACH (group, &groups)
        TRY(course_end(lab, *group));
    return announce_leavers(lab, id);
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
