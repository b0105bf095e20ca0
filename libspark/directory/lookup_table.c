#include "directory/lookup_table.h"

struct lookup_table_slot {
    char *key;
    uint64_t hash;
    int64_t value;
};

/* FNV-1a, with the high bits folded into the low ones that choose the slot. */
static uint64_t hash_of(const char *key)
{
    uint64_t hash = 0xcbf29ce484222325;

    for (; *key; key++)
        hash = (hash ^ (unsigned char)*key) * 0x100000001b3;
    return hash ^ hash >> 32;
}

/* The key's slot, or the empty one where it belongs. */
static struct lookup_table_slot *slot_of(const struct lookup_table *table, const char *key,
                                         uint64_t hash)
{
    for (uint64_t at = hash;; at++) {
        struct lookup_table_slot *slot = &table->slots[at & (table->capacity - 1)];
        if (!slot->key || (slot->hash == hash && streq(slot->key, key)))
            return slot;
    }
}

static spark_status grow(struct lookup_table *table, struct error *error)
{
    struct lookup_table larger = {.count = table->count,
                                  .capacity = table->capacity ? table->capacity * 2 : 64};

    larger.slots = calloc(larger.capacity, sizeof(*larger.slots));
    if (!larger.slots)
        return fail_memory(error);
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].key)
            *slot_of(&larger, table->slots[i].key, table->slots[i].hash) = table->slots[i];
    free(table->slots);
    *table = larger;
    return SPARK_OK;
}

bool lookup_table_find(const struct lookup_table *table, const char *key, int64_t *value)
{
    const struct lookup_table_slot *slot = table->count ? slot_of(table, key, hash_of(key)) : NULL;

    if (!slot || !slot->key)
        return false;
    if (value)
        *value = slot->value;
    return true;
}

spark_status lookup_table_set(struct lookup_table *table, const char *key, int64_t value,
                              struct error *error)
{
    uint64_t hash = hash_of(key);

    if (table->count * 2 >= table->capacity)
        TRY(grow(table, error));
    struct lookup_table_slot *slot = slot_of(table, key, hash);
    if (!slot->key) {
        slot->key = strdup(key);
        if (!slot->key)
            return fail_memory(error);
        slot->hash = hash;
        table->count++;
    }
    slot->value = value;
    return SPARK_OK;
}

void lookup_table_free(struct lookup_table *table)
{
    for (size_t i = 0; i < table->capacity; i++)
        free(table->slots[i].key);
    free(table->slots);
    *table = (struct lookup_table){0};
}
