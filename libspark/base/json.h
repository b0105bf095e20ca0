/* Helpers for building results with jansson. */
#pragma once

#include <jansson.h>

#include "base/vector.h"

/* A JSON string in which bytes that are not UTF-8 have become U+FFFD. NULL text gives null. */
json_t *json_text(const char *text);
json_t *json_bytes(const char *bytes, size_t length);
json_t *json_strings(const strings *list);
/* The string under the key, or "". */
const char *json_field(const json_t *object, const char *key);

/* Loops over the elements of an array, which may be NULL. ITEM_index is the position. */
#define EACH_JSON(item, array)                                                                     \
    for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0)                   \
        for (json_t * (item); ((item) = json_array_get((array), item##_index)); item##_index++)

/* These two take the value over, and fail when it is NULL. */
spark_status json_put(json_t *object, const char *key, json_t *value, struct error *error);
spark_status json_push(json_t *array, json_t *value, struct error *error);
/* Serialises a result for the caller of a public function, who may pass NULL to do without. */
spark_status json_give(const json_t *value, char **json, struct error *error);
