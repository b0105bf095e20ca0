#include "report/audit/verify.h"

#include "report/commands.h"
#include <inttypes.h>

#include "base/options.h"
#include "base/text.h"
#include "jobs/audit/trail.h"
#include "report/audit/anchor.h"
#include "store/change.h"
#include "store/journal.h"
#include "store/open.h"
#include "store/schema.h"

enum {
    FINDINGS_SHOWN = 100
};

void verification_free(struct verification *run)
{
    json_decref(run->findings);
}

spark_status add_finding(struct verification *run, const char *check, const char *format, ...)
{
    struct error *error = &run->lab->error;
    AUTO_BUFFER(detail);
    va_list arguments;

    if (++run->finding_count > FINDINGS_SHOWN)
        return SPARK_OK;
    va_start(arguments, format);
    buffer_vprintf(&detail, format, arguments);
    va_end(arguments);
    TRY(buffer_check(&detail, error));
    if (!run->findings)
        run->findings = json_array();
    return json_push(
        run->findings,
        json_pack("{ss so}", "check", check, "detail", json_text(buffer_text(&detail))), error);
}

spark_status add_missing(struct verification *run, const char *check, const char *noun,
                         int64_t first, int64_t last)
{
    if (first == last)
        return add_finding(run, check, "%s %" PRId64 " is missing", noun, first);
    return add_finding(run, check, "every %s from %" PRId64 " to %" PRId64 " is missing", noun,
                       first, last);
}

/* Each row of the query is a finding. */
static spark_status add_findings(struct verification *run, const char *check, const char *query)
{
    AUTO(rows, rows);

    TRY(db_query(run->lab, &rows, query));
    while (rows_next(&rows))
        if (!streq(rows_text(&rows, 0), "ok"))
            TRY(add_finding(run, check, "%s", rows_text(&rows, 0)));
    return rows.status;
}

static spark_status verify_journal(struct verification *run)
{
    spark_lab *lab = run->lab;
    struct chain_head at = {0};
    struct chain_head head;
    AUTO(rows, rows);

    TRY(chain_read_head(lab, JOURNAL_HEAD, &head));
    TRY(db_query(lab, &rows, "SELECT seq, hash FROM journal ORDER BY seq"));
    for (; rows_next(&rows); run->entries++) {
        int64_t seq = rows_integer(&rows, 0);
        char hash[DIGEST_TEXT_SIZE];
        TRY(journal_hash(lab, seq, at.hash, hash));
        if (seq > at.number + 1)
            TRY(add_missing(run, "journal", "entry", at.number + 1, seq - 1));
        else if (!streq(hash, rows_text(&rows, 1)))
            TRY(add_finding(run, "journal", "entry %" PRId64 " was changed, moved or put in", seq));
        at.number = seq;
        chain_copy_hash(at.hash, rows_text(&rows, 1));
    }
    TRY(rows.status);
    if (at.number < head.number)
        return add_missing(run, "journal", "entry", at.number + 1, head.number);
    if (at.number != head.number || !streq(at.hash, head.hash))
        return add_finding(run, "journal", "the last entry is not the one that was last written");
    return SPARK_OK;
}

static spark_status verify_facts(struct verification *run)
{
    spark_lab *lab = run->lab;
    AUTO_BUFFER(present);
    AUTO_BUFFER(count);
    AUTO_BUFFER(differences);

    TRY(journal_present_facts(lab, &present));
    buffer_printf(&count, "SELECT count(*) FROM (%s)", buffer_text(&present));
    buffer_printf(
        &differences,
        "SELECT source || iif(sum(delta) < 0, ' has had a row that the journal does not account for: ',"
        " ' lacks a row that the journal has: ') || image FROM (SELECT source, image, delta"
        " FROM journal_facts WHERE seq IN (SELECT seq FROM journal)"
        " UNION ALL SELECT source, image, -1 FROM (%s)) GROUP BY source, image HAVING sum(delta) != 0",
        buffer_text(&present));
    TRY(buffer_check(&count, &lab->error));
    TRY(buffer_check(&differences, &lab->error));
    TRY(db_integer(lab, &run->facts, buffer_text(&count)));
    return add_findings(run, "facts", buffer_text(&differences));
}

