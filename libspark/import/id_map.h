/* The table of --map, which says who has each student id. */
#pragma once

#include "import/roster_columns.h"

struct mapped_id {
    const char *id;
    const struct table_row *row;
};

struct id_map {
    struct table_file file;
    struct roster_columns columns;
    VECTOR(struct mapped_id) ids;
};

/* Of the map's columns of ids, takes the one that knows the most of those in the roster. */
spark_status id_map_read(const struct roster_options *options, const struct roster_columns *roster,
                         struct id_map *map, struct error *error);
/* Leading zeros may be missing on either side. Gives NULL for an id that the map lacks. */
spark_status id_map_find(const struct id_map *map, const char *id, const struct mapped_id **found,
                         struct error *error);
void id_map_free(struct id_map *map);

/* The length of an id without the ".0" that it gains by passing for a number. */
size_t id_length(const char *id);
/* Orders ids, taking no notice of case, of leading zeros or of that ".0". */
int id_compare(const char *a, const char *b);
