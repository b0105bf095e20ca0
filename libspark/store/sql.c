#include "store/sql.h"

#include <sqlite3.h>
#include <sys/statvfs.h>

#include "base/date.h"
#include "store/change.h"
#include "store/redo.h"

/* What can end the name of a column; see store/common.sql. */
#define TYPE_MARKERS "*?@"

/* SQLite calls it an I/O error when the files beside a database cannot grow. */
static bool is_for_lack_of_room(const spark_lab *lab)
{
    const uint64_t little = 1 << 20;
    int code = sqlite3_errcode(lab->db);
    struct statvfs disk;

    if (code != SQLITE_IOERR && code != SQLITE_CANTOPEN)
        return code == SQLITE_FULL;
    return statvfs(lab_setting(lab, "lab.state_dir"), &disk) == 0 &&
           (uint64_t)disk.f_bavail * disk.f_frsize < little;
}

spark_status sql_failure(spark_lab *lab)
{
    return lab_fail(lab, DATABASE_ERROR, "the records in %s: %s", lab_setting(lab, "lab.state_dir"),
                    is_for_lack_of_room(lab) ? "the disk is full; make room, and run this again"
                                             : sqlite3_errmsg(lab->db));
}

spark_status sql_script(spark_lab *lab, const char *sql)
{
    return sqlite3_exec(lab->db, sql, NULL, NULL, NULL) == SQLITE_OK ? SPARK_OK : sql_failure(lab);
}

/* Statements are kept for the life of the handle, since a roster runs the same few very often. */
static spark_status prepare(spark_lab *lab, const char *sql, sqlite3_stmt **statement)
{
    for (size_t i = lab->statements.count; i-- > 0;) {
        *statement = lab->statements.items[i];
        if (!sqlite3_stmt_busy(*statement) && streq(sqlite3_sql(*statement), sql))
            return SPARK_OK;
    }
    if (sqlite3_prepare_v3(lab->db, sql, -1, SQLITE_PREPARE_PERSISTENT, statement, NULL) !=
        SQLITE_OK)
        return sql_failure(lab);

    // NOLINTNEXTLINE(bugprone-sizeof-expression): a vector of pointers
    sqlite3_stmt **slot = vector_push(&lab->statements);
    if (!slot) {
        (void)sqlite3_finalize(TAKE(*statement));
        return fail_memory(&lab->error);
    }
    *slot = *statement;
    return SPARK_OK;
}

spark_status sql_query(spark_lab *lab, struct rows *rows, sql_statement statement)
{
    *rows = (struct rows){.lab = lab};
    TRY(prepare(lab, statement[0].text, &rows->statement));
    for (int i = 1; statement[i].type != SQL_END; i++) {
        int result = statement[i].type == SQL_TEXT
                         ? sqlite3_bind_text(rows->statement, i, statement[i].text, -1,
                                             SQLITE_TRANSIENT) // NOLINT(performance-no-int-to-ptr)
                         : sqlite3_bind_int64(rows->statement, i, statement[i].integer);
        if (result != SQLITE_OK)
            return sql_failure(lab);
    }
    return redo_keep(lab, statement, sqlite3_stmt_readonly(rows->statement), &rows->step);
}

bool rows_next(struct rows *rows)
{
    int result = sqlite3_step(rows->statement);

    if (result != SQLITE_ROW && result != SQLITE_DONE)
        rows->status = sql_failure(rows->lab);
    if (result != SQLITE_ROW)
        rows_free(rows);
    redo_note_row(rows, result != SQLITE_ROW);
    return result == SQLITE_ROW;
}

void rows_free(struct rows *rows)
{
    /* Reset only repeats the error of the last step, which rows_next() has taken. */
    (void)sqlite3_reset(TAKE(rows->statement));
}

const char *rows_text(const struct rows *rows, int column)
{
    return (const char *)sqlite3_column_text(rows->statement, column);
}

int64_t rows_integer(const struct rows *rows, int column)
{
    return sqlite3_column_int64(rows->statement, column);
}

