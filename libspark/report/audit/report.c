/* The page for an access review. */
#include <inttypes.h>

#include "base/date.h"
#include "base/options.h"
#include "jobs/audit/trail.h"
#include "report/audit/anchor.h"
#include "report/audit/gaps.h"
#include "report/audit/verify.h"
#include "report/audit/who.h"
#include "report/chart.h"
#include "report/commands.h"
#include "store/change.h"
#include "store/open.h"

enum {
    DEFAULT_DAYS = 90,
    MOST_BARS = 120,
    MOST_CHANGES = 200,
};

struct review {
    spark_lab *lab;
    struct filter filter;
    int64_t moment; /* the period's last */
    struct verification run;
    json_t *exports; /* each with its people */
    json_t *leavers, *roots, *activity, *gaps, *changes;
    int64_t bar_days;
    struct page page;
};

static void review_free(struct review *review)
{
    json_t *lists[] = {review->exports,  review->leavers, review->roots,
                       review->activity, review->gaps,    review->changes};

    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        json_decref(lists[i]);
    filter_free(&review->filter);
    verification_free(&review->run);
    page_free(&review->page);
}

static int64_t number_field(const json_t *row, const char *key)
{
    return json_integer_value(json_object_get(row, key));
}

static spark_status find_holders(struct review *review)
{
    spark_lab *lab = review->lab;
    size_t index;
    json_t *export;

    TRY(db_json(
        lab, &review->exports,
        "SELECT id, name, kind, ifnull(path, 'no server yet') AS path, p.audited AS \"audited?\""
        " FROM exports JOIN export_spans p ON export_id = id WHERE ifnull(removed_at, 1e18) > ?1"
        " AND valid_from <= ?1 AND ifnull(valid_to, 1e18) > ?1 ORDER BY name",
        review->moment));
    json_array_foreach (review->exports, index, export) {
        const struct question question = {.export_id = number_field(export, "id"),
                                          .since = review->moment,
                                          .until = review->moment + 1};
        TRY(json_put(export, "people", json_array(), &lab->error));
        TRY(who_could(lab, &question, json_object_get(export, "people")));
    }
    return SPARK_OK;
}

// clang-format off
#define DURATION(ms)                                                                               \
    "CASE WHEN " ms " < 120000 THEN format('%.1f s', " ms " / 1e3)"                                \
    " WHEN " ms " < 7200000 THEN format('%d min', " ms " / 60000)"                                 \
    " WHEN " ms " < 172800000 THEN format('%.1f h', " ms " / 36e5) ELSE format('%.1f days', " ms " / 864e5) END"

/* Someone has left when their time as an active user ran out, or was closed and no other followed. */
#define LEAVERS                                                                                    \
    "WITH ends AS (SELECT user_id, min(ifnull(valid_to, ends_at), ifnull(ends_at, valid_to)) AS left_at," \
    "  valid_to FROM user_states s WHERE state = 'active' AND NOT EXISTS (SELECT 1 FROM user_states" \
    "  WHERE user_id = s.user_id AND valid_from = s.valid_to AND state = 'active' AND valid_from < ifnull(s.ends_at, 1e18)))," \
    " waits AS (SELECT l.*, h.id AS server, (SELECT min(time) FROM enforcements WHERE server_id = h.id" \
    "  AND clock = (SELECT min(clock) FROM enforcements WHERE server_id = h.id AND clock >= left_at)) AS cut" \
    "  FROM ends l LEFT JOIN hosts h ON kind = 'server' AND enrolled_at < left_at AND ifnull(removed_at, 1e18) > left_at" \
    "  AND EXISTS (SELECT 1 FROM enforcements WHERE server_id = h.id AND clock < left_at)"          \
    "  WHERE left_at >= ?1 AND left_at < ?2),"                                                     \
    " leavers AS (SELECT user_id, left_at, valid_to, count(server) AS servers,"                    \
    "  iif(count(cut) = count(server), max(cut), NULL) AS cut FROM waits GROUP BY user_id, left_at)" \
    " SELECT login, name, left_at AS \"left@\", ifnull((SELECT state FROM user_states WHERE user_id = u.id" \
    "  AND valid_from = left_at), 'removed') AS state, ifnull((SELECT actor || iif(reason = '', '', ': ' || reason)" \
    "  FROM journal WHERE time = left_at), 'an end date') AS cause, cut AS \"cut@\","              \
    " CASE WHEN cut THEN " DURATION("(cut - left_at)") " WHEN servers THEN 'not yet' ELSE 'no server' END AS delay," \
    " (SELECT count(*) FROM blocks b CROSS JOIN events e INDEXED BY events_by_person ON e.id >> 15 = +b.id" \
    "  AND ifnull(e.uid, e.login) = +u.uid WHERE latest > left_at AND time > left_at AND time < ifnull((SELECT" \
    "  min(valid_from) FROM user_states WHERE user_id = u.id AND state = 'active' AND valid_from > left_at), 1e18)" \
    "  AND action NOT IN ('login-refused', 'sudo-refused', 'deny')) AS afterwards"                 \
    " FROM leavers JOIN users u ON u.id = user_id ORDER BY left_at, login"

