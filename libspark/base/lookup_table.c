#include "base/lookup_table.h"

#include <jansson.h>

bool lookup_table_find(const struct lookup_table *table, const char *key, int64_t *value)
{
    const json_t *found = json_object_get(table->object, key);

    if (found && value)
        *value = json_integer_value(found);
    return found;
}

spark_status lookup_table_set(struct lookup_table *table, const char *key, int64_t value,
                              struct error *error)
{
    if (!table->object)
        table->object = json_object();
    if (json_object_set_new_nocheck(table->object, key, json_integer(value)) != 0)
        return fail_memory(error);
    return SPARK_OK;
}

void lookup_table_free(struct lookup_table *table)
{
    json_decref(TAKE(table->object));
}
