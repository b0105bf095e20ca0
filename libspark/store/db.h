/*
 * Statements with bound values. Each call takes the SQL and then a value for each of its
 * parameters:
 *
 *     TRY(db_run(lab, "UPDATE users SET name = ? WHERE id = ?", name, id));
 *
 * A string is bound as text, NULL as NULL, and anything else as an integer. Outside text reaches
 * SQL in no other way. In SQL, now() is the time of the transaction.
 */
#pragma once

#include "store/lab.h"

struct db_value {
    enum {
        DB_END,
        DB_TEXT,
        DB_INTEGER,
    } type;
    const char *text;
    int64_t integer;
};

static inline struct db_value db_text_value(const char *text)
{
    return (struct db_value){.type = DB_TEXT, .text = text};
}

static inline struct db_value db_integer_value(int64_t integer)
{
    return (struct db_value){.type = DB_INTEGER, .integer = integer};
}

// clang-format off
#define DB_1(x) _Generic((x), char *: db_text_value, const char *: db_text_value, \
                              void *: db_text_value, default: db_integer_value)(x)
#define DB_2(x, ...) DB_1(x), DB_1(__VA_ARGS__)
#define DB_3(x, ...) DB_1(x), DB_2(__VA_ARGS__)
#define DB_4(x, ...) DB_1(x), DB_3(__VA_ARGS__)
#define DB_5(x, ...) DB_1(x), DB_4(__VA_ARGS__)
#define DB_6(x, ...) DB_1(x), DB_5(__VA_ARGS__)
#define DB_7(x, ...) DB_1(x), DB_6(__VA_ARGS__)
#define DB_8(x, ...) DB_1(x), DB_7(__VA_ARGS__)
#define DB_9(x, ...) DB_1(x), DB_8(__VA_ARGS__)
#define DB_PICK(a, b, c, d, e, f, g, h, i, name, ...) name
#define DB_STATEMENT(...) ((const struct db_value[]){ \
    DB_PICK(__VA_ARGS__, DB_9, DB_8, DB_7, DB_6, DB_5, DB_4, DB_3, DB_2, DB_1, 0)(__VA_ARGS__), \
    {.type = DB_END}})
// clang-format on

/* The condition that a fact holds now, for tables with and without an end date. */
#define OPEN "valid_to IS NULL"
#define IN_FORCE "valid_to IS NULL AND (ends_at IS NULL OR ends_at > now())"

struct rows {
    spark_lab *lab;
    struct sqlite3_stmt *statement;
    size_t step;         /* see redo_keep() */
    spark_status status; /* check it once rows_next() has returned false */
};

void rows_close(struct rows *rows);
#define AUTO_ROWS(name) CLEANUP(rows_close) struct rows name = {0}

#define db_query(lab, rows, ...) db_query_statement((lab), (rows), DB_STATEMENT(__VA_ARGS__))
bool rows_next(struct rows *rows);
/* NULL for NULL. The text lasts until the next row. */
const char *rows_text(const struct rows *rows, int column);
/* 0 for NULL. */
int64_t rows_integer(const struct rows *rows, int column);

#define db_run(lab, ...) db_run_statement((lab), DB_STATEMENT(__VA_ARGS__))
/* The first column of the first row; 0 without a row. */
#define db_integer(lab, out, ...) db_integer_statement((lab), (out), DB_STATEMENT(__VA_ARGS__))
/* Appends the first column of each row that has one, with ", " between them. */
#define db_text(lab, out, ...) db_text_statement((lab), (out), DB_STATEMENT(__VA_ARGS__))
#define db_strings(lab, out, ...) db_strings_statement((lab), (out), DB_STATEMENT(__VA_ARGS__))
#define db_integers(lab, out, ...) db_integers_statement((lab), (out), DB_STATEMENT(__VA_ARGS__))

/*
 * Makes an array with an object for each row, its fields named as the columns. The last character
 * of a column's name can give its type: "pools*" holds JSON, "pending?" is a boolean, and "until@"
 * is a time.
 */
#define db_json(lab, out, ...) db_json_statement((lab), (out), DB_STATEMENT(__VA_ARGS__))
/* The same, serialised for the caller of a public function: all rows, or the first alone. */
#define db_give_list(lab, json, ...) db_give((lab), (json), false, DB_STATEMENT(__VA_ARGS__))
#define db_give_object(lab, json, ...) db_give((lab), (json), true, DB_STATEMENT(__VA_ARGS__))

/* Runs several statements without parameters. */
MUST_USE spark_status db_script(spark_lab *lab, const char *sql);
/* Turns SQLite's last error into the lab's. */
MUST_USE spark_status db_failure(spark_lab *lab);

MUST_USE spark_status db_query_statement(spark_lab *lab, struct rows *rows,
                                         const struct db_value *statement);
MUST_USE spark_status db_run_statement(spark_lab *lab, const struct db_value *statement);
MUST_USE spark_status db_integer_statement(spark_lab *lab, int64_t *out,
                                           const struct db_value *statement);
MUST_USE spark_status db_text_statement(spark_lab *lab, struct buffer *out,
                                        const struct db_value *statement);
MUST_USE spark_status db_strings_statement(spark_lab *lab, strings *out,
                                           const struct db_value *statement);
MUST_USE spark_status db_integers_statement(spark_lab *lab, integers *out,
                                            const struct db_value *statement);
MUST_USE spark_status db_json_statement(spark_lab *lab, json_t **out,
                                        const struct db_value *statement);
MUST_USE spark_status db_give(spark_lab *lab, char **json, bool first_only,
                              const struct db_value *statement);