#define ROOTS                                                                                      \
    "SELECT " USER_LOGIN " AS login, json_array(" NODE_NAME ") AS \"hosts*\", 'assigned with sudo' AS how," \
    " valid_from AS \"since@\", min(ifnull(valid_to, ends_at), ifnull(ends_at, valid_to)) AS \"until@\"," \
    " (SELECT actor || iif(reason = '', '', ': ' || reason) FROM journal WHERE time = valid_from) AS cause" \
    " FROM assignments WHERE sudo AND valid_from < ?2 AND ifnull(valid_to, 1e18) > ?1 AND ifnull(ends_at, 1e18) > ?1" \
    " UNION ALL SELECT login, json_group_array(name), CASE WHEN login = ssh_user THEN 'management account'" \
    "  WHEN accepted OR kind = 'server' THEN 'local administrator' ELSE 'local administrator, not accepted' END AS how," \
    " NULL, NULL, 'as the hosts last reported' FROM host_accounts JOIN hosts ON id = host_id"       \
    " WHERE removed_at IS NULL AND (privileged OR login = ssh_user) AND login != 'root' GROUP BY login, how"

/* ?3 is the start of the first bar, and ?4 the width of one. */
#define ACTIVITY                                                                                   \
    "WITH RECURSIVE bars (start) AS (SELECT ?3 UNION ALL SELECT start + ?4 FROM bars WHERE start + ?4 < ?2)," \
    " actions AS (SELECT value AS action FROM json_each('[\"' || replace(trim(?5), ' ', '\",\"') || '\"]'))," \
    " counts AS MATERIALIZED (SELECT start, action, (SELECT count(*) FROM blocks b CROSS JOIN events e"   \
    "  INDEXED BY events_by_action ON e.id >> 15 = +b.id AND e.action = a.action"                  \
    "  WHERE earliest < start + ?4 AND latest >= start AND time >= max(start, ?1) AND time < min(start + ?4, ?2)) AS n" \
    "  FROM bars, actions a)"                                                                      \
    " SELECT strftime('%m-%d', start / 1000, 'unixepoch') AS day,"                                 \
    " sum(n * (action = 'login')) AS logins, sum(n * (action = 'sudo')) AS sudo,"                  \
    " sum(n * (action GLOB '*-refused' OR action = 'deny')) AS refusals,"                          \
    " sum(n * (action IN ('open', 'read', 'list'))) AS reads,"                                     \
    " sum(n * (action IN ('write', 'create', 'delete', 'move-from', 'change'))) AS writes"         \
    " FROM counts GROUP BY start ORDER BY start"
// clang-format on

static spark_status gather(struct review *review)
{
    spark_lab *lab = review->lab;
    int64_t since = review->filter.since;
    int64_t until = review->filter.until;
    int64_t first_day;

    /* The chart leaves out the time before there was a lab. */
    TRY(db_integer(lab, &first_day,
                   "SELECT max(?, ifnull(min(time), 0)) / ? FROM (SELECT min(time) AS time"
                   " FROM journal UNION ALL SELECT min(earliest) FROM blocks)",
                   since, MS_PER_DAY));
    review->bar_days = 1 + llabs(review->moment / MS_PER_DAY - first_day) / MOST_BARS;
    TRY(verify_schema(&review->run, true));
    TRY(verify_records(&review->run));
    TRY(verify_events(&review->run));
    TRY(find_holders(review));
    TRY(db_json(lab, &review->leavers, LEAVERS, since, until));
    TRY(db_json(lab, &review->roots, ROOTS, since, until));
    TRY(db_json(lab, &review->activity, ACTIVITY, since, until, first_day * MS_PER_DAY,
                review->bar_days * MS_PER_DAY, LOGIN_ACTIONS "mount-refused" FILE_ACTIONS));
    TRY(gaps_find(lab, &review->filter));
    TRY(db_json(
        lab, &review->gaps,
        "SELECT time AS \"since@\", until AS \"until@\", " DURATION(
            "(until - time)") " AS length, host, source, export, detail FROM gaps ORDER BY time"));
    return db_json(
        lab, &review->changes,
        "SELECT seq, time AS \"time@\", actor, action, subject, detail, reason FROM journal"
        " WHERE time >= ? AND time < ? AND action IN ('export.grant', 'export.revoke',"
        " 'export.set', 'node.assign', 'node.release', 'node.accept-admin', 'user.hold',"
        " 'user.unhold', 'user.purge', 'config.set', 'audit.prune', 'audit.retention', 'audit.restart')"
        " ORDER BY seq DESC LIMIT ?",
        since, until, MOST_CHANGES);
}

