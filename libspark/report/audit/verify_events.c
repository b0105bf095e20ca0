/* Walks the chain of events, across the runs that retention has removed. */
#include <inttypes.h>

#include "base/digest.h"
#include "jobs/audit/trail.h"
#include "report/audit/verify.h"

struct walk {
    struct verification *run;
    struct chain_head at;
    struct digester *digester;
    bool is_linked; /* false after a hole, where the hash before the next event is unknown */
    int64_t block, earliest, latest;
};

/* Each needs its entry, with a day that some retention setting gives. */
static spark_status check_prunings(struct verification *run)
{
    spark_lab *lab = run->lab;
    AUTO_INTEGERS(entries);

    TRY(db_integers(lab, &entries, "SELECT DISTINCT seq FROM pruned"));
    EACH (seq, &entries) {
        char digest[DIGEST_TEXT_SIZE];
        int64_t is_recorded;
        TRY(pruned_digest(lab, "SELECT * FROM pruned WHERE seq = ? ORDER BY first", *seq, digest));
        TRY(db_integer(
            lab, &is_recorded,
            "SELECT 1 FROM journal j WHERE seq = ? AND action = 'audit.prune'"
            " AND detail GLOB '* digest ' || ? AND EXISTS (SELECT 1 FROM (SELECT ? AS days"
            " UNION SELECT " RETENTION_SET " FROM journal j"
            " WHERE subject = 'audit.retention_days' AND seq < ?1) WHERE days AND j.time / 86400000 - days"
            " - " PRUNED_UNTIL " / 86400 IN (0, 1))",
            *seq, digest, setting_number(lab->settings, "audit.retention_days")));
        if (!is_recorded)
            TRY(add_finding(run, "events",
                            "events are marked as pruned by entry %" PRId64
                            ", which does not account for them",
                            *seq));
    }
    return SPARK_OK;
}

/* Accounts for the next run of absent events, which ends at `last` or before. */
static spark_status cross_hole(struct walk *walk, int64_t last)
{
    int64_t first = walk->at.number + 1;
    int64_t resumes = last + 1;
    AUTO(rows, run);

    TRY(db_query(walk->run->lab, &run,
                 "SELECT first, last, hash_before, hash_after FROM pruned"
                 " WHERE first >= ? AND last BETWEEN first AND ? ORDER BY first LIMIT 1",
                 first, last));
    if (rows_next(&run))
        resumes = rows_integer(&run, 0);
    TRY(run.status);
    if (resumes > first) {
        walk->at.number = resumes - 1;
        walk->is_linked = false;
        return add_missing(walk->run, "events", "event", first, resumes - 1);
    }
    if (walk->is_linked && !streq(walk->at.hash, rows_text(&run, 2)))
        TRY(add_finding(walk->run, "events",
                        "event %" PRId64 " is not the one that came before the pruned ones",
                        first - 1));
    walk->at.number = rows_integer(&run, 1);
    walk->run->pruned += walk->at.number - first + 1;
    walk->is_linked = true;
    chain_copy_hash(walk->at.hash, rows_text(&run, 3));
    return SPARK_OK;
}

/* Queries skip a block by its times, so wrong ones would hide its events. */
static spark_status check_block(struct walk *walk, int64_t id, int64_t time)
{
    spark_lab *lab = walk->run->lab;

    if (id >> BLOCK_BITS != walk->block) {
        walk->block = id >> BLOCK_BITS;
        TRY(db_integer(lab, &walk->earliest, "SELECT earliest FROM blocks WHERE id = ?",
                       walk->block));
        TRY(db_integer(lab, &walk->latest, "SELECT latest FROM blocks WHERE id = ?", walk->block));
    }
    if (walk->earliest <= time && time <= walk->latest)
        return SPARK_OK;
    return add_finding(walk->run, "events",
                       "event %" PRId64 " lies outside the times of its block, so queries miss it",
                       id);
}

static spark_status check_event(struct walk *walk, const struct rows *row, struct buffer *link)
{
    int64_t id = rows_integer(row, 0);
    char hash[DIGEST_TEXT_SIZE];

    TRY(check_block(walk, id, rows_integer(row, 1)));
    while (walk->at.number + 1 < id)
        TRY(cross_hole(walk, id - 1));
    buffer_truncate(link, 0);
    chain_add_text(link, walk->at.hash);
    chain_add_columns(link, row, EVENT_COLUMN_COUNT);
    TRY(digest_next(walk->digester, link, hash, &walk->run->lab->error));
    if (walk->is_linked && !streq(hash, rows_text(row, EVENT_COLUMN_COUNT)))
        TRY(add_finding(walk->run, "events", "event %" PRId64 " was changed, moved or put in", id));
    walk->at.number = id > 0 ? id : 0;
    walk->is_linked = true;
    walk->run->events++;
    chain_copy_hash(walk->at.hash, id > 0 ? rows_text(row, EVENT_COLUMN_COUNT) : "");
    return SPARK_OK;
}

spark_status verify_events(struct verification *run)
{
    CLEANUP(digester_free) struct digester digester = {0};
    struct walk walk = {.run = run, .digester = &digester, .is_linked = true, .block = INT64_MIN};
    struct chain_head head;
    AUTO(rows, rows);
    AUTO_BUFFER(link);

    TRY(check_prunings(run));
    TRY(chain_read_head(run->lab, EVENTS_HEAD, &head));
    TRY(db_query(run->lab, &rows,
                 "SELECT " EVENT_COLUMNS ", " EVENT_HASH " FROM events ORDER BY id"));
    while (rows_next(&rows))
        TRY(check_event(&walk, &rows, &link));
    TRY(rows.status);
    while (walk.at.number < head.number)
        TRY(cross_hole(&walk, head.number));
    if (walk.is_linked && (walk.at.number != head.number || !streq(walk.at.hash, head.hash)))
        return add_finding(run, "events", "the last event is not the one that was last collected");
    return SPARK_OK;
}
