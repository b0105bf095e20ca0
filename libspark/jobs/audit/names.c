/* Whom a uid, a login, an address or a path meant at some time. */
#include "base/file.h"
#include "jobs/audit/collect.h"

spark_status past_names_load(spark_lab *lab, struct past_names *names)
{
    TRY(db_spans_by_uid(lab, &names->by_uid));
    TRY(db_spans_by_login(lab, &names->by_login));
    TRY(db_spans_by_address(lab, &names->by_address));
    TRY(db_spans_by_label(lab, &names->by_label));
    return db_spans_by_folder(lab, &names->by_folder);
}

void past_names_free(struct past_names *names)
{
    span_rows_free(&names->by_uid);
    span_rows_free(&names->by_login);
    span_rows_free(&names->by_address);
    span_rows_free(&names->by_label);
    span_rows_free(&names->by_folder);
}

/* The position of the first span whose key is not less than this. */
static size_t first_from(const struct span_rows *list, const char *key)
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

static bool holds_at(const struct span_row *span, int64_t time)
{
    return span->since <= time && (!span->until || time < span->until);
}

const struct span_row *span_at(const struct span_rows *list, const char *key, int64_t time)
{
    static const struct span_row nobody = {.number = NO_UID};
    size_t at = key ? first_from(list, key) : list->count;

    for (; at < list->count && streq(list->items[at].key, key); at++)
        if (holds_at(&list->items[at], time))
            return &list->items[at];
    return &nobody;
}

const char *export_at(const struct span_rows *by_folder, int64_t server_id, const char *path,
                      int64_t time)
{
    const struct span_row *found = NULL;
    size_t end = first_from(by_folder, path);

    while (end < by_folder->count && streq(by_folder->items[end].key, path))
        end++;
    /* A folder sorts before all that is in it, so the walk back meets the nearest one first. */
    while (end-- > 0 && (!found || streq(found->key, by_folder->items[end].key))) {
        const struct span_row *span = &by_folder->items[end];
        if (span->number == server_id && holds_at(span, time) && path_is_within(path, span->key))
            found = span;
    }
    return found ? found->name : NULL;
}
