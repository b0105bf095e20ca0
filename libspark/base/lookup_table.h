/* A hash table from strings, which it copies, to integers. */
#pragma once

#include "base/error.h"

struct lookup_table {
    struct json_t *object; /* NULL while it is empty */
};

bool lookup_table_find(const struct lookup_table *table, const char *key, int64_t *value);
#define lookup_table_has(table, key) lookup_table_find((table), (key), NULL)
/* Adds the key, or replaces its value. */
spark_status lookup_table_set(struct lookup_table *table, const char *key, int64_t value,
                              struct error *error);
void lookup_table_free(struct lookup_table *table);
