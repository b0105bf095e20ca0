/* What the readers of an inventory's formats share. */
#pragma once

#include "import/inventory.h"
#include "import/table_file.h"

enum node_field {
    NODE_FIELD_NAME,
    NODE_FIELD_ADDRESS,
    NODE_FIELD_STORAGE_ADDRESS,
    NODE_FIELD_MAC,
    NODE_FIELD_POOLS,
    NODE_FIELD_COUNT,
};

spark_status inventory_add(struct inventory *inventory, const char *name, size_t line,
                           struct inventory_node **node, struct error *error);
/* Checks a value and takes it. Pools add up; any other field may not change once it is set. */
spark_status inventory_set(struct inventory_node *node, enum node_field field, const char *text,
                           struct error *error);

bool is_ansible_inventory(const char *text);
spark_status inventory_parse_ansible(const char *origin, const char *text,
                                     struct inventory *inventory, struct error *error);
bool is_lease_file(const char *text);
spark_status inventory_read_lease(char *text, size_t line, void *data, struct error *error);

extern const struct vocabulary node_vocabulary;
spark_status inventory_parse_table(const char *origin, const struct table *table,
                                   const struct table_row *header, struct inventory *inventory,
                                   struct error *error);
