/*
 * Runs statements, for the functions that are made from the .sql files, and for the few statements
 * that must be put together at run time. Only the store includes this.
 *
 *     TRY(sql_run(lab, SQL(buffer_text(&update), name, id)));
 *
 * Outside text reaches SQL only so, as a bound value. store/common.sql says what each result is.
 */
#pragma once

#include "store/rows.h"

// clang-format off
#define SQL_2(x, ...) SQL_1(x), SQL_1(__VA_ARGS__)
#define SQL_3(x, ...) SQL_1(x), SQL_2(__VA_ARGS__)
#define SQL_4(x, ...) SQL_1(x), SQL_3(__VA_ARGS__)
#define SQL_5(x, ...) SQL_1(x), SQL_4(__VA_ARGS__)
#define SQL_6(x, ...) SQL_1(x), SQL_5(__VA_ARGS__)
#define SQL_PICK(a, b, c, d, e, f, name, ...) name
/* A statement: its text, and then a value for each of its parameters. */
#define SQL(...) ((const struct sql_value[]){SQL_PICK(__VA_ARGS__, \
    SQL_6, SQL_5, SQL_4, SQL_3, SQL_2, SQL_1, 0)(__VA_ARGS__), {0}})
// clang-format on
typedef const struct sql_value *sql_statement;

/* Where a row's columns go in its struct. The fields end with FIELD_END. */
struct row_type {
    size_t size;
    const struct row_field {
        enum {
            FIELD_END,
            FIELD_INT,
            FIELD_BOOL,
            FIELD_TEXT,
        } type;
        size_t offset;
    } * fields;
};

spark_status sql_run(spark_lab *lab, sql_statement statement);
spark_status sql_journal(spark_lab *lab, const char *action, sql_statement statement);
spark_status sql_integer(spark_lab *lab, int64_t *out, sql_statement statement);
spark_status sql_bool(spark_lab *lab, bool *out, sql_statement statement);
spark_status sql_text(spark_lab *lab, struct buffer *out, sql_statement statement);
spark_status sql_strings(spark_lab *lab, strings *out, sql_statement statement);
spark_status sql_integers(spark_lab *lab, integers *out, sql_statement statement);
spark_status sql_json(spark_lab *lab, json_t **out, sql_statement statement);
spark_status sql_list(spark_lab *lab, char **out, sql_statement statement);
spark_status sql_object(spark_lab *lab, char **out, sql_statement statement);
/* Replaces the row. */
spark_status sql_row(spark_lab *lab, const struct row_type *type, void *row,
                     sql_statement statement);
/* Appends to a vector. */
spark_status sql_rows(spark_lab *lab, const struct row_type *type, void *items, size_t *count,
                      size_t *capacity, sql_statement statement);

spark_status sql_query(spark_lab *lab, struct rows *rows, sql_statement statement);
bool rows_next(struct rows *rows);
bool rows_read(struct rows *rows, const struct row_type *type, void *row);
/* NULL for NULL. The text lasts until the next row. */
const char *rows_text(const struct rows *rows, int column);
/* 0 for NULL. */
int64_t rows_integer(const struct rows *rows, int column);

/* Runs several statements without parameters. Not for a command's change: they are not redone. */
spark_status sql_script(spark_lab *lab, const char *sql);
/* Turns SQLite's last error into the lab's. */
spark_status sql_failure(spark_lab *lab);