spark_status sql_run(spark_lab *lab, sql_statement statement)
{
    int64_t ignored;

    return sql_integer(lab, &ignored, statement);
}

spark_status sql_integer(spark_lab *lab, int64_t *out, sql_statement statement)
{
    AUTO(rows, rows);

    *out = 0;
    TRY(sql_query(lab, &rows, statement));
    for (bool first = true; rows_next(&rows); first = false)
        if (first)
            *out = rows_integer(&rows, 0);
    return rows.status;
}

spark_status sql_bool(spark_lab *lab, bool *out, sql_statement statement)
{
    int64_t number;

    TRY(sql_integer(lab, &number, statement));
    *out = number != 0;
    return SPARK_OK;
}

spark_status sql_journal(spark_lab *lab, const char *action, sql_statement statement)
{
    AUTO(rows, rows);

    TRY(sql_query(lab, &rows, statement));
    while (rows_next(&rows)) {
        const char *detail = rows_text(&rows, 1);
        TRY(journal_add(lab, action, rows_text(&rows, 0), "%s", detail ? detail : ""));
    }
    return rows.status;
}

spark_status sql_text(spark_lab *lab, struct buffer *out, sql_statement statement)
{
    AUTO_STRINGS(texts);

    TRY(sql_strings(lab, &texts, statement));
    strings_join(&texts, ", ", out);
    return buffer_check(out, &lab->error);
}

spark_status sql_strings(spark_lab *lab, strings *out, sql_statement statement)
{
    AUTO(rows, rows);

    TRY(sql_query(lab, &rows, statement));
    while (rows_next(&rows))
        if (rows_text(&rows, 0))
            TRY(strings_add(out, rows_text(&rows, 0), &lab->error));
    return rows.status;
}

spark_status sql_integers(spark_lab *lab, integers *out, sql_statement statement)
{
    AUTO(rows, rows);

    TRY(sql_query(lab, &rows, statement));
    while (rows_next(&rows))
        TRY(integers_add(out, rows_integer(&rows, 0), &lab->error));
    return rows.status;
}

struct row_head {
    ROW_HEAD;
};

static void *field_of(void *row, const struct row_field *field)
{
    return (char *)row + field->offset;
}

static void fill_row(const struct rows *rows, const struct row_type *type, void *row)
{
    ((struct row_head *)row)->found = true;
    for (int column = 0; type->fields[column].type; column++) {
        const struct row_field *field = &type->fields[column];
        if (field->type == FIELD_TEXT)
            *(const char **)field_of(row, field) = rows_text(rows, column);
        else if (field->type == FIELD_BOOL)
            *(bool *)field_of(row, field) = rows_integer(rows, column) != 0;
        else
            *(int64_t *)field_of(row, field) = rows_integer(rows, column);
    }
}

bool rows_read(struct rows *rows, const struct row_type *type, void *row)
{
    if (!rows_next(rows))
        return false;
    fill_row(rows, type, row);
    return true;
}

/* Copies the row's texts into one block, so that they outlast the statement. */
static spark_status keep_row(const struct rows *rows, const struct row_type *type, void *row)
{
    size_t size = 1;

    fill_row(rows, type, row);
    for (const struct row_field *field = type->fields; field->type; field++)
        if (field->type == FIELD_TEXT && *(const char **)field_of(row, field))
            size += strlen(*(const char **)field_of(row, field)) + 1;

    char *next = ((struct row_head *)row)->texts = malloc(size);
    if (!next)
        return fail_memory(&rows->lab->error);
    for (const struct row_field *field = type->fields; field->type; field++) {
        const char **text = field_of(row, field);
        if (field->type != FIELD_TEXT || !*text)
            continue;
        size = strlen(*text) + 1;
        *text = memcpy(next, *text, size);
        next += size;
    }
    return SPARK_OK;
}

