/* What the functions that are made from the .sql files give. See store/common.sql. */
#pragma once

#include "store/lab.h"

/* Starts each row's struct. `texts` holds its strings. A NULL column is NULL, 0 or false. */
#define ROW_HEAD                                                                                   \
    char *texts;                                                                                   \
    bool found

/* What a statement binds: a string as text, NULL as NULL, and anything else as an integer. */
struct sql_value {
    enum {
        SQL_END,
        SQL_TEXT,
        SQL_INTEGER,
    } type;
    const char *text;
    int64_t integer;
};

static inline struct sql_value sql_text_value(const char *text)
{
    return (struct sql_value){.type = SQL_TEXT, .text = text};
}

static inline struct sql_value sql_int_value(int64_t integer)
{
    return (struct sql_value){.type = SQL_INTEGER, .integer = integer};
}

#define sql_bool_value sql_int_value
// clang-format off
#define SQL_1(x) _Generic((x), char *: sql_text_value, const char *: sql_text_value, \
                               void *: sql_text_value, default: sql_int_value)(x)
// clang-format on

/* Rows that are read one by one. A row's texts last until the next. */
struct rows {
    spark_lab *lab;
    struct sqlite3_stmt *statement;
    size_t step;         /* see redo_keep() */
    spark_status status; /* check it after the last row */
};

void rows_free(struct rows *rows);
