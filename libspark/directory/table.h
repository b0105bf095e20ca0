/* A hash table from strings, which it copies, to integers. */
#pragma once

#include "base/error.h"

struct table {
    struct table_slot *slots;
    size_t count;
    size_t capacity;
};

bool table_find(const struct table *table, const char *key, int64_t *value);
/* Adds the key, or replaces its value. */
MUST_USE spark_status table_set(struct table *table, const char *key, int64_t value,
                                struct error *error);
void table_free(struct table *table);
