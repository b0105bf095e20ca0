#include "base/vector.h"

void *vector_grow(void *items_address, size_t *count, size_t *capacity, size_t item_size)
{
    char *items;

    memcpy(&items, items_address, sizeof(items));
    if (*count == *capacity) {
        size_t larger = *capacity ? *capacity * 2 : 4;
        items = reallocarray(items, larger, item_size);
        if (!items)
            return NULL;
        memcpy(items_address, &items, sizeof(items));
        *capacity = larger;
    }
    return memset(items + (*count)++ * item_size, 0, item_size);
}

static spark_status adopt(strings *list, char *text, struct error *error)
{
    char **slot = text ? vector_push(list) : NULL;

    if (!slot) {
        free(text);
        return fail_memory(error);
    }
    *slot = text;
    return SPARK_OK;
}

spark_status strings_add(strings *list, const char *text, struct error *error)
{
    return adopt(list, strdup(text), error);
}

spark_status strings_addf(strings *list, struct error *error, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    return adopt(list, buffer_take(&text), error);
}

spark_status strings_split(strings *list, const char *text, const char *separators,
                           struct error *error)
{
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        size_t length = strcspn(text, separators);
        TRY(adopt(list, strndup(text, length), error));
        text += length;
    }
    return SPARK_OK;
}

bool strings_contain(const strings *list, const char *text)
{
    EACH (item, list)
        if (streq(*item, text))
            return true;
    return false;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void strings_sort_unique(strings *list)
{
    size_t kept = 1;

    if (list->count < 2)
        return;
    qsort(list->items, list->count, sizeof(char *), compare_strings);
    for (size_t i = 1; i < list->count; i++) {
        if (streq(list->items[i], list->items[kept - 1]))
            free(list->items[i]);
        else
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

bool strings_search(const strings *sorted, const char *text)
{
    return sorted->count &&
           bsearch(&text, sorted->items, sorted->count, sizeof(char *), compare_strings);
}

void strings_join(const strings *list, const char *separator, struct buffer *out)
{
    strings_abridge(list, separator, SIZE_MAX, out);
}

void strings_abridge(const strings *list, const char *separator, size_t shown, struct buffer *out)
{
    for (size_t i = 0; i < list->count && i < shown; i++) {
        buffer_add(out, i ? separator : "");
        buffer_add(out, list->items[i]);
    }
    if (list->count > shown)
        buffer_printf(out, " and %zu more", list->count - shown);
}

void strings_free(strings *list)
{
    EACH (item, list)
        free(*item);
    free(list->items);
    *list = (strings){0};
}

spark_status integers_add(integers *list, int64_t value, struct error *error)
{
    return vector_add(list, error, value);
}

bool integers_contain(const integers *list, int64_t value)
{
    EACH (item, list)
        if (*item == value)
            return true;
    return false;
}

static int compare_integers(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a;
    int64_t right = *(const int64_t *)b;

    return (left > right) - (left < right);
}

void integers_sort_unique(integers *list)
{
    size_t kept = 1;

    if (list->count < 2)
        return;
    qsort(list->items, list->count, sizeof(int64_t), compare_integers);
    for (size_t i = 1; i < list->count; i++)
        if (list->items[i] != list->items[kept - 1])
            list->items[kept++] = list->items[i];
    list->count = kept;
}

bool integers_search(const integers *sorted, int64_t value)
{
    return sorted->count &&
           bsearch(&value, sorted->items, sorted->count, sizeof(int64_t), compare_integers);
}

spark_status integers_without(const integers *list, integers *others, integers *rest,
                              struct error *error)
{
    integers_sort_unique(others);
    EACH (item, list)
        if (!integers_search(others, *item))
            TRY(integers_add(rest, *item, error));
    return SPARK_OK;
}

void integers_free(integers *list)
{
    free(list->items);
    *list = (integers){0};
}
