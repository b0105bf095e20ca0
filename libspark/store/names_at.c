#include "store/names_at.h"

#include "base/file.h"

static spark_status load_spans(spark_lab *lab, spans *list, const char *query)
{
    AUTO(rows, rows);

    TRY(db_query(lab, &rows, query));
    while (rows_next(&rows)) {
        struct span *span = vector_push(list);
        if (!span || !(span->key = strdup(rows_text(&rows, 0))) ||
            !(span->name = strdup(rows_text(&rows, 1))))
            return fail_memory(&lab->error);
        span->number = rows_integer(&rows, 2);
        span->from = rows_integer(&rows, 3);
        span->to = rows_text(&rows, 4) ? rows_integer(&rows, 4) : INT64_MAX;
    }
    return rows.status;
}

spark_status history_load(spark_lab *lab, struct history *history)
{
    TRY(load_spans(
        lab, &history->by_uid,
        "SELECT CAST(uid AS TEXT), login, uid, valid_from, valid_to FROM identity_spans ORDER BY 1"));
    /* Of two who had one login, the earlier comes first: a first login has no known beginning. */
    TRY(load_spans(lab, &history->by_login,
                   "SELECT login, login, uid, valid_from, valid_to FROM identity_spans"
                   " ORDER BY 1, valid_to NULLS LAST"));
    TRY(load_spans(lab, &history->by_address,
                   "SELECT a.address, name, id, valid_from, valid_to"
                   " FROM storage_addresses a JOIN hosts ON id = node_id ORDER BY 1"));
    TRY(load_spans(
        lab, &history->by_label,
        "SELECT pseudo_path, path, 0, 0, NULL FROM ganesha_ids ORDER BY 1, number DESC"));
    return load_spans(lab, &history->by_folder,
                      "SELECT path, name, server_id, 0, removed_at FROM exports"
                      " WHERE path IS NOT NULL ORDER BY 1, removed_at NULLS LAST");
}

static void spans_free(spans *list)
{
    EACH (span, list) {
        free(span->key);
        free(span->name);
    }
    free(list->items);
}

void history_free(struct history *history)
{
    spans_free(&history->by_uid);
    spans_free(&history->by_login);
    spans_free(&history->by_address);
    spans_free(&history->by_label);
    spans_free(&history->by_folder);
}

/* The position of the first span whose key is not less than this. */
static size_t first_from(const spans *list, const char *key)
{
    size_t low = 0;

    for (size_t high = list->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(list->items[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct span *span_at(const spans *list, const char *key, int64_t time)
{
    for (size_t i = first_from(list, key); i < list->count && streq(list->items[i].key, key); i++)
        if (list->items[i].from <= time && time < list->items[i].to)
            return &list->items[i];
    return NULL;
}

const char *export_at(const struct history *history, int64_t server_id, const char *path,
                      int64_t time)
{
    const struct span *found = NULL;

    /* A folder sorts before all that is in it, so the walk back meets the nearest one first. */
    size_t end = first_from(&history->by_folder, path);
    while (end < history->by_folder.count && streq(history->by_folder.items[end].key, path))
        end++;
    while (end-- > 0) {
        const struct span *span = &history->by_folder.items[end];
        if (found && !streq(found->key, span->key))
            break;
        if (span->number == server_id && time < span->to && path_is_within(path, span->key))
            found = span;
    }
    return found ? found->name : NULL;
}
