/* The page for an access review. */
#include <inttypes.h>

#include "base/date.h"
#include "report/audit/review.h"
#include "store/audit.sql.h"
#include "store/open.h"

enum {
    DEFAULT_DAYS = 90,
    MOST_BARS = 120,
};

static void review_free(struct review *review)
{
    audit_filter_free(&review->filter);
    json_decref(review->check.findings);
    review_export_rows_free(&review->exports);
    json_decref(review->access);
    json_decref(review->changes);
    json_decref(review->decisions);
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
    if (streq(field, "finding"))
        return json_is_true(json_object_get(row, "is_urgent")) ? TONE_BAD : TONE_WARNING;
    return (streq(field, "until") && streq(text, STILL_IN_FORCE)) ||
                   (streq(field, "delay") && streq(text, "not yet"))
               ? TONE_BAD
               : TONE_PLAIN;
}

/* Of the exports that have had the name, the one that had it last in the period. */
static spark_status choose_export(struct review *review)
{
    AUTO(named_export_rows, exports);
    int64_t last = -1;

    TRY(db_exports_once_named(review->lab, buffer_text(&review->filter.export),
                              review->filter.until, &exports));
    EACH (export, &exports) {
        if (export->until <= last)
            continue;
        last = export->until;
        review->export_id = export->id;
    }
    return SPARK_OK;
}

static spark_status read_records(struct review *review)
{
    const struct audit_filter *filter = &review->filter;
    spark_lab *lab = review->lab;

    TRY(verify_chains(&review->check));
    TRY(choose_export(review));
    TRY(db_review_exports(lab, filter->until - 1, review->export_id, &review->exports));
    TRY(db_review_leavers(lab, filter->since, filter->until, review->export_id, &review->leavers));
    TRY(db_review_roots(lab, filter->since, filter->until, &review->roots));
    TRY(gaps_find(lab, filter));
    TRY(db_review_gaps(lab, &review->gaps));
    TRY(review_read_access(review));
    TRY(review_read_changes(review));
    return review_find_decisions(review);
}

static void write_summary(struct review *review)
{
    struct page *page = &review->page;
    size_t decisions = json_array_size(review->decisions);

    page_figure(page, "To decide", decisions ? TONE_WARNING : TONE_GOOD, "%zu", decisions);
    page_figure(page, "Shared folders", TONE_PLAIN, "%zu", review->exports.count);
    page_figure(page, "Leavers", TONE_PLAIN, "%zu", json_array_size(review->leavers));
    page_figure(page, "Privileged access", TONE_PLAIN, "%zu", json_array_size(review->roots));
    page_figure(page, "Gaps in the logs", json_array_size(review->gaps) ? TONE_WARNING : TONE_GOOD,
                "%zu", json_array_size(review->gaps));
    page_figure(page, "Audit trail", review->check.finding_count ? TONE_BAD : TONE_GOOD, "%s",
                review->check.finding_count ? "not intact" : "intact");
}

static void write_chart(struct page *page, const json_t *activity, const char *title,
                        const struct page_field *series)
{
    json_int_t events = 0;

    EACH_JSON (bar, activity)
        for (const struct page_field *kind = series; kind->key; kind++)
            events += json_integer_value(json_object_get(bar, kind->key));
    if (events)
        page_chart(page, activity, BARS_STACKED, title, "day", series);
    else
        page_paragraph(page, "%s: none on record.", title);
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
                           review->export_id, &activity));
    page_section(page, "Activity", NULL);
    page_paragraph(page, "What the machines logged. Each bar is %" PRId64 " %s, in UTC.", days,
                   days == 1 ? "day" : "days");
    if (!review->export_id)
        write_chart(page, activity, "Logins, sudo and refusals",
                    FIELDS({"logins", "logins"}, {"sudo", "sudo"}, {"refusals", "refusals"}));
    write_chart(page, activity, "File access in folders where it is logged",
                FIELDS({"reads", "opens, reads and listings"}, {"writes", "changes"}));
    return SPARK_OK;
}

static spark_status write_gaps(struct review *review)
{
    json_auto_t *rows = NULL;

    /* Hosts are asked side by side, so their gaps differ by moments. */
    TRY(review_fold(review->gaps, KEYS("minutes", "source", "export", "detail"), "host", &rows,
                    &review->lab->error));
    page_section(&review->page, "Gaps in the logs",
                 "During a gap, the absence of an event proves nothing.");
    page_table(&review->page, rows, "There are none.",
               FIELDS({"since", "From"}, {"until", "To"}, {"length", "Length"},
                      {"host", "Machines"}, {"log", "Log of"}, {"export", "Folder"},
                      {"detail", "Why"}));
    return SPARK_OK;
}

static spark_status write_journal(struct review *review)
{
    const struct verification *check = &review->check;
    struct page *page = &review->page;
    json_auto_t *anchor = NULL;

    TRY(db_anchor(review->lab, &anchor));
    page_section(page, "Audit trail", NULL);
    page_paragraph(page,
                   "Checked: %" PRId64 " journal entries, %" PRId64 " rows that decide access and "
                   "%" PRId64 " events. Root could rewrite all of them unseen, unless their "
                   "checksums are kept elsewhere. Keep this page, and later give this line to "
                   "\"sparklab audit verify --anchor\":",
                   check->entries, check->facts, check->events);
    page_paragraph(page, "%s ", json_field(json_array_get(anchor, 0), "anchor"));
    page_table(page, check->findings, "Nothing was found changed, removed or reordered.",
               FIELDS({"check", "Check"}, {"detail", "Finding"}));
    return SPARK_OK;
}

static spark_status write_page(struct review *review, const char *path)
{
    const struct audit_filter *filter = &review->filter;
    const char *zone = lab_setting(review->lab, "lab.timezone");
    char since[DATE_TEXT_SIZE];
    char until[DATE_TEXT_SIZE];
    AUTO_BUFFER(title);
    AUTO_BUFFER(period);

    /* The page is read elsewhere, so its zone must have a name. */
    review->page.timezone = zone = is_blank(zone) ? "UTC" : zone;
    buffer_printf(&title, "Access review%s%s", review->export_id ? " of " : "",
                  buffer_text(&filter->export));
    dates_localise(date_format(filter->since, since), zone, &period);
    buffer_add(&period, " to ");
    dates_localise(date_format(filter->until, until), zone, &period);
    TRY(buffer_check(&title, &review->lab->error));
    TRY(buffer_check(&period, &review->lab->error));
    write_summary(review);
    TRY(review_write_lead(review));
    TRY(review_write_access(review));
    TRY(write_activity(review));
    TRY(write_gaps(review));
    TRY(write_journal(review));
    return page_save(review->lab, &review->page, path, buffer_text(&title), "%s. Times are in %s.",
                     buffer_text(&period), zone);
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
    TRY(read_records(&review));
    TRY(write_page(&review, path));

    json_auto_t *answer =
        json_pack("{so ss ss sI sI sI sI}", "file", json_text(path), "since",
                  date_format(filter->since, since), "until", date_format(filter->until, until),
                  "leavers", (json_int_t)json_array_size(review.leavers), "gaps",
                  (json_int_t)json_array_size(review.gaps), "findings",
                  (json_int_t)review.check.finding_count, "decisions",
                  (json_int_t)json_array_size(review.decisions));
    TRY(json_give(answer, &request->answer, &lab->error));
    if (!review.check.finding_count)
        return SPARK_OK;
    return lab_fail(
        lab, CHECK_FAILED,
        "the page is written, but the audit trail is not intact; see `sparklab audit verify`");
}
