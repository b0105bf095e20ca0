#include "jobs/audit/trail.h"

#include <sqlite3.h>

#include "jobs/audit/batch.h"
#include "store/change.h"

enum {
    BATCH_EVENTS = 1024
};

bool action_is_among(const char *action, const char *actions)
{
    size_t length = strlen(action);

    if (!length || strchr(action, ' '))
        return false;
    for (const char *at = actions; (at = strstr(at, action)); at++)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

static void *run_hasher(void *data)
{
    struct hasher *hasher = data;

    hasher->status = batch_hash(&hasher->batch, hasher->hash, &hasher->error);
    return NULL;
}

static void wait_for_hasher(struct trail *trail)
{
    if (trail->is_hashing)
        (void)pthread_join(trail->thread, NULL); /* It fails only for a thread that is not ours. */
    trail->is_hashing = false;
}

void trail_free(struct trail *trail)
{
    wait_for_hasher(trail);
    /* These only repeat the error of the last step. */
    (void)sqlite3_finalize(trail->inserts.one);
    (void)sqlite3_finalize(trail->inserts.many);
    batch_free(&trail->gathered);
    batch_free(&trail->hasher.batch);
}

spark_status trail_snapshot(spark_lab *lab)
{
    TRY(sql_script(lab, "BEGIN; " EVENTS_HEAD));
    return clock_read(lab);
}

spark_status trail_begin(spark_lab *lab, struct trail *trail)
{
    struct chain_head head;

    trail->lab = lab;
    TRY(sql_script(lab, "BEGIN"));
    TRY(chain_read_head(lab, EVENTS_HEAD, &head));
    chain_copy_hash(trail->hasher.hash, head.hash);
    /* Events that someone has slipped in stay where they are, for `audit verify` to find. */
    return db_integer(lab, &trail->last_id, "SELECT max(?, ifnull(max(id), 0)) FROM events",
                      head.number);
}

static spark_status close_block(struct trail *trail)
{
    if (trail->latest)
        TRY(db_run(trail->lab,
                   "INSERT INTO blocks VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE"
                   " SET earliest = min(earliest, ?2), latest = max(latest, ?3)",
                   trail->last_id >> BLOCK_BITS, trail->earliest, trail->latest));
    trail->earliest = trail->latest = 0;
    return SPARK_OK;
}

/* Gives the gathered events to the hasher, and stores those that it had. */
static spark_status advance(struct trail *trail)
{
    struct hasher *hasher = &trail->hasher;

    wait_for_hasher(trail);
    if (hasher->status != SPARK_OK) {
        trail->lab->error = hasher->error;
        return hasher->status;
    }

    event_batch hashed = hasher->batch;
    hasher->batch = trail->gathered;
    trail->gathered = hashed;
    trail->is_hashing = hasher->batch.count == BATCH_EVENTS &&
                        thread_start(&trail->thread, run_hasher, hasher) == 0;
    if (!trail->is_hashing)
        (void)run_hasher(hasher);
    return batch_store(trail->lab, &trail->gathered, &trail->inserts);
}

spark_status trail_append(struct trail *trail, const struct event *event)
{
    if ((trail->last_id + 1) >> BLOCK_BITS != trail->last_id >> BLOCK_BITS)
        TRY(close_block(trail));
    TRY(batch_add(&trail->gathered, ++trail->last_id, event, &trail->lab->error));
    if (!trail->latest || event->time < trail->earliest)
        trail->earliest = event->time;
    if (event->time > trail->latest)
        trail->latest = event->time;
    return trail->gathered.count == BATCH_EVENTS ? advance(trail) : SPARK_OK;
}

spark_status trail_finish(struct trail *trail)
{
    /* Once to hash the last events, and once to store them. */
    TRY(advance(trail));
    TRY(advance(trail));
    TRY(close_block(trail));
    return db_run(trail->lab, "UPDATE events_head SET id = ?, hash = ?", trail->last_id,
                  trail->hasher.hash);
}
