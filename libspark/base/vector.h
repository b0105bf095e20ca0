/* Growing arrays of any type, and lists of strings and of integers built on them. */
#pragma once

#include "base/buffer.h"

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* Appends a zeroed element and gives its address, or NULL. Earlier addresses become stale. */
#define vector_push(vector)                                                                        \
    ((__typeof__((vector)->items))vector_grow(&(vector)->items, &(vector)->count,                  \
                                              &(vector)->capacity, sizeof((vector)->items[0])))

/* Appends an element: TRY(vector_add(&list, error, (struct pair){1, 2})). */
#define vector_add(vector, error, ...)                                                             \
    (vector_push(vector) ? ((vector)->items[(vector)->count - 1] = (__VA_ARGS__), SPARK_OK)        \
                         : fail_memory(error))

/* Loops with `item` pointing at each element in turn. */
#define EACH(item, vector)                                                                         \
    for (__typeof__((vector)->items[0]) *(item) = (vector)->items;                                 \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

void *vector_grow(void *items_address, size_t *count, size_t *capacity, size_t item_size);

/* Owns its strings. */
typedef VECTOR(char *) strings;

spark_status strings_add(strings *list, const char *text, struct error *error);
spark_status strings_addf(strings *list, struct error *error, const char *format, ...) PRINTF(3);
/* Appends the non-empty pieces of the text between any of the separators. */
spark_status strings_split(strings *list, const char *text, const char *separators,
                           struct error *error);
bool strings_contain(const strings *list, const char *text);
/* Sorts bytewise and drops repeats, after which strings_search() works. */
void strings_sort_unique(strings *list);
bool strings_search(const strings *sorted, const char *text);
void strings_join(const strings *list, const char *separator, struct buffer *out);
/* strings_join() for the first `shown` items, followed by " and N more" if there are others. */
void strings_abridge(const strings *list, const char *separator, size_t shown, struct buffer *out);
void strings_free(strings *list);

#define AUTO_STRINGS(name) CLEANUP(strings_free) strings name = {0}

typedef VECTOR(int64_t) integers;

spark_status integers_add(integers *list, int64_t value, struct error *error);
bool integers_contain(const integers *list, int64_t value);
/* Sorts and drops repeats, after which integers_search() works. */
void integers_sort_unique(integers *list);
bool integers_search(const integers *sorted, int64_t value);
/* Appends to `rest` those of the list that are not among the others, which it sorts. */
spark_status integers_without(const integers *list, integers *others, integers *rest,
                              struct error *error);
void integers_free(integers *list);

#define AUTO_INTEGERS(name) CLEANUP(integers_free) integers name = {0}