spark_status verify_records(struct verification *run)
{
    TRY(verify_journal(run));
    return verify_facts(run);
}

/* A changed view or index could hide rows, and an added trigger could make some. */
spark_status verify_schema(struct verification *run, bool has_events)
{
    AUTO_STRINGS(names);

    TRY(schema_differences(run->lab, has_events, &names));
    EACH (name, &names)
        TRY(add_finding(run, "schema", "%s is not defined as sparklab defines it", *name));
    return SPARK_OK;
}

static spark_status check_head(struct verification *run, const char *noun,
                               const struct chain_head *kept, const char *query)
{
    AUTO_BUFFER(hash);

    TRY(db_text(run->lab, &hash, query, kept->number));
    if (!kept->number || streq(buffer_text(&hash), kept->hash))
        return SPARK_OK;
    if (streq(buffer_text(&hash), "pruned")) {
        lab_warn(run->lab,
                 "the anchor's event %" PRId64 " has been pruned, so only its journal entry was"
                 " compared; `sparklab audit log --action audit.prune` shows who pruned it",
                 kept->number);
        return SPARK_OK;
    }
    return add_finding(run, "anchor", "%s %" PRId64 " %s", noun, kept->number,
                       hash.length ? "is not the anchor's: the chain was rebuilt"
                                   : "of the anchor is gone: the chain was cut off");
}

/*
 * Anyone with root can change the retention, and append the entry for a pruning. So each is held to
 * the retention that the last anchor before it covers; later anchors vouch for nothing.
 */
static spark_status check_pruning(struct verification *run, const anchors *kept, int64_t seq)
{
    const struct anchor *last = NULL;
    int64_t goes_too_far = 0;

    EACH (anchor, kept)
        if (anchor->journal.number < seq &&
            (!last || anchor->journal.number > last->journal.number))
            last = anchor;
    if (last)
        TRY(db_integer(
            run->lab, &goes_too_far,
            "SELECT days <= 0 OR " PRUNED_UNTIL " / 86400 > min(time, now()) / 86400000 - days"
            " FROM journal j, (SELECT ifnull((" RETENTION_AT "), 0) AS days) WHERE seq = ?2",
            last->journal.number, seq));
    if (!goes_too_far)
        return SPARK_OK;
    return add_finding(run, "anchor",
                       "entry %" PRId64 " pruned events that the retention at the anchor before it"
                       " would have kept; if that was meant, give --accept %" PRId64,
                       seq, seq);
}

static spark_status check_later_prunings(struct verification *run, const anchors *kept,
                                         const integers *accepted)
{
    AUTO_INTEGERS(entries);

    TRY(db_integers(run->lab, &entries, "SELECT DISTINCT seq FROM pruned"));
    EACH (seq, &entries)
        if (!integers_contain(accepted, *seq))
            TRY(check_pruning(run, kept, *seq));
    return SPARK_OK;
}

static spark_status read_accepted(spark_lab *lab, const spark_option *options, integers *accepted)
{
    AUTO_STRINGS(texts);
    int64_t seq;

    TRY(option_values(options, "accept", ", ", &texts, &lab->error));
    EACH (text, &texts) {
        TRY(parse_number("entry", *text, 1, INT64_MAX, &seq, &lab->error));
        TRY(integers_add(accepted, seq, &lab->error));
    }
    return SPARK_OK;
}

/* What is gone cannot show that it was old, so a person must vouch for each. */
static spark_status name_later_prunings(spark_lab *lab, const anchors *kept)
{
    AUTO_STRINGS(texts);

    EACH (anchor, kept)
        TRY(db_strings(
            lab, &texts,
            "SELECT format('entry %d (%s, by %s) pruned events that an anchor covers: %s', seq, time_text(time),"
            " actor, substr(detail, 1, instr(detail, ', digest') - 1)) FROM journal"
            " WHERE seq > ? AND seq IN (SELECT seq FROM pruned WHERE first <= ?)",
            anchor->journal.number, anchor->events.number));
    strings_sort_unique(&texts);
    EACH (text, &texts)
        lab_warn(lab, "%s; check that against the retention you expect", *text);
    return SPARK_OK;
}

