/* Which column of a roster holds what. */
#pragma once

#include "import/roster.h"
#include "import/table_file.h"

struct status_column {
    size_t column;
    bool means_left;
};

enum column_content {
    OTHER_DATA,
    SOME_STATUS_WORDS,   /* such as "Registered", beside unknown values */
    MOSTLY_STATUS_CODES, /* such as RE and DD, likewise */
    ONLY_STATUSES,
};

struct roster_layout {
    const struct table *table;
    const struct table_row *header; /* NULL for a plain list */
    size_t key;                     /* the column that names people: one of the next three */
    size_t login, email, id;        /* each may be NO_COLUMN, as may the rest */
    size_t name, first_name, last_name, role;
    struct status_column statuses[4];
    size_t status_count;
    enum column_content
        contents[TABLE_COLUMN_LIMIT]; /* of the other columns, under whatever header */
};

/* Finds the columns under `layout->header` that say who a person is. */
MUST_USE spark_status roster_layout_find(const struct roster_options *options,
                                         struct roster_layout *layout, struct error *error);
/* Then those that say who is enrolled. Adds a note for a status column that it ignores. */
MUST_USE spark_status roster_layout_find_statuses(struct roster_layout *layout, strings *notes,
                                                  struct error *error);
/* Whether the column is none that names people, and none of `statuses`. */
bool roster_column_is_other(const struct roster_layout *layout, size_t column);
/* Refuses the table, naming the columns of the header, or of the row that is most like one. */
MUST_USE spark_status roster_layout_refuse(const struct roster_layout *layout,
                                           const struct roster_options *options,
                                           struct error *error);
/* A cell's value, without the # or ' that guards it from a spreadsheet. */
const char *roster_cell(const struct table *table, const struct table_row *row, size_t column);

/* Reads a file without a header into `list`, and points the layout at that. */
MUST_USE spark_status roster_list_read(const struct table_file *file,
                                       const struct roster_options *options, struct table *list,
                                       struct roster_layout *layout, strings *notes,
                                       struct error *error);
