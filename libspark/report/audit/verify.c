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

void verdict_free(struct verdict *verdict)
{
    json_decref(verdict->findings);
}

spark_status add_finding(struct verdict *verdict, const char *check, const char *format, ...)
{
    struct error *error = &verdict->lab->error;
    AUTO_BUFFER(detail);
    va_list arguments;

    if (++verdict->finding_count > FINDINGS_SHOWN)
        return SPARK_OK;
    va_start(arguments, format);
    buffer_vprintf(&detail, format, arguments);
    va_end(arguments);
    TRY(buffer_check(&detail, error));
    if (!verdict->findings)
        verdict->findings = json_array();
    return json_push(
        verdict->findings,
        json_pack("{ss so}", "check", check, "detail", json_text(buffer_text(&detail))), error);
}

spark_status add_missing(struct verdict *verdict, const char *check, const char *noun,
                         int64_t first, int64_t last)
{
    if (first == last)
        return add_finding(verdict, check, "%s %" PRId64 " is missing", noun, first);
    return add_finding(verdict, check, "every %s from %" PRId64 " to %" PRId64 " is missing", noun,
                       first, last);
}

/* Each row of the query is a finding. */
static spark_status add_findings(struct verdict *verdict, const char *check, const char *query)
{
    AUTO(rows, rows);

    TRY(db_query(verdict->lab, &rows, query));
    while (rows_next(&rows))
        if (!streq(rows_text(&rows, 0), "ok"))
            TRY(add_finding(verdict, check, "%s", rows_text(&rows, 0)));
    return rows.status;
}

static spark_status verify_journal(struct verdict *verdict)
{
    spark_lab *lab = verdict->lab;
    struct chain_head at = {0};
    struct chain_head head;
    AUTO(rows, rows);

    TRY(chain_read_head(lab, JOURNAL_HEAD, &head));
    TRY(db_query(lab, &rows, "SELECT seq, hash FROM journal ORDER BY seq"));
    for (; rows_next(&rows); verdict->entries++) {
        int64_t seq = rows_integer(&rows, 0);
        char hash[DIGEST_TEXT_SIZE];
        TRY(journal_hash(lab, seq, at.hash, hash));
        if (seq > at.number + 1)
            TRY(add_missing(verdict, "journal", "entry", at.number + 1, seq - 1));
        else if (!streq(hash, rows_text(&rows, 1)))
            TRY(add_finding(verdict, "journal", "entry %" PRId64 " was changed, moved or put in",
                            seq));
        at.number = seq;
        chain_copy_hash(at.hash, rows_text(&rows, 1));
    }
    TRY(rows.status);
    if (at.number < head.number)
        return add_missing(verdict, "journal", "entry", at.number + 1, head.number);
    if (at.number != head.number || !streq(at.hash, head.hash))
        return add_finding(verdict, "journal",
                           "the last entry is not the one that was last written");
    return SPARK_OK;
}

static spark_status verify_facts(struct verdict *verdict)
{
    spark_lab *lab = verdict->lab;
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
    TRY(db_integer(lab, &verdict->facts, buffer_text(&count)));
    return add_findings(verdict, "facts", buffer_text(&differences));
}

spark_status verify_records(struct verdict *verdict)
{
    TRY(verify_journal(verdict));
    return verify_facts(verdict);
}

/* A changed view or index could hide rows, and an added trigger could make some. */
spark_status verify_schema(struct verdict *verdict, bool has_events)
{
    AUTO_STRINGS(names);

    TRY(schema_differences(verdict->lab, has_events, &names));
    EACH (name, &names)
        TRY(add_finding(verdict, "schema", "%s is not defined as sparklab defines it", *name));
    return SPARK_OK;
}

static spark_status check_head(struct verdict *verdict, const char *noun,
                               const struct chain_head *kept, const char *query)
{
    AUTO_BUFFER(hash);

    TRY(db_text(verdict->lab, &hash, query, kept->number));
    if (!kept->number || streq(buffer_text(&hash), kept->hash))
        return SPARK_OK;
    if (streq(buffer_text(&hash), "pruned")) {
        lab_warn(verdict->lab,
                 "the anchor's event %" PRId64 " has been pruned, so only its journal entry was"
                 " compared; `sparklab audit log --action audit.prune` shows who pruned it",
                 kept->number);
        return SPARK_OK;
    }
    return add_finding(verdict, "anchor", "%s %" PRId64 " %s", noun, kept->number,
                       hash.length ? "is not the anchor's: the chain was rebuilt"
                                   : "of the anchor is gone: the chain was cut off");
}

/*
 * Anyone with root can change the retention, and append the entry for a pruning. So each is held to
 * the retention that the last anchor before it covers; later anchors vouch for nothing.
 */