static enum tone mode_tone(const json_t *row)
{
    return streq(json_field(row, "status"), "not enforced") ? TONE_BAD : TONE_PLAIN;
}

static enum tone delay_tone(const json_t *row)
{
    return streq(json_field(row, "delay"), "not yet") ? TONE_BAD : TONE_PLAIN;
}

static enum tone afterwards_tone(const json_t *row)
{
    return number_field(row, "afterwards") ? TONE_BAD : TONE_GOOD;
}

static void write_figures(struct review *review)
{
    const json_t *lists[] = {review->exports, review->leavers, review->roots, review->gaps};
    struct buffer counts[ARRAY_SIZE(lists)] = {{0}};
    bool is_whole = !review->run.finding_count;

    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        buffer_add_number(&counts[i], (int64_t)json_array_size(lists[i]));
    page_figures(&review->page, (const struct page_figure[]){
                                    {"The record", is_whole ? "whole" : "not whole",
                                     is_whole ? TONE_GOOD : TONE_BAD},
                                    {"Exports", buffer_text(&counts[0]), TONE_PLAIN},
                                    {"Leavers", buffer_text(&counts[1]), TONE_PLAIN},
                                    {"Root holders", buffer_text(&counts[2]), TONE_PLAIN},
                                    {"Gaps", buffer_text(&counts[3]),
                                     json_array_size(review->gaps) ? TONE_WARNING : TONE_GOOD},
                                    {0},
                                });
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        review->page.body.failed |= counts[i].failed;
        buffer_free(&counts[i]);
    }
}

static void write_holders(struct review *review)
{
    struct page *page = &review->page;
    size_t index;
    json_t *export;

    page_section(page, "Who has what");
    page_paragraph(page, "What the records allowed at the end of the period; it does not say that "
                         "anyone used it. Each active user also has their own home.");
    json_array_foreach (review->exports, index, export) {
        page_subheading(page, json_field(export, "name"));
        page_paragraph(page, "%s, %s, %s", json_field(export, "kind"), json_field(export, "path"),
                       json_is_true(json_object_get(export, "audited")) ? "audited"
                                                                        : "not audited");
        page_table(page,
                   PAGE_COLUMNS({"login", "Login", NULL}, {"name", "Name", NULL},
                                {"mode", "Mode", NULL}, {"since", "Since", NULL},
                                {"via", "Through", NULL}, {"status", "Status", mode_tone}),
                   json_object_get(export, "people"), "Nobody has access.");
    }
}

static void write_people(struct review *review)
{
    struct page *page = &review->page;

    page_section(page, "Leavers");
    page_paragraph(page, "Cut off is when the last server confirmed the change. Events afterwards "
                         "are logins, sudo and file access that succeeded after they left.");
    page_table(page,
               PAGE_COLUMNS({"login", "Login", NULL}, {"name", "Name", NULL},
                            {"state", "Became", NULL}, {"left", "Left", NULL},
                            {"cause", "By", NULL}, {"cut", "Cut off", NULL},
                            {"delay", "After", delay_tone},
                            {"afterwards", "Events afterwards", afterwards_tone}),
               review->leavers, "Nobody left in this period.");
    page_section(page, "Root holders");
    page_paragraph(page, "Root on a server can read every file on it. Root on a node can act as "
                         "anyone whom the node serves, and can falsify its logs.");
    page_table(page,
               PAGE_COLUMNS({"login", "Login", NULL}, {"hosts", "Hosts", NULL},
                            {"how", "How", NULL}, {"since", "Since", NULL},
                            {"until", "Until", NULL}, {"cause", "By", NULL}),
               review->roots, "Nobody but root itself.");
}

