/* Records the nodes that a table, an Ansible inventory or dnsmasq's leases list. */
#include "command/command.h"
#include "command/node.h"
#include "import/inventory.h"
#include "store/common.h"

static const char *given(const char *text)
{
    return *text ? text : NULL;
}

static spark_status import_node(spark_lab *lab, const struct inventory_node *node,
                                const spark_option *options)
{
    const struct node_values values = {
        .name = node->name,
        .address = given(node->address),
        .storage_address = given(node->storage_address),
        .mac = given(node->mac),
    };
    AUTO_INTEGERS(pools);

    TRY(pools_ensure(lab, &node->pools, &pools));
    TRY(option_pools(lab, options, &pools));
    return node_add(lab, &values, &pools);
}

spark_status cmd_node_import(spark_lab *lab, struct spark_request *request)
{
    const char *path = request->operands[0];
    CLEANUP(inventory_free) struct inventory inventory = {0};
    const char *origin = file_label(path);
    AUTO_INPUT(file, path);

    TRY(lab_read_input(lab, path, TABLE_BYTE_LIMIT, &file.bytes));
    TRY(inventory_read(&file, &inventory, &lab->error));
    lab_note(lab, "%s: %zu node%s (%s)", origin, inventory.nodes.count,
             inventory.nodes.count == 1 ? "" : "s", inventory.format);
    EACH (row, &inventory.skipped)
        lab_note(lab, "%s: skipped %s", origin, *row);
    TRY(change_start(lab));
    EACH (node, &inventory.nodes) {
        spark_status status = import_node(lab, node, request->options);
        if (status != SPARK_OK)
            return lab_fail(lab, status, "%s:%zu: %s", origin, node->line, lab->error.message);
    }
    return nodes_refuse_duplicates(lab);
}
