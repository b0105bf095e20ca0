/* A hash table from strings, which it copies, to integers. */
#pragma once

#include "base/error.h"

struct lookup_table {
    struct lookup_table_slot *slots;
    size_t count;
    size_t capacity;
};

bool lookup_table_find(const struct lookup_table *table, const char *key, int64_t *value);
/* Adds the key, or replaces its value. */
MUST_USE spark_status lookup_table_set(struct lookup_table *table, const char *key, int64_t value,
                                       struct error *error);
void lookup_table_free(struct lookup_table *table);
