/*
 * Retention. The journal first takes the digest of the runs that will go, and only then do they go:
 * so a crash leaves at worst an entry too many, and never a hole that nothing accounts for.
 */
#include <inttypes.h>

#include "apply/commit.h"
#include "base/date.h"
#include "jobs/audit/collect.h"

enum {
    BATCH = 250000
};

static spark_status journal_pruning(spark_lab *lab, int64_t cutoff, int64_t count)
{
    char digest[DIGEST_TEXT_SIZE];
    char date[DATE_TEXT_SIZE];
    AUTO(rows, runs);

    TRY(db_prune_chosen(lab, &runs));
    TRY(pruned_digest(&runs, digest));
    TRY(change_start_note(lab));
    TRY(journal_add(lab, "audit.prune", "events", "%" PRId64 " from before %s, digest %s", count,
                    date_format(cutoff, date), digest));
    return commit_step(lab, NULL);
}

static spark_status prune_batch(spark_lab *lab, int64_t cutoff, int64_t *count, bool *done)
{
    AUTO_BUFFER(held_before);
    AUTO_BUFFER(held_after);
    int64_t found;

    TRY(db_held_uids(lab, &held_before));
    TRY(db_prune_choose(lab, cutoff, BATCH, &found));
    *done = !found;
    if (*done)
        return SPARK_OK;
    TRY(journal_pruning(lab, cutoff, found));
    /* A hold that came meanwhile is before that entry in the journal, so it must count. */
    TRY(db_held_uids(lab, &held_after));
    if (!streq(buffer_text(&held_before), buffer_text(&held_after)))
        return SPARK_OK;
    *count += found;
    *done = found < BATCH;
    TRY(db_prune_remove(lab));
    return events_commit(lab);
}

spark_status prune_events(spark_lab *lab)
{
    int64_t days = setting_number(lab->settings, "audit.retention_days");
    /* Whole days go at once, so that a frequent timer does not fill the journal. */
    int64_t cutoff = (lab->now / MS_PER_DAY - days) * MS_PER_DAY;
    int64_t count = 0;
    int64_t journalled;

    /* A retention that was written into the file gets its entry here, for anchors to cover. */
    TRY(db_retention_at(lab, INT64_MAX, &journalled));
    if (journalled != days) {
        TRY(change_start_note(lab));
        TRY(journal_add(lab, "audit.retention", "audit.retention_days", "%" PRId64 " -> %" PRId64,
                        journalled, days));
        TRY(commit_step(lab, NULL));
    }
    for (bool done = !days; !done;)
        TRY(prune_batch(lab, cutoff, &count, &done));
    if (count)
        lab_note(lab, "pruned %" PRId64 " events that were past audit.retention_days", count);
    return SPARK_OK;
}
