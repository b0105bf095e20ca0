/* What one row of a roster says. */
#pragma once

#include "import/id_map.h"

enum row_kind {
    ROW_TAKEN,
    ROW_LEFT,       /* someone who is not enrolled */
    ROW_UNRESOLVED, /* someone who may be, but cannot be taken */
    ROW_NOBODY,     /* a comment, a test account */
    ROW_REMARK,     /* a title, a total, or perhaps only a name */
};

struct roster_row {
    struct roster_entry entry;
    enum row_kind kind;
    char *reason; /* for a person, unless the row is taken */
};

/*
 * The row is the caller's to free, whatever the status. `section` starts as NULL, and carries a
 * heading such as "Dropped students" from row to row.
 */
spark_status roster_row_read(const struct roster_options *options,
                             const struct roster_columns *columns, const struct id_map *map,
                             const struct table_row *cells, const char **section,
                             struct roster_row *row, struct error *error);
void roster_entry_free(struct roster_entry *entry);
