/* Appends events in batches: a thread hashes one while the one before it is stored. */
#include "store/events.h"

#include <sqlite3.h>

#include "base/thread.h"
#include "store/change.h"
#include "store/events.sql.h"
#include "store/open.h"
#include "store/sql.h"

enum {
    BATCH_EVENTS = 1024,
    MANY_ROWS = 64, /* a statement opens the table and each index once, however many rows it has */
};

struct batch {
    size_t count;
    /* Both the hash and the table take these values, so that the two cannot differ. */
    struct batch_row {
        struct sql_value values[HASHED_COLUMNS];
        unsigned char hash[DIGEST_TEXT_SIZE / 2];
    } rows[BATCH_EVENTS];
};

struct event_writer {
    spark_lab *lab;
    int64_t last_id;
    int64_t earliest, latest; /* of the new events in the last one's block; 0 without any */
    sqlite3_stmt *insert_one, *insert_many;
    struct batch batches[2], *gathered;
    pthread_t thread;
    bool is_hashing;
    /* The thread's own while it runs. */
    struct batch *hashed;
    char hash[DIGEST_TEXT_SIZE];
    struct error hash_error;
};

static void *hash_batch(void *data)
{
    struct event_writer *writer = data;
    AUTO(digester, digester);
    AUTO_BUFFER(link);

    for (size_t i = 0; i < writer->hashed->count; i++) {
        struct batch_row *row = &writer->hashed->rows[i];
        buffer_truncate(&link, 0);
        chain_add_text(&link, writer->hash);
        for (int column = 0; column < HASHED_COLUMNS; column++) {
            if (row->values[column].type == SQL_INTEGER)
                chain_add_number(&link, row->values[column].integer);
            else
                chain_add_text(&link, row->values[column].text);
        }
        if (digest_next(&digester, &link, writer->hash, &writer->hash_error) != SPARK_OK)
            break;
        memcpy(row->hash, digester.bytes, sizeof(row->hash));
    }
    return NULL;
}

static void wait_for_hashes(struct event_writer *writer)
{
    if (writer->is_hashing)
        (void)pthread_join(writer->thread, NULL); /* It fails only for a thread that is not ours. */
    writer->is_hashing = false;
}

