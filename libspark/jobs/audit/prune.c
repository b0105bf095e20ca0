/*
 * Retention. The journal first takes the digest of the runs that will go, and only then do they go:
 * so a crash leaves at worst an entry too many, and never a hole that nothing accounts for.
 */
#include <inttypes.h>

#include "apply/commit.h"
#include "base/date.h"
#include "jobs/audit/trail.h"
#include "store/change.h"

enum {
    BATCH = 250000
};

#define HELD_UIDS "SELECT uid FROM user_holds JOIN uid_spans USING (user_id)"

spark_status pruned_digest(spark_lab *lab, const char *query, int64_t seq,
                           char digest[DIGEST_TEXT_SIZE])
{
    AUTO(rows, rows);
    AUTO_BUFFER(link);

    digest[0] = '\0';
    TRY(db_query(lab, &rows, query, seq));
    while (rows_next(&rows)) {
        buffer_truncate(&link, 0);
        chain_add_text(&link, digest);
        chain_add_columns(&link, &rows, 4);
        TRY(digest_buffer(&link, digest, &lab->error));
    }
    return rows.status;
}

/* While anyone is held, the gaps stay too: they say what is not known of that person. */
static spark_status find_runs(spark_lab *lab, int64_t cutoff, int64_t *count)
{
    TRY(db_run(lab, "DELETE FROM runs"));
    TRY(db_run(
        lab,
        "INSERT INTO runs SELECT first, last, coalesce((SELECT " EVENT_HASH
        " FROM events WHERE id = first - 1), (SELECT hash_after FROM"
        " (SELECT p.last AS ending, hash_after FROM pruned p WHERE p.first < r.first ORDER BY p.first DESC LIMIT 1)"
        " WHERE ending = r.first - 1), ''), (SELECT " EVENT_HASH " FROM events WHERE id = last)"
        " FROM (SELECT min(id) AS first, max(id) AS last"
        " FROM (SELECT id, id - row_number() OVER (ORDER BY id) AS run"
        " FROM (SELECT e.id FROM blocks b CROSS JOIN events e INDEXED BY events_by_time"
        " ON e.id >> 15 = +b.id WHERE earliest < ?1 AND time < ?1"
        " AND iif(until, until < ?1 AND NOT EXISTS (SELECT 1 FROM user_holds),"
        " uid IS NULL OR uid NOT IN (" HELD_UIDS ")) LIMIT ?2)) GROUP BY run) r",
        cutoff, BATCH));
    return db_integer(lab, count, "SELECT sum(last - first + 1) FROM runs");
}

static spark_status journal_runs(spark_lab *lab, int64_t cutoff, int64_t count, int64_t *seq)
{
    char digest[DIGEST_TEXT_SIZE];
    char date[DATE_TEXT_SIZE];

    TRY(pruned_digest(lab, "SELECT *, ? FROM runs ORDER BY first", 0, digest));
    TRY(change_start_note(lab));
    TRY(journal_add(lab, "audit.prune", "events", "%" PRId64 " from before %s, digest %s", count,
                    date_format(cutoff, date), digest));
    TRY(commit_step(lab, NULL));
    return db_integer(lab, seq, "SELECT max(seq) FROM journal WHERE time = now()");
}

static spark_status prune_batch(spark_lab *lab, int64_t cutoff, int64_t *count, bool *done)
{
    AUTO_BUFFER(held_before);
    AUTO_BUFFER(held_after);
    int64_t found;
    int64_t seq;

    TRY(db_text(lab, &held_before, HELD_UIDS));
    TRY(find_runs(lab, cutoff, &found));
    *done = !found;
    if (*done)
        return SPARK_OK;
    TRY(journal_runs(lab, cutoff, found, &seq));
    /* A hold that came meanwhile is before that entry in the journal, so it must count. */
    TRY(db_text(lab, &held_after, HELD_UIDS));
    if (!streq(buffer_text(&held_before), buffer_text(&held_after)))
        return SPARK_OK;
    TRY(sql_script(lab, "BEGIN"));
    TRY(db_run(lab, "INSERT INTO pruned SELECT *, ? FROM runs", seq));
    TRY(db_run(lab, "DELETE FROM events WHERE id IN (SELECT id FROM runs"
                    " CROSS JOIN events ON id BETWEEN first AND last)"));
    TRY(db_run(lab, "DELETE FROM blocks AS b WHERE NOT EXISTS"
                    " (SELECT 1 FROM events e WHERE e.id >> 15 = +b.id)"));
    *count += found;
    *done = found < BATCH;
    return sql_script(lab, "COMMIT");
}

/* A retention that was written into the file gets its entry here, for anchors to cover. */
static spark_status journal_retention(spark_lab *lab, int64_t days)
{
    int64_t journalled;

    TRY(db_integer(lab, &journalled, RETENTION_AT, INT64_MAX));
    if (journalled == days)
        return SPARK_OK;
    TRY(change_start_note(lab));
    TRY(journal_add(lab, "audit.retention", "audit.retention_days", "%" PRId64 " -> %" PRId64,
                    journalled, days));
    return commit_step(lab, NULL);
}

spark_status trail_prune(spark_lab *lab, int64_t *count)
{
    int64_t days = setting_number(lab->settings, "audit.retention_days");
    /* Whole days go at once, so that a frequent timer does not fill the journal. */
    int64_t cutoff = (lab->now / MS_PER_DAY - days) * MS_PER_DAY;

    *count = 0;
    TRY(journal_retention(lab, days));
    if (!days)
        return SPARK_OK;
    TRY(sql_script(lab, "CREATE TEMP TABLE IF NOT EXISTS runs"
                        " (first INTEGER PRIMARY KEY, last, hash_before, hash_after)"));
    for (bool done = false; !done;)
        TRY(prune_batch(lab, cutoff, count, &done));
    return SPARK_OK;
}
