#include "audit/trail.h"

#include <sqlite3.h>

#include "store/change.h"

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

void trail_free(struct trail *trail)
{
    (void)sqlite3_finalize(trail->insert); /* It only repeats the error of the last step. */
    buffer_free(&trail->link);
    digester_free(&trail->digester);
}

spark_status trail_snapshot(spark_lab *lab)
{
    TRY(db_script(lab, "BEGIN; " EVENTS_HEAD));
    return clock_read(lab);
}

spark_status trail_begin(spark_lab *lab, struct trail *trail)
{
    trail->lab = lab;
    TRY(db_script(lab, "BEGIN"));
    TRY(chain_read_head(lab, EVENTS_HEAD, &trail->head));
    /* Events that someone has slipped in stay where they are, for `audit verify` to find. */
    TRY(db_integer(lab, &trail->head.number, "SELECT max(?, ifnull(max(id), 0)) FROM events",
                   trail->head.number));
    if (sqlite3_prepare_v2(lab->db,
                           "INSERT OR FAIL INTO events (" EVENT_COLUMNS ", hash)"
                           " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                           -1, &trail->insert, NULL) != SQLITE_OK)
        return db_failure(lab);
    return SPARK_OK;
}

static spark_status close_block(struct trail *trail)
{
    if (trail->latest)
        TRY(db_run(trail->lab,
                   "INSERT INTO blocks VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE"
                   " SET earliest = min(earliest, ?2), latest = max(latest, ?3)",
                   trail->head.number >> BLOCK_BITS, trail->earliest, trail->latest));
    trail->earliest = trail->latest = 0;
    return SPARK_OK;
}

static struct db_value number_if(bool is_known, int64_t number)
{
    return is_known ? db_integer_value(number) : db_text_value(NULL);
}

/* Each value goes to the statement and to the hash at once, so that the two cannot differ. */
static bool take_values(struct trail *trail, const struct event *event)
{
    const struct db_value values[EVENT_COLUMN_COUNT] = {
        DB_1(trail->head.number),
        DB_1(event->time),
        number_if(event->until, event->until),
        DB_3(event->source, event->host, event->action),
        number_if(event->uid != NO_UID, event->uid),
        DB_6(event->login, event->node, event->client, event->export, event->path, event->detail),
    };
    int failed = 0;

    buffer_truncate(&trail->link, 0);
    chain_add_text(&trail->link, trail->head.hash);
    for (int i = 0; i < EVENT_COLUMN_COUNT; i++) {
        if (values[i].type == DB_INTEGER) {
            chain_add_number(&trail->link, values[i].integer);
            failed |= sqlite3_bind_int64(trail->insert, i + 1, values[i].integer);
        } else {
            chain_add_text(&trail->link, values[i].text);
            failed |= sqlite3_bind_text(trail->insert, i + 1, values[i].text, -1, SQLITE_STATIC);
        }
    }
    return !failed;
}

spark_status trail_append(struct trail *trail, const struct event *event)
{
    spark_lab *lab = trail->lab;

    if ((trail->head.number + 1) >> BLOCK_BITS != trail->head.number >> BLOCK_BITS)
        TRY(close_block(trail));
    trail->head.number++;
    if (!take_values(trail, event))
        return db_failure(lab);
    TRY(digest_next(&trail->digester, &trail->link, trail->head.hash, &lab->error));
    if (sqlite3_bind_blob(trail->insert, EVENT_COLUMN_COUNT + 1, trail->digester.bytes,
                          sizeof(trail->digester.bytes), SQLITE_STATIC) ||
        sqlite3_step(trail->insert) != SQLITE_DONE || sqlite3_reset(trail->insert))
        return db_failure(lab);
    if (!trail->latest || event->time < trail->earliest)
        trail->earliest = event->time;
    if (event->time > trail->latest)
        trail->latest = event->time;
    return SPARK_OK;
}

spark_status trail_commit(struct trail *trail)
{
    TRY(close_block(trail));
    TRY(db_run(trail->lab, "UPDATE events_head SET id = ?, hash = ?", trail->head.number,
               trail->head.hash));
    return db_script(trail->lab, "COMMIT");
}
