/* What the functions that are made from the .sql files give. See store/common.sql. */
#pragma once

#include "store/lab.h"

/* Starts each row's struct. `texts` holds its strings. A NULL column is NULL, 0 or false. */
#define ROW_HEAD                                                                                   \
    char *texts;                                                                                   \
    bool found

/* Rows that are read one by one. A row's texts last until the next. */
struct rows {
    spark_lab *lab;
    struct sqlite3_stmt *statement;
    size_t step;         /* see redo_keep() */
    spark_status status; /* check it after the last row */
};

void rows_free(struct rows *rows);