spark_status sql_row(spark_lab *lab, const struct row_type *type, void *row,
                     sql_statement statement)
{
    struct row_head *head = row;
    AUTO(rows, rows);

    TRY(sql_query(lab, &rows, statement));
    free(head->texts);
    memset(row, 0, type->size);
    while (rows_next(&rows))
        if (!head->found)
            TRY(keep_row(&rows, type, row));
    return rows.status;
}

spark_status sql_rows(spark_lab *lab, const struct row_type *type, void *items, size_t *count,
                      size_t *capacity, sql_statement statement)
{
    AUTO(rows, rows);

    TRY(sql_query(lab, &rows, statement));
    while (rows_next(&rows)) {
        void *row = vector_grow(items, count, capacity, type->size);
        TRY(row ? keep_row(&rows, type, row) : fail_memory(&lab->error));
    }
    return rows.status;
}

/* Text that JSON can hold as it is. */
static bool needs_no_escape(const char *text)
{
    while (text && *text >= ' ' && *text <= '~' && *text != '"' && *text != '\\')
        text++;
    return text && !*text;
}

static void write_column(struct buffer *out, const struct rows *rows, int column, char marker)
{
    int type = sqlite3_column_type(rows->statement, column);
    char date[DATE_TEXT_SIZE];

    if (marker == '?') {
        buffer_add(out, rows_integer(rows, column) ? "true" : "false");
    } else if (type == SQLITE_NULL) {
        buffer_add(out, "null");
    } else if (marker == '@') {
        buffer_printf(out, "\"%s\"", date_format(rows_integer(rows, column), date));
    } else if (type == SQLITE_INTEGER) {
        buffer_add_number(out, rows_integer(rows, column));
    } else if (!marker && needs_no_escape(rows_text(rows, column))) {
        buffer_add_char(out, '"');
        buffer_add(out, rows_text(rows, column));
        buffer_add_char(out, '"');
    } else {
        const char *text = rows_text(rows, column);
        json_auto_t *value = marker ? json_loads(text, 0, NULL) : json_text(text);
        AUTO_FREE char *written = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
        out->failed |= !written;
        buffer_add(out, written ? written : "");
    }
}

/* For a long list, making objects to print would cost more than the query. */
static void write_row(struct buffer *out, const struct rows *rows)
{
    for (int column = 0; column < sqlite3_column_count(rows->statement); column++) {
        const char *name = sqlite3_column_name(rows->statement, column);
        if (!name) {
            out->failed = true;
            return;
        }
        size_t length = strcspn(name, TYPE_MARKERS);
        buffer_add(out, column ? ",\"" : "{\"");
        buffer_add_bytes(out, name, length);
        buffer_add(out, "\":");
        write_column(out, rows, column, name[length]);
    }
    buffer_add_char(out, '}');
}

static spark_status write_rows(spark_lab *lab, char **json, bool first_only,
                               sql_statement statement)
{
    AUTO(rows, rows);
    AUTO_BUFFER(text);

    TRY(sql_query(lab, &rows, statement));
    buffer_add(&text, first_only ? "" : "[");
    for (bool first = true; rows_next(&rows); first = false) {
        if (!first && first_only)
            continue;
        buffer_add(&text, first ? "" : ",");
        write_row(&text, &rows);
    }
    TRY(rows.status);
    buffer_add(&text, first_only ? "" : "]");
    if (json && (!text.length || !(*json = buffer_take(&text))))
        return fail_memory(&lab->error);
    return SPARK_OK;
}

spark_status sql_list(spark_lab *lab, char **out, sql_statement statement)
{
    return write_rows(lab, out, false, statement);
}

spark_status sql_object(spark_lab *lab, char **out, sql_statement statement)
{
    return write_rows(lab, out, true, statement);
}

spark_status sql_json(spark_lab *lab, json_t **out, sql_statement statement)
{
    AUTO_FREE char *text = NULL;

    TRY(sql_list(lab, &text, statement));
    *out = json_loads(text, 0, NULL);
    return *out ? SPARK_OK : fail_memory(&lab->error);
}
