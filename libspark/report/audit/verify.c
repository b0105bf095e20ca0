/* Checks the schema, both chains and the watched rows. */
#include <inttypes.h>

#include "report/audit/audit.h"
#include "store/audit.sql.h"
#include "store/events.sql.h"
#include "store/journal.h"
#include "store/journal.sql.h"
#include "store/open.h"
#include "store/schema.h"

#define ALTERED " was changed, moved or put in"

enum {
    FINDINGS_SHOWN = 100
};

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
    json_t *row = json_pack("{ss so}", "check", check, "detail", json_text(buffer_text(&detail)));
    return json_push(run->findings, row, error);
}

static spark_status add_missing(struct verification *run, const char *check, int64_t first,
                                int64_t last)
{
    const char *noun = streq(check, "journal") ? "entry" : "event";

    if (first == last)
        return add_finding(run, check, "%s %" PRId64 " is missing", noun, first);
    return add_finding(run, check, "every %s from %" PRId64 " to %" PRId64 " is missing", noun,
                       first, last);
}

/* A changed view or index could hide rows, and an added trigger could make some. */
spark_status verify_schema(struct verification *run)
{
    AUTO_STRINGS(names);

    TRY(schema_differences(run->lab, run->has_events, &names));
    EACH (name, &names)
        TRY(add_finding(run, "schema", "%s is not defined as sparklab defines it", *name));
    return SPARK_OK;
}

spark_status verify_file(struct verification *run, const char *name,
                         spark_status (*check)(spark_lab *, strings *))
{
    AUTO_STRINGS(faults);

    if (check(run->lab, &faults) != SPARK_OK)
        return add_finding(run, "file", "%s: %s", name, run->lab->error.message);
    EACH (fault, &faults)
        if (!streq(*fault, "ok"))
            TRY(add_finding(run, "file", "%s: %s", name, *fault));
    return SPARK_OK;
}

static spark_status verify_journal(struct verification *run)
{
    struct chain_head at = {0};
    AUTO(journal_end_row, end);
    AUTO(rows, entries);

    TRY(db_journal_end(run->lab, &end));
    TRY(db_entry_hashes(run->lab, &entries));
    for (struct entry_hash_row entry; entry_hash_row_next(&entries, &entry); run->entries++) {
        TRY(journal_hash(run->lab, entry.seq, at.hash, at.hash));
        if (entry.seq > at.number + 1)
            TRY(add_missing(run, "journal", at.number + 1, entry.seq - 1));
        else if (!streq(at.hash, entry.hash))
            TRY(add_finding(run, "journal", "entry %" PRId64 ALTERED, entry.seq));
        at.number = entry.seq;
        chain_copy_hash(at.hash, entry.hash);
    }
    TRY(entries.status);
    if (at.number < end.head)
        return add_missing(run, "journal", at.number + 1, end.head);
    if (at.number != end.head || !streq(at.hash, end.hash ? end.hash : ""))
        return add_finding(run, "journal", "the last entry is not the one that was last written");
    return SPARK_OK;
}

static spark_status verify_facts(struct verification *run)
{
    AUTO(rows, differences);

    TRY(journal_view_facts(run->lab));
    TRY(db_facts_count(run->lab, &run->facts));
    TRY(db_facts_differences(run->lab, &differences));
    for (struct fact_row fact; fact_row_next(&differences, &fact);)
        TRY(add_finding(run, "facts", "%s %s: %s", fact.source,
                        fact.is_missing ? "lacks a row that the journal has"
                                        : "has had a row that the journal does not account for",
                        fact.image));
    return differences.status;
}

static spark_status verify_prunings(struct verification *run)
{
    int64_t retention = setting_number(run->lab->settings, "audit.retention_days");
    AUTO(pruning_rows, prunings);

    TRY(db_prunings(run->lab, &prunings));
    EACH (pruning, &prunings) {
        char digest[DIGEST_TEXT_SIZE];
        bool is_journalled;
        AUTO(rows, runs);
        TRY(db_pruned_runs(run->lab, pruning->seq, &runs));
        TRY(pruned_digest(&runs, digest));
        TRY(db_pruning_is_journalled(run->lab, pruning->seq, digest, retention, &is_journalled));
        if (!is_journalled)
            TRY(add_finding(run, "events",
                            "events are marked as pruned by entry %" PRId64
                            ", which does not account for them",
                            pruning->seq));
    }
    return SPARK_OK;
}

/* Along the chain of events, across the runs that retention has removed. */
struct walk {
    struct chain_head at;
    bool is_after_hole; /* so the hash before the next event is unknown */
    struct block_row block;
    struct buffer link;
    struct digester digester;
};

static void walk_free(struct walk *walk)
{
    block_row_free(&walk->block);
    buffer_free(&walk->link);
    digester_free(&walk->digester);
}