static void write_activity(struct review *review)
{
    struct page *page = &review->page;
    const struct chart logins = {
        .kind = CHART_STACKED_BARS,
        .title = "Logins, sudo and refusals",
        .label_field = "day",
        .series = CHART_SERIES({"logins", "logins"}, {"sudo", "sudo"}, {"refusals", "refusals"}),
    };
    const struct chart files = {
        .kind = CHART_STACKED_BARS,
        .title = "File access on audited exports",
        .label_field = "day",
        .series = CHART_SERIES({"reads", "opens, reads and listings"}, {"writes", "changes"}),
    };

    page_section(page, "Activity");
    page_paragraph(page, "What hosts witnessed. Each bar is %" PRId64 " %s, in UTC.",
                   review->bar_days, review->bar_days == 1 ? "day" : "days");
    page_chart(page, &logins, review->activity);
    page_chart(page, &files, review->activity);
    page_section(page, "Gaps");
    page_paragraph(page, "In these periods, the absence of an event proves nothing.");
    page_table(page,
               PAGE_COLUMNS({"since", "From", NULL}, {"until", "To", NULL},
                            {"length", "Length", NULL}, {"host", "Host", NULL},
                            {"source", "Source", NULL}, {"export", "Export", NULL},
                            {"detail", "Why", NULL}),
               review->gaps, "There are none.");
}

static spark_status write_record(struct review *review)
{
    const struct verification *run = &review->run;
    struct page *page = &review->page;
    AUTO_BUFFER(anchor);

    TRY(anchor_describe(review->lab, &anchor));
    page_section(page, "Decisions");
    page_paragraph(page,
                   "Grants, assignments, holds and settings from the journal: the last %d at most.",
                   MOST_CHANGES);
    page_table(page,
               PAGE_COLUMNS({"seq", "Entry", NULL}, {"time", "Time", NULL}, {"actor", "By", NULL},
                            {"action", "Action", NULL}, {"subject", "Subject", NULL},
                            {"detail", "Detail", NULL}, {"reason", "Reason", NULL}),
               review->changes, "There were none in this period.");
    page_section(page, "The record");
    page_paragraph(
        page,
        "Checked: %" PRId64 " journal entries, %" PRId64 " facts and %" PRId64
        " events. Only an anchor that was kept elsewhere shows a rebuilt chain; this page "
        "can serve as one for `sparklab audit verify --anchor`:",
        run->entries, run->facts, run->events);
    page_paragraph(page, "%s ", buffer_text(&anchor));
    page_table(page, PAGE_COLUMNS({"check", "Check", NULL}, {"detail", "Finding", NULL}),
               run->findings, "Nothing was found changed, removed or reordered.");
    return SPARK_OK;
}

static spark_status report(spark_lab *lab, const spark_option *options, char **json)
{
    CLEANUP(review_free) struct review review = {.lab = lab, .run.lab = lab};
    struct filter *filter = &review.filter;
    char since[DATE_TEXT_SIZE];
    char until[DATE_TEXT_SIZE];
    AUTO_BUFFER(period);

    TRY(trail_snapshot(lab));
    TRY(filter_read(lab, options, filter));
    if (filter->until > lab->now)
        filter->until = lab->now + 1;
    if (!option_text(options, "since"))
        filter->since = filter->until - DEFAULT_DAYS * MS_PER_DAY;
    if (filter->since > filter->until)
        return lab_fail(lab, SPARK_INVALID, "--since %s is in the future",
                        option_text(options, "since"));
    review.moment = filter->until - 1;
    TRY(gather(&review));
    write_figures(&review);
    write_holders(&review);
    write_people(&review);
    write_activity(&review);
    TRY(write_record(&review));
    buffer_printf(&period, "%s to %s", date_format(filter->since, since),
                  date_format(filter->until, until));
    TRY(buffer_check(&period, &lab->error));
    TRY(page_save(lab, &review.page, "Access review", buffer_text(&period),
                  option_text(options, "html")));
    TRY(db_give_object(
        lab, json,
        "SELECT ? AS file, ? AS since, ? AS until, ? AS leavers, ? AS gaps, ? AS findings",
        option_text(options, "html"), since, until, (int64_t)json_array_size(review.leavers),
        (int64_t)json_array_size(review.gaps), review.run.finding_count));
    if (review.run.finding_count)
        return lab_fail(
            lab, SPARK_MISMATCH,
            "the page is written, but the record is not whole; see `sparklab audit verify`");
    return SPARK_OK;
}

spark_status cmd_audit_report(spark_lab *lab, struct spark_request *request)
{
    if (is_blank(option_text(request->options, "html")))
        return lab_fail(lab, SPARK_INVALID, "name the page to write with --html FILE");
    TRY(events_attach(lab, false));
    return events_detach(lab, report(lab, request->options, &request->answer));
}