static spark_status check_anchor(struct verification *run, const struct anchor *anchor,
                                 bool has_events)
{
    AUTO_BUFFER(lab_id);

    TRY(db_text(run->lab, &lab_id, "SELECT lab_id FROM lab"));
    if (!streq(buffer_text(&lab_id), anchor->lab_id))
        return add_finding(run, "anchor", "the anchor is of lab %s, and these records are of %s",
                           anchor->lab_id, buffer_text(&lab_id));
    TRY(check_head(run, "entry", &anchor->journal, "SELECT hash FROM journal WHERE seq = ?"));
    if (!has_events)
        return SPARK_OK;
    return check_head(run, "event", &anchor->events,
                      "SELECT coalesce((SELECT " EVENT_HASH " FROM events WHERE id = ?1),"
                      " (SELECT iif(last = ?1, hash_after, 'pruned') FROM pruned"
                      " WHERE ?1 BETWEEN first AND last))");
}

static spark_status run_checks(struct verification *run, const anchors *kept,
                               const integers *accepted, bool has_events, bool is_quick)
{
    TRY(has_events ? trail_snapshot(run->lab) : snapshot_begin(run->lab));
    TRY(verify_schema(run, has_events));
    TRY(verify_records(run));
    if (has_events)
        TRY(verify_events(run));
    EACH (anchor, kept)
        TRY(check_anchor(run, anchor, has_events));
    if (has_events) {
        TRY(check_later_prunings(run, kept, accepted));
        TRY(name_later_prunings(run->lab, kept));
    }
    TRY(add_findings(run, "file", "PRAGMA main.integrity_check"));
    if (has_events && !is_quick)
        TRY(add_findings(run, "file", "PRAGMA trail.integrity_check"));
    return SPARK_OK;
}

static spark_status give_findings(struct verification *run, size_t anchor_count, char **json)
{
    json_auto_t *answer = json_pack("{sb sI sI sI sI sI so}", "ok", !run->finding_count, "entries",
                                    (json_int_t)run->entries, "facts", (json_int_t)run->facts,
                                    "events", (json_int_t)run->events, "pruned",
                                    (json_int_t)run->pruned, "anchors", (json_int_t)anchor_count,
                                    "findings", run->findings ? TAKE(run->findings) : json_array());

    TRY(json_give(answer, json, &run->lab->error));
    if (!run->finding_count)
        return SPARK_OK;
    return lab_fail(run->lab, SPARK_MISMATCH,
                    "the record is not whole (findings: %" PRId64 "); keep a copy of %s as it is,"
                    " and compare it with a backup",
                    run->finding_count, lab_setting(run->lab, "lab.state_dir"));
}

spark_status cmd_audit_verify(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    CLEANUP(anchors_free) anchors kept = {0};
    CLEANUP(verification_free) struct verification run = {.lab = lab};
    AUTO_INTEGERS(accepted);

    TRY(read_accepted(lab, options, &accepted));
    if (option_text(options, "anchor"))
        TRY(anchors_read(option_text(options, "anchor"), &kept, &lab->error));

    /* Events that are gone or damaged are a finding, and the journal can still be checked. */
    spark_status status = events_attach(lab, false);
    bool has_events = status == SPARK_OK;
    if (status == SPARK_FAILED)
        TRY(add_finding(&run, "events", "%s", lab->error.message));
    else
        TRY(status);
    status = run_checks(&run, &kept, &accepted, has_events, option_flag(options, "quick"));
    if (status == SPARK_FAILED)
        status = add_finding(&run, "file", "the check could not go on: %s", lab->error.message);
    TRY(has_events ? events_detach(lab, status) : snapshot_end(lab, status));
    return give_findings(&run, kept.count, &request->answer);
}