/* Accounts for the next run of absent events, which ends at `last` or before. */
static spark_status cross_hole(struct verification *run, struct walk *walk, int64_t last)
{
    int64_t first = walk->at.number + 1;
    AUTO(run_row, pruned);

    TRY(db_pruned_run_within(run->lab, first, last, &pruned));
    if (!pruned.found || pruned.first > first) {
        walk->at.number = pruned.found ? pruned.first - 1 : last;
        walk->is_after_hole = true;
        return add_missing(run, "events", first, walk->at.number);
    }
    if (!walk->is_after_hole && !streq(walk->at.hash, pruned.hash_before))
        TRY(add_finding(run, "events",
                        "event %" PRId64 " is not the one that came before the pruned ones",
                        first - 1));
    run->pruned += pruned.last - first + 1;
    walk->at.number = pruned.last;
    walk->is_after_hole = false;
    chain_copy_hash(walk->at.hash, pruned.hash_after);
    return SPARK_OK;
}

static spark_status verify_event(struct verification *run, struct walk *walk,
                                 const struct rows *events, const struct event_row *event)
{
    /* Queries skip a block by its times, so wrong ones would hide its events. */
    if (!walk->block.found || event->id >> BLOCK_BITS != walk->block.id)
        TRY(db_block(run->lab, event->id >> BLOCK_BITS, &walk->block));
    if (event->time < walk->block.earliest || event->time > walk->block.latest)
        TRY(add_finding(run, "events",
                        "event %" PRId64 " lies outside the times of its block, so queries miss it",
                        event->id));
    while (walk->at.number + 1 < event->id)
        TRY(cross_hole(run, walk, event->id - 1));
    buffer_truncate(&walk->link, 0);
    chain_add_text(&walk->link, walk->at.hash);
    chain_add_columns(&walk->link, events, HASHED_COLUMNS);
    TRY(digest_next(&walk->digester, &walk->link, walk->at.hash, &run->lab->error));
    if (!walk->is_after_hole && !streq(walk->at.hash, event->hash))
        TRY(add_finding(run, "events", "event %" PRId64 ALTERED, event->id));
    walk->at.number = event->id > 0 ? event->id : 0;
    walk->is_after_hole = false;
    chain_copy_hash(walk->at.hash, event->id > 0 ? event->hash : "");
    return SPARK_OK;
}

static spark_status verify_events(struct verification *run)
{
    AUTO(walk, walk);
    AUTO(events_head_row, head);
    AUTO(rows, events);

    TRY(verify_prunings(run));
    TRY(db_events_head(run->lab, &head));
    TRY(db_events_all(run->lab, &events));
    for (struct event_row event; event_row_next(&events, &event); run->events++)
        TRY(verify_event(run, &walk, &events, &event));
    TRY(events.status);
    while (walk.at.number < head.id)
        TRY(cross_hole(run, &walk, head.id));
    if (!walk.is_after_hole && (walk.at.number != head.id || !streq(walk.at.hash, head.hash)))
        return add_finding(run, "events", "the last event is not the one that was last collected");
    return SPARK_OK;
}

spark_status verify_chains(struct verification *run)
{
    TRY(verify_schema(run));
    TRY(verify_journal(run));
    TRY(verify_facts(run));
    return run->has_events ? verify_events(run) : SPARK_OK;
}

static spark_status run_checks(struct verification *run, const struct anchors *kept, bool is_quick)
{
    TRY(run->has_events ? events_snapshot(run->lab) : read_transaction_begin(run->lab));
    TRY(verify_chains(run));
    TRY(verify_anchors(run, kept));
    TRY(verify_file(run, STATE_RECORDS, db_records_integrity));
    return run->has_events && !is_quick ? verify_file(run, STATE_EVENTS, db_events_integrity)
                                        : SPARK_OK;
}

spark_status cmd_audit_verify(spark_lab *lab, struct spark_request *request)
{
    json_auto_t *findings = json_array();
    struct verification run = {lab, .findings = findings};
    AUTO(anchors, kept);

    TRY(anchors_read(lab, request->options, &kept));

    /* Events that are gone or damaged are a finding, and the journal can still be checked. */
    spark_status status = events_attach(lab, false);
    run.has_events = status == SPARK_OK;
    TRY(status == SPARK_FAILED ? add_finding(&run, "events", "%s", lab->error.message) : status);
    status = run_checks(&run, &kept, option_flag(request->options, "quick"));
    TRY(status == SPARK_FAILED ? add_finding(&run, "file", CANNOT_GO_ON, lab->error.message)
                               : status);

    json_auto_t *answer = json_pack(
        "{sb sI sI sI sI sI sO}", "ok", !run.finding_count, "entries", (json_int_t)run.entries,
        "facts", (json_int_t)run.facts, "events", (json_int_t)run.events, "pruned",
        (json_int_t)run.pruned, "anchors", (json_int_t)kept.list.count, "findings", run.findings);
    TRY(json_give(answer, &request->answer, &lab->error));
    if (!run.finding_count)
        return SPARK_OK;
    return lab_fail(lab, CHECK_FAILED,
                    "the audit trail is not intact (findings: %" PRId64 "); keep a copy of %s as it"
                    " is, and compare it with a backup",
                    run.finding_count, lab_setting(lab, "lab.state_dir"));
}
