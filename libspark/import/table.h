/* Rows of trimmed UTF-8 cells. Blank cells and blank rows take no room. */
#pragma once

#include "base/vector.h"
#include "import/heading.h"

enum {
    TABLE_BYTE_LIMIT = 50 * 1024 * 1024,
    TABLE_ROW_LIMIT = 200000,
    TABLE_COLUMN_LIMIT = 16384,
    TABLE_TITLE_LIMIT = 100, /* the header is among this many rows */
};

#define NO_COLUMN SIZE_MAX

struct table_cell {
    uint32_t column;
    uint32_t offset;
};

struct table_row {
    size_t line;
    size_t width; /* in delimited text, the number of fields, blank ones included; else 0 */
    size_t first_cell;
    size_t filled; /* the number of cells that are not blank */
};

struct table {
    char *name; /* of a sheet; else NULL */
    VECTOR(struct table_row) rows;
    VECTOR(struct table_cell) cells;
    struct buffer text;
    bool is_aligned;    /* by spaces, which cannot show a blank cell */
    size_t open_cells;  /* those added since the last row ended */
    size_t broken_line; /* where an unclosed quote ended the reading; else 0 */
};

/* Cells are added from left to right. */
spark_status table_add_cell(struct table *table, size_t column, const char *text, size_t length,
                            struct error *error);
spark_status table_end_row(struct table *table, size_t line, size_t width, struct error *error);
void table_release(struct table *table);

/* "" for a blank cell, and for NO_COLUMN. */
const char *table_text(const struct table *table, const struct table_row *row, size_t column);
/* The same, and "" too for a mark of no value such as N/A. */
const char *table_value(const struct table *table, const struct table_row *row, size_t column);
/* The text and the column of a row's nth filled cell. */
const char *table_nth(const struct table *table, const struct table_row *row, size_t n);
size_t table_nth_column(const struct table *table, const struct table_row *row, size_t n);

/* Loops over the rows below a header, or over all of them when that is NULL. */
#define EACH_ROW_BELOW(row, table, header)                                                         \
    for (const struct table_row *(row) = (header) ? (header) + 1 : (table)->rows.items;            \
         (row) && (row) < (table)->rows.items + (table)->rows.count; (row)++)

/* How much a row looks like a header: 0 when it cannot be one. */
int table_header_score(const struct table *table, const struct table_row *row,
                       const struct vocabulary *vocabulary);
/* The likeliest header, or NULL. */
const struct table_row *table_find_header(const struct table *table,
                                          const struct vocabulary *vocabulary);
/* Whether a row holds no record: a ruler, the header again, a total or a remark. */
bool table_row_is_decoration(const struct table *table, const struct table_row *header,
                             const struct table_row *row, size_t key_column);
/* Refuses a row whose cells a stray separator has pushed out of their columns. */
spark_status table_check_width(const struct table *table, const struct table_row *header,
                               const struct table_row *row, struct error *error);
spark_status table_too_long(struct error *error);