static spark_status check_pruning(struct verdict *verdict, const anchors *kept, int64_t seq)
{
    const struct anchor *last = NULL;
    int64_t goes_too_far = 0;

    EACH (anchor, kept)
        if (anchor->journal.number < seq &&
            (!last || anchor->journal.number > last->journal.number))
            last = anchor;
    if (last)
        TRY(db_integer(
            verdict->lab, &goes_too_far,
            "SELECT days <= 0 OR " PRUNED_UNTIL " / 86400 > min(time, now()) / 86400000 - days"
            " FROM journal j, (SELECT ifnull((" RETENTION_AT "), 0) AS days) WHERE seq = ?2",
            last->journal.number, seq));
    if (!goes_too_far)
        return SPARK_OK;
    return add_finding(verdict, "anchor",
                       "entry %" PRId64 " pruned events that the retention at the anchor before it"
                       " would have kept; if that was meant, give --accept %" PRId64,
                       seq, seq);
}

static spark_status check_later_prunings(struct verdict *verdict, const anchors *kept,
                                         const integers *accepted)
{
    AUTO_INTEGERS(entries);

    TRY(db_integers(verdict->lab, &entries, "SELECT DISTINCT seq FROM pruned"));
    EACH (seq, &entries)
        if (!integers_contain(accepted, *seq))
            TRY(check_pruning(verdict, kept, *seq));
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

static spark_status check_anchor(struct verdict *verdict, const struct anchor *anchor,
                                 bool has_events)
{
    AUTO_BUFFER(lab_id);

    TRY(db_text(verdict->lab, &lab_id, "SELECT lab_id FROM lab"));
    if (!streq(buffer_text(&lab_id), anchor->lab_id))
        return add_finding(verdict, "anchor",
                           "the anchor is of lab %s, and these records are of %s", anchor->lab_id,
                           buffer_text(&lab_id));
    TRY(check_head(verdict, "entry", &anchor->journal, "SELECT hash FROM journal WHERE seq = ?"));
    if (!has_events)
        return SPARK_OK;
    return check_head(verdict, "event", &anchor->events,
                      "SELECT coalesce((SELECT " EVENT_HASH " FROM events WHERE id = ?1),"
                      " (SELECT iif(last = ?1, hash_after, 'pruned') FROM pruned"
                      " WHERE ?1 BETWEEN first AND last))");
}

static spark_status run_checks(struct verdict *verdict, const anchors *kept,
                               const integers *accepted, bool has_events, bool is_quick)
{
    TRY(has_events ? trail_snapshot(verdict->lab) : snapshot_begin(verdict->lab));
    TRY(verify_schema(verdict, has_events));
    TRY(verify_records(verdict));
    if (has_events)
        TRY(verify_events(verdict));
    EACH (anchor, kept)
        TRY(check_anchor(verdict, anchor, has_events));
    if (has_events) {
        TRY(check_later_prunings(verdict, kept, accepted));
        TRY(name_later_prunings(verdict->lab, kept));
    }
    TRY(add_findings(verdict, "file", "PRAGMA main.integrity_check"));
    if (has_events && !is_quick)
        TRY(add_findings(verdict, "file", "PRAGMA trail.integrity_check"));
    return SPARK_OK;
}

static spark_status give_verdict(struct verdict *verdict, size_t anchor_count, char **json)
{
    json_auto_t *answer =
        json_pack("{sb sI sI sI sI sI so}", "ok", !verdict->finding_count, "entries",
                  (json_int_t)verdict->entries, "facts", (json_int_t)verdict->facts, "events",
                  (json_int_t)verdict->events, "pruned", (json_int_t)verdict->pruned, "anchors",
                  (json_int_t)anchor_count, "findings",
                  verdict->findings ? TAKE(verdict->findings) : json_array());

    TRY(json_give(answer, json, &verdict->lab->error));
    if (!verdict->finding_count)
        return SPARK_OK;
    return lab_fail(verdict->lab, SPARK_MISMATCH,
                    "the record is not whole (findings: %" PRId64 "); keep a copy of %s as it is,"
                    " and compare it with a backup",
                    verdict->finding_count, lab_setting(verdict->lab, "lab.state_dir"));
}

spark_status cmd_audit_verify(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    CLEANUP(anchors_free) anchors kept = {0};
    AUTO_VERDICT(verdict, lab);
    AUTO_INTEGERS(accepted);

    TRY(read_accepted(lab, options, &accepted));
    if (option_text(options, "anchor"))
        TRY(anchors_read(option_text(options, "anchor"), &kept, &lab->error));

    /* Events that are gone or damaged are a finding, and the journal can still be checked. */
    spark_status status = events_attach(lab, false);
    bool has_events = status == SPARK_OK;
    if (status == SPARK_FAILED)
        TRY(add_finding(&verdict, "events", "%s", lab->error.message));
    else
        TRY(status);
    status = run_checks(&verdict, &kept, &accepted, has_events, option_flag(options, "quick"));
    if (status == SPARK_FAILED)
        status = add_finding(&verdict, "file", "the check could not go on: %s", lab->error.message);
    TRY(has_events ? events_detach(lab, status) : snapshot_end(lab, status));
    return give_verdict(&verdict, kept.count, &request->answer);
}
