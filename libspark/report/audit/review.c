/* The page for an access review. */
#include <inttypes.h>

#include "base/date.h"
#include "report/audit/audit.h"
#include "report/page.h"
#include "store/access_review.sql.h"
#include "store/audit.sql.h"
#include "store/open.h"

enum {
    DEFAULT_DAYS = 90,
    MOST_BARS = 120,
    MOST_CHANGES = 200,
};

struct review {
    spark_lab *lab;
    struct audit_filter filter;
    struct verification check;
    struct review_export_rows exports;
    json_t *leavers, *roots, *gaps;
    struct page page;
};

static void review_free(struct review *review)
{
    audit_filter_free(&review->filter);
    json_decref(review->check.findings);
    review_export_rows_free(&review->exports);
    json_decref(review->leavers);
    json_decref(review->roots);
    json_decref(review->gaps);
    page_free(&review->page);
}

static enum tone tone_of(const json_t *row, const char *field)
{
    const char *text = json_field(row, field);

    if (streq(field, "afterwards"))
        return json_integer_value(json_object_get(row, field)) ? TONE_BAD : TONE_GOOD;
    return (streq(field, "status") && streq(text, "not enforced")) ||
                   (streq(field, "delay") && streq(text, "not yet"))
               ? TONE_BAD
               : TONE_PLAIN;
}

static spark_status write_summary(struct review *review)
{
    const struct audit_filter *filter = &review->filter;
    struct page *page = &review->page;

    TRY(verify_chains(&review->check));
    TRY(db_review_exports(review->lab, filter->until - 1, &review->exports));
    TRY(db_review_leavers(review->lab, filter->since, filter->until, &review->leavers));
    TRY(db_review_roots(review->lab, filter->since, filter->until, &review->roots));
    TRY(gaps_find(review->lab, filter));
    TRY(db_review_gaps(review->lab, &review->gaps));
    page_figure(page, "Audit trail", review->check.finding_count ? TONE_BAD : TONE_GOOD, "%s",
                review->check.finding_count ? "not intact" : "intact");
    page_figure(page, "Exports", TONE_PLAIN, "%zu", review->exports.count);
    page_figure(page, "Leavers", TONE_PLAIN, "%zu", json_array_size(review->leavers));
    page_figure(page, "Root access", TONE_PLAIN, "%zu", json_array_size(review->roots));
    page_figure(page, "Gaps in the logs", json_array_size(review->gaps) ? TONE_WARNING : TONE_GOOD,
                "%zu", json_array_size(review->gaps));
    return SPARK_OK;
}

static spark_status write_people(struct review *review)
{
    int64_t until = review->filter.until;
    struct page *page = &review->page;

    page_section(page, "Who has access",
                 "What the records allowed at the end of the period; it does not say that anyone "
                 "used it. Each active user also has their own home.");
    EACH (export, &review->exports) {
        json_auto_t *people = json_array();
        TRY(who_could(review->lab, (struct folder_period){export->id, 0, until - 1, until},
                      people));
        page_subheading(page, export->name);
        page_paragraph(page, "%s, %s, %saudited", export->kind,
                       export->path ? export->path : "no server yet",
                       export->audited ? "" : "not ");
        page_table(page, people, "Nobody has access.",
                   FIELDS({"login", "Login"}, {"name", "Name"}, {"mode", "Mode"},
                          {"since", "Since"}, {"via", "Through"}, {"status", "Status"}));
    }
    page_section(page, "Leavers",
                 "Cut off is when the last server confirmed the change. Events afterwards are "
                 "logins, sudo and file access that succeeded after they left.");
    page_table(page, review->leavers, "Nobody left in this period.",
               FIELDS({"login", "Login"}, {"name", "Name"}, {"state", "Became"}, {"left", "Left"},
                      {"cause", "By"}, {"cut", "Cut off"}, {"delay", "Delay"},
                      {"afterwards", "Events afterwards"}));
    page_section(page, "Root access",
                 "Root on a server can read every file on it. Root on a node can act as any of "
                 "that node's users, and can falsify its logs.");
    page_table(page, review->roots, "Nobody but root itself.",
               FIELDS({"login", "Login"}, {"hosts", "Hosts"}, {"how", "How"}, {"since", "Since"},
                      {"until", "Until"}, {"cause", "By"}));
    return SPARK_OK;
}