static spark_status insert_rows(spark_lab *lab, sqlite3_stmt **insert, const struct batch_row *rows,
                                size_t count)
{
    int parameter = 0;
    int failed = 0;
    AUTO_BUFFER(sql);

    for (size_t i = 0; !*insert && i < count; i++)
        buffer_printf(&sql, "%s (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                      i ? "," : "INSERT OR FAIL INTO events VALUES");
    TRY(buffer_check(&sql, &lab->error));
    if (!*insert && sqlite3_prepare_v2(lab->db, sql.data, -1, insert, NULL))
        return sql_failure(lab);
    for (const struct batch_row *row = rows; row < rows + count; row++) {
        for (const struct sql_value *at = row->values; at < row->values + HASHED_COLUMNS; at++)
            failed |= at->type == SQL_INTEGER
                          ? sqlite3_bind_int64(*insert, ++parameter, at->integer)
                          : sqlite3_bind_text(*insert, ++parameter, at->text, -1, SQLITE_STATIC);
        failed |= sqlite3_bind_blob(*insert, ++parameter, row->hash, sizeof(row->hash), NULL);
    }
    if (failed || sqlite3_step(*insert) != SQLITE_DONE || sqlite3_reset(*insert))
        return sql_failure(lab);
    return SPARK_OK;
}

/* Starts to hash the gathered events, and stores those that were hashed. */
static spark_status advance(struct event_writer *writer)
{
    struct batch *ready = writer->hashed;
    size_t done = 0;

    wait_for_hashes(writer);
    if (writer->hash_error.reason)
        return lab_fail(writer->lab, writer->hash_error.reason, "%s", writer->hash_error.message);
    writer->hashed = writer->gathered;
    writer->gathered = ready;
    writer->is_hashing = writer->hashed->count == BATCH_EVENTS &&
                         thread_start(&writer->thread, hash_batch, writer) == 0;
    if (!writer->is_hashing)
        (void)hash_batch(writer);
    for (; ready->count - done >= MANY_ROWS; done += MANY_ROWS)
        TRY(insert_rows(writer->lab, &writer->insert_many, &ready->rows[done], MANY_ROWS));
    for (; done < ready->count; done++)
        TRY(insert_rows(writer->lab, &writer->insert_one, &ready->rows[done], 1));
    ready->count = 0;
    return SPARK_OK;
}

spark_status events_begin(spark_lab *lab, struct event_writer **writer)
{
    AUTO(events_head_row, head);

    if (!(*writer = calloc(1, sizeof(**writer))))
        return fail_memory(&lab->error);
    TRY(sql_script(lab, "BEGIN"));
    TRY(db_events_head(lab, &head));
    (*writer)->lab = lab;
    (*writer)->gathered = &(*writer)->batches[0];
    (*writer)->hashed = &(*writer)->batches[1];
    chain_copy_hash((*writer)->hash, head.hash);
    (*writer)->last_id = head.highest_id;
    return SPARK_OK;
}

static spark_status close_block(struct event_writer *writer)
{
    if (writer->latest)
        TRY(db_block_extend(writer->lab, writer->last_id >> BLOCK_BITS, writer->earliest,
                            writer->latest));
    writer->earliest = writer->latest = 0;
    return SPARK_OK;
}

spark_status events_append(struct event_writer *writer, const struct event *event)
{
    const struct sql_value null = sql_text_value(NULL);
    int64_t id = writer->last_id + 1;

    if (id >> BLOCK_BITS != writer->last_id >> BLOCK_BITS)
        TRY(close_block(writer));
    writer->last_id = id;
    writer->gathered->rows[writer->gathered->count++] = (struct batch_row){
        .values = {SQL_2(id, event->time), event->until ? SQL_1(event->until) : null,
                   SQL_3(event->source, event->host, event->action),
                   event->uid != NO_UID ? SQL_1(event->uid) : null,
                   SQL_6(event->login, event->node, event->client, event->export, event->path,
                         event->detail)}};
    if (!writer->latest || event->time < writer->earliest)
        writer->earliest = event->time;
    if (event->time > writer->latest)
        writer->latest = event->time;
    return writer->gathered->count == BATCH_EVENTS ? advance(writer) : SPARK_OK;
}

spark_status events_finish(struct event_writer *writer)
{
    /* Once to hash the last events, and once to store them. */
    TRY(advance(writer));
    TRY(advance(writer));
    TRY(close_block(writer));
    return db_events_set_head(writer->lab, writer->last_id, writer->hash);
}

void event_writer_free(struct event_writer *writer)
{
    if (!writer)
        return;
    wait_for_hashes(writer);
    /* These only repeat the error of the last step. */
    (void)sqlite3_finalize(writer->insert_one);
    (void)sqlite3_finalize(writer->insert_many);
    free(writer);
}

spark_status events_commit(spark_lab *lab)
{
    return sqlite3_get_autocommit(lab->db) ? SPARK_OK : sql_script(lab, "COMMIT");
}

/* Gives NULL if it failed. */
static void *run_commit(void *database)
{
    return sqlite3_exec(database, "COMMIT", NULL, NULL, NULL) == SQLITE_OK ? database : NULL;
}

spark_status events_commit_during(spark_lab *lab, spark_status (*work)(void *), void *data)
{
    pthread_t thread;
    void *committed = NULL;

    if (sqlite3_get_autocommit(lab->db) || thread_start(&thread, run_commit, lab->db) != 0) {
        TRY(events_commit(lab));
        return work(data);
    }

    spark_status status = work(data);
    return pthread_join(thread, &committed) == 0 && committed ? status : sql_failure(lab);
}

spark_status events_snapshot(spark_lab *lab)
{
    TRY(sql_script(lab, "BEGIN; SELECT id FROM events_head"));
    return clock_read(lab);
}

spark_status reads_end(spark_lab *lab, spark_status status)
{
    bool has_events = lab->db && sqlite3_db_filename(lab->db, "trail");

    return has_events ? events_detach(lab, status) : read_transaction_end(lab, status);
}

spark_status pruned_digest(struct rows *runs, char digest[DIGEST_TEXT_SIZE])
{
    AUTO_BUFFER(link);

    for (digest[0] = '\0'; rows_next(runs); buffer_truncate(&link, 0)) {
        chain_add_text(&link, digest);
        chain_add_columns(&link, runs, 4);
        TRY(digest_buffer(&link, digest, &runs->lab->error));
    }
    return runs->status;
}
