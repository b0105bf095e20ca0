#include "import/id_map.h"

#include <strings.h>

enum {
    ID_COLUMN_LIMIT = 16,
    REPEAT_LIMIT = 1000,
};

size_t id_length(const char *id)
{
    size_t digits = strspn(id, "0123456789");

    return digits && (streq(id + digits, ".0") || streq(id + digits, ".00")) ? digits : strlen(id);
}

int id_compare(const char *a, const char *b)
{
    a += strspn(a, "0");
    b += strspn(b, "0");

    size_t a_length = id_length(a);
    size_t b_length = id_length(b);
    if (a_length != b_length)
        return a_length < b_length ? -1 : 1;
    return strncasecmp(a, b, a_length);
}

static int compare_mapped(const void *a, const void *b)
{
    return id_compare(((const struct mapped_id *)a)->id, ((const struct mapped_id *)b)->id);
}

static spark_status index_column(struct id_map *map, size_t column, struct error *error)
{
    map->ids.count = 0;
    EACH_ROW_BELOW (row, map->columns.table, map->columns.header) {
        const char *id = roster_cell(map->columns.table, row, column);
        if (!*id)
            continue;
        TRY(vector_add(&map->ids, error, (struct mapped_id){id, row}));
    }
    if (map->ids.count)
        qsort(map->ids.items, map->ids.count, sizeof(struct mapped_id), compare_mapped);
    return SPARK_OK;
}

static const struct mapped_id *find_any(const struct id_map *map, const char *id)
{
    struct mapped_id wanted = {.id = id};

    if (!*id || !map->ids.count)
        return NULL;
    return bsearch(&wanted, map->ids.items, map->ids.count, sizeof(wanted), compare_mapped);
}

static spark_status choose_column(struct id_map *map, const struct roster_columns *roster,
                                  struct error *error)
{
    const struct roster_columns *columns = &map->columns;
    size_t best = NO_COLUMN;
    size_t most = 0;

    for (size_t n = 0, tried = 0; n < columns->header->filled && tried < ID_COLUMN_LIMIT; n++) {
        size_t column = table_nth_column(columns->table, columns->header, n);
        size_t known = 0;
        if (column == columns->key ||
            !word_matches(table_nth(columns->table, columns->header, n),
                          "*id *number *nummer *no identifier identifiant user account"))
            continue;
        tried++;
        TRY(index_column(map, column, error));
        EACH_ROW_BELOW (row, roster->table, roster->header)
            known += find_any(map, roster_cell(roster->table, row, roster->id)) != NULL;
        if (best == NO_COLUMN || known > most) {
            best = column;
            most = known;
        }
    }
    return best == NO_COLUMN ? SPARK_INVALID : index_column(map, best, error);
}

spark_status id_map_read(const struct roster_options *options, const struct roster_columns *roster,
                         struct id_map *map, struct error *error)
{
    struct roster_options own = {.email_domains = options->email_domains,
                                 .can_find_emails = options->can_find_emails};
    struct roster_columns *columns = &map->columns;

    TRY(table_file_read(options->map, &roster_vocabulary, &map->file, error));
    TRY(table_file_choose(&map->file, &roster_vocabulary, &columns->table, &columns->header,
                          error));
    TRY(table_file_check(&map->file, columns->table, columns->header, error));

    spark_status status =
        columns->header ? roster_columns_find(&own, columns, error) : SPARK_INVALID;
    if (status == SPARK_OK)
        status = choose_column(map, roster, error);
    if (status == SPARK_INVALID)
        return fail(
            error, BAD_FILE,
            "%s: a map needs a column of ids and one of logins, under headers such as 'id' and 'login'",
            map->file.origin);
    return status;
}

spark_status id_map_find(const struct id_map *map, const char *id, const struct mapped_id **found,
                         struct error *error)
{
    const struct roster_columns *columns = &map->columns;
    const struct mapped_id *first = find_any(map, id);
    bool has_exact = false;

    *found = NULL;
    if (!first)
        return SPARK_OK;

    const struct mapped_id *end;
    while (first > map->ids.items && id_compare(first[-1].id, id) == 0)
        first--;
    for (end = first; end < map->ids.items + map->ids.count && id_compare(end->id, id) == 0; end++)
        has_exact |= streq(end->id, id);
    if (end - first > REPEAT_LIMIT)
        return fail(error, BAD_FILE, "the id '%.100s' is on over 1000 rows of %s; keep one", id,
                    map->file.origin);
    for (const struct mapped_id *at = first; at < end; at++) {
        if (has_exact && !streq(at->id, id))
            continue;
        if (*found && strcasecmp(roster_cell(columns->table, at->row, columns->key),
                                 roster_cell(columns->table, (*found)->row, columns->key)) != 0)
            return fail(error, BAD_FILE,
                        "the id '%.100s' fits two people, on lines %zu and %zu of %s; mend one", id,
                        (*found)->row->line, at->row->line, map->file.origin);
        TRY(at_line(table_check_width(columns->table, columns->header, at->row, error),
                    map->file.origin, at->row->line, error));
        *found = at;
    }
    return SPARK_OK;
}

void id_map_free(struct id_map *map)
{
    table_file_free(&map->file);
    free(map->ids.items);
    *map = (struct id_map){0};
}