static spark_status write_activity(struct review *review)
{
    const struct audit_filter *filter = &review->filter;
    struct page *page = &review->page;
    json_auto_t *activity = NULL;
    int64_t start;

    /* The charts leave out the time before there was a lab. */
    TRY(db_review_first_time(review->lab, filter->since, &start));

    int64_t days = 1 + llabs((filter->until - 1) / MS_PER_DAY - start / MS_PER_DAY) / MOST_BARS;
    TRY(db_review_activity(review->lab, filter->since, filter->until, start - start % MS_PER_DAY,
                           days * MS_PER_DAY, LOGIN_ACTIONS "|mount-refused|" FILE_ACTIONS,
                           &activity));
    page_section(page, "Activity", NULL);
    page_paragraph(page, "What the hosts logged. Each bar is %" PRId64 " %s, in UTC.", days,
                   days == 1 ? "day" : "days");
    page_chart(page, activity, BARS_STACKED, "Logins, sudo and refusals", "day",
               FIELDS({"logins", "logins"}, {"sudo", "sudo"}, {"refusals", "refusals"}));
    page_chart(page, activity, BARS_STACKED, "File access on audited exports", "day",
               FIELDS({"reads", "opens, reads and listings"}, {"writes", "changes"}));
    page_section(page, "Gaps in the logs",
                 "In these periods, the absence of an event proves nothing.");
    page_table(page, review->gaps, "There are none.",
               FIELDS({"since", "From"}, {"until", "To"}, {"length", "Length"}, {"host", "Host"},
                      {"source", "Source"}, {"export", "Export"}, {"detail", "Why"}));
    return SPARK_OK;
}

static spark_status write_journal(struct review *review)
{
    const struct verification *check = &review->check;
    struct page *page = &review->page;
    json_auto_t *changes = NULL;
    json_auto_t *anchor = NULL;

    TRY(db_review_changes(review->lab, review->filter.since, review->filter.until, MOST_CHANGES,
                          &changes));
    TRY(db_anchor(review->lab, &anchor));
    page_section(page, "Changes to access", NULL);
    page_paragraph(page, "Grants, assignments, holds and settings: the last %d at most.",
                   MOST_CHANGES);
    page_table(page, changes, "There were none in this period.",
               FIELDS({"seq", "Entry"}, {"time", "Time"}, {"actor", "By"}, {"action", "Action"},
                      {"subject", "Subject"}, {"detail", "Detail"}, {"reason", "Reason"}));
    page_section(page, "Audit trail", NULL);
    page_paragraph(page,
                   "Checked: %" PRId64 " journal entries, %" PRId64 " rows that decide access and "
                   "%" PRId64 " events. Root could rewrite all of them unseen, unless their "
                   "checksums are kept elsewhere. Keep this page, and give it to "
                   "`sparklab audit verify --anchor` later:",
                   check->entries, check->facts, check->events);
    page_paragraph(page, "%s ", json_field(json_array_get(anchor, 0), "anchor"));
    page_table(page, check->findings, "Nothing was found changed, removed or reordered.",
               FIELDS({"check", "Check"}, {"detail", "Finding"}));
    return SPARK_OK;
}

spark_status cmd_audit_report(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    CLEANUP(review_free)
    struct review review = {lab, .check = {lab, true, .findings = json_array()},
                            .page.tone_of = tone_of};
    struct audit_filter *filter = &review.filter;
    const char *path = option_text(options, "html");
    char since[DATE_TEXT_SIZE];
    char until[DATE_TEXT_SIZE];

    if (is_blank(path))
        return lab_fail(lab, BAD_USAGE, "name the page to write with --html FILE");
    TRY(events_attach(lab, false));
    TRY(events_snapshot(lab));
    TRY(filter_read(lab, options, filter));
    if (filter->until > lab->now)
        filter->until = lab->now + 1;
    if (!option_text(options, "since"))
        filter->since = filter->until - DEFAULT_DAYS * MS_PER_DAY;
    if (filter->since > filter->until)
        return lab_fail(lab, BAD_VALUE, "--since %s is in the future",
                        option_text(options, "since"));
    TRY(write_summary(&review));
    TRY(write_people(&review));
    TRY(write_activity(&review));
    TRY(write_journal(&review));
    TRY(page_save(lab, &review.page, path, "Access review", "%s to %s",
                  date_format(filter->since, since), date_format(filter->until, until)));

    json_auto_t *answer =
        json_pack("{so ss ss sI sI sI}", "file", json_text(path), "since", since, "until", until,
                  "leavers", (json_int_t)json_array_size(review.leavers), "gaps",
                  (json_int_t)json_array_size(review.gaps), "findings",
                  (json_int_t)review.check.finding_count);
    TRY(json_give(answer, &request->answer, &lab->error));
    if (!review.check.finding_count)
        return SPARK_OK;
    return lab_fail(
        lab, CHECK_FAILED,
        "the page is written, but the audit trail is not intact; see `sparklab audit verify`");
}
