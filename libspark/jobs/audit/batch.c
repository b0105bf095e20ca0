#include "jobs/audit/batch.h"

#include <sqlite3.h>

#include "base/digest.h"

enum {
    /* A statement opens the table and each index once, however many rows it has. */
    MANY_ROWS = 64
};

struct row_values {
    struct sql_value column[EVENT_COLUMN_COUNT];
};

spark_status batch_add(event_batch *batch, int64_t id, const struct event *event,
                       struct error *error)
{
    struct batch_row *row = vector_push(batch);

    if (!row)
        return fail_memory(error);
    row->id = id;
    row->event = *event;
    if (event->detail && !(row->event.detail = strdup(event->detail)))
        return fail_memory(error);
    return SPARK_OK;
}

static void batch_clear(event_batch *batch)
{
    EACH (row, batch)
        free((char *)row->event.detail);
    batch->count = 0;
}

void batch_free(event_batch *batch)
{
    batch_clear(batch);
    free(batch->items);
}

static struct sql_value number_if(bool is_known, int64_t number)
{
    return is_known ? sql_int_value(number) : sql_text_value(NULL);
}

/* Both the hash and the table take these, so that the two cannot differ. */
static struct row_values values_of(const struct batch_row *row)
{
    const struct event *event = &row->event;

    return (struct row_values){{
        SQL_2(row->id, event->time),
        number_if(event->until, event->until),
        SQL_3(event->source, event->host, event->action),
        number_if(event->uid != NO_UID, event->uid),
        SQL_6(event->login, event->node, event->client, event->export, event->path, event->detail),
    }};
}

spark_status batch_hash(event_batch *batch, char hash[DIGEST_TEXT_SIZE], struct error *error)
{
    CLEANUP(digester_free) struct digester digester = {0};
    AUTO_BUFFER(link);

    EACH (row, batch) {
        const struct row_values values = values_of(row);
        buffer_truncate(&link, 0);
        chain_add_text(&link, hash);
        for (int i = 0; i < EVENT_COLUMN_COUNT; i++) {
            if (values.column[i].type == SQL_INTEGER)
                chain_add_number(&link, values.column[i].integer);
            else
                chain_add_text(&link, values.column[i].text);
        }
        TRY(digest_next(&digester, &link, hash, error));
        memcpy(row->hash, digester.bytes, sizeof(row->hash));
    }
    return SPARK_OK;
}

static spark_status prepare_insert(spark_lab *lab, size_t count, sqlite3_stmt **insert)
{
    AUTO_BUFFER(sql);

    buffer_add(&sql, "INSERT OR FAIL INTO events (" EVENT_COLUMNS ", hash) VALUES");
    for (size_t i = 0; i < count; i++)
        buffer_printf(&sql, "%s (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", i ? "," : "");
    TRY(buffer_check(&sql, &lab->error));
    if (sqlite3_prepare_v2(lab->db, buffer_text(&sql), -1, insert, NULL) != SQLITE_OK)
        return sql_failure(lab);
    return SPARK_OK;
}

static bool bind_row(sqlite3_stmt *insert, int parameter, const struct batch_row *row)
{
    const struct row_values values = values_of(row);
    int failed = 0;

    for (int i = 0; i < EVENT_COLUMN_COUNT; i++) {
        const struct sql_value *value = &values.column[i];
        failed |= value->type == SQL_INTEGER
                      ? sqlite3_bind_int64(insert, parameter++, value->integer)
                      : sqlite3_bind_text(insert, parameter++, value->text, -1, SQLITE_STATIC);
    }
    return !failed &&
           !sqlite3_bind_blob(insert, parameter, row->hash, sizeof(row->hash), SQLITE_STATIC);
}

static spark_status insert_rows(spark_lab *lab, sqlite3_stmt **insert, const struct batch_row *rows,
                                size_t count)
{
    if (!*insert)
        TRY(prepare_insert(lab, count, insert));
    for (size_t i = 0; i < count; i++)
        if (!bind_row(*insert, 1 + (int)i * (EVENT_COLUMN_COUNT + 1), &rows[i]))
            return sql_failure(lab);
    if (sqlite3_step(*insert) != SQLITE_DONE || sqlite3_reset(*insert))
        return sql_failure(lab);
    return SPARK_OK;
}

spark_status batch_store(spark_lab *lab, event_batch *batch, struct inserts *inserts)
{
    size_t done = 0;

    for (; batch->count - done >= MANY_ROWS; done += MANY_ROWS)
        TRY(insert_rows(lab, &inserts->many, &batch->items[done], MANY_ROWS));
    for (; done < batch->count; done++)
        TRY(insert_rows(lab, &inserts->one, &batch->items[done], 1));
    batch_clear(batch);
    return SPARK_OK;
}
