#include "command/node.h"

#include <ctype.h>
#include <net/if.h>

#include "base/address.h"
#include "base/hostlist.h"
#include "base/names.h"
#include "base/text.h"
#include "store/common.h"

/* The values in the spelling that is stored. */
struct parsed_values {
    struct address storage;
    char mac[MAC_TEXT_SIZE];
    struct node_values values;
};

static spark_status parse_values(spark_lab *lab, const struct node_values *values,
                                 struct parsed_values *parsed)
{
    parsed->values = *values;
    parsed->storage.prefix = -1;
    if (values->address)
        TRY(check_host_address(values->address, &lab->error));
    if (values->storage_address) {
        TRY(address_parse(values->storage_address, &parsed->storage, &lab->error));
        parsed->values.storage_address = parsed->storage.text;
    }
    if (values->mac) {
        TRY(mac_parse(values->mac, parsed->mac, &lab->error));
        parsed->values.mac = parsed->mac;
    }
    return SPARK_OK;
}

static spark_status set_values(spark_lab *lab, int64_t id, const struct parsed_values *parsed)
{
    const struct node_values *values = &parsed->values;

    if (parsed->storage.prefix >= 0)
        TRY(record_set(lab, (&(struct record){"nodes", id, "node.set", values->name}),
                       "storage_prefix", parsed->storage.prefix));
    if (values->address)
        TRY(record_set(lab, (&(struct record){"hosts", id, "node.set", values->name}), "address",
                       values->address));
    if (values->mac)
        TRY(record_set(lab, (&(struct record){"nodes", id, "node.set", values->name}), "mac",
                       values->mac));
    return values->storage_address ? storage_address_set(lab, id, values->storage_address)
                                   : SPARK_OK;
}

spark_status node_set_values(spark_lab *lab, int64_t id, const struct node_values *values)
{
    struct parsed_values parsed;

    TRY(parse_values(lab, values, &parsed));
    return set_values(lab, id, &parsed);
}

spark_status node_add(spark_lab *lab, const struct node_values *given, const integers *pools)
{
    struct parsed_values parsed;
    const struct node_values *values = &parsed.values;
    int64_t id;

    TRY(check_host_name(given->name, &lab->error));
    TRY(parse_values(lab, given, &parsed));
    TRY(fail_if(
        lab, SPARK_INVALID,
        "SELECT name || ' exists with another address or MAC; `sparklab node set` changes them'"
        " FROM current_nodes WHERE name = ? AND (address != ? OR storage_address != ? OR mac != ?)",
        values->name, values->address, values->storage_address, values->mac));
    TRY(db_integer(lab, &id, "SELECT id FROM current_nodes WHERE name = ?", values->name));
    if (!id) {
        TRY(db_integer(
            lab, &id,
            "INSERT INTO hosts (kind, name, address) VALUES ('node', ?1, coalesce(?2, ?1)) RETURNING id",
            values->name, values->address));
        TRY(db_record(
            lab, "node.add",
            "INSERT INTO nodes (id, mac) VALUES (?, ?) RETURNING ?, ? || coalesce(', ' || mac, '')",
            id, values->mac, values->name, values->address ? values->address : values->name));
        if (!pools->count)
            TRY(pool_add_node(lab, POOL_DEFAULT, id));
    }
    TRY(set_values(lab, id, &parsed));
    return node_join_pools(lab, id, pools, false);
}

spark_status nodes_refuse_duplicates(spark_lab *lab)
{
    return fail_if(
        lab, SPARK_INVALID,
        "SELECT format('duplicate address %s: %s cannot share it', value, group_concat(name, ' and '))"
        " FROM (SELECT name, lower(address) AS value FROM current_nodes UNION SELECT name, storage_address"
        " FROM current_nodes UNION SELECT name, mac FROM current_nodes) WHERE value IS NOT NULL"
        " GROUP BY value HAVING count(*) > 1 LIMIT 1");
}

/* The nodes of one command, with a value each from the options that take ranges. */
struct node_table {
    strings names;
    strings addresses;
    strings storage_addresses;
    strings macs;
};

static void table_free(struct node_table *table)
{
    strings_free(&table->names);
    strings_free(&table->addresses);
    strings_free(&table->storage_addresses);
    strings_free(&table->macs);
}

static spark_status read_column(spark_lab *lab, const spark_option *options, const char *name,
                                size_t count, strings *column)
{
    const char *text = option_text(options, name);

    if (!text)
        return SPARK_OK;
    TRY(hostlist_expand(text, column, &lab->error));
    if (column->count != count)
        return lab_fail(
            lab, SPARK_INVALID,
            "--%s %s gives %zu for %zu node%s; each needs its own, so give a list or a range of the same length",
            name, text, column->count, count, count == 1 ? "" : "s");
    return SPARK_OK;
}

static spark_status read_columns(spark_lab *lab, const spark_option *options,
                                 struct node_table *table)
{
    TRY(read_column(lab, options, "address", table->names.count, &table->addresses));
    TRY(read_column(lab, options, "storage-address", table->names.count,
                    &table->storage_addresses));
    return read_column(lab, options, "mac", table->names.count, &table->macs);
}

static struct node_values row_of(const struct node_table *table, size_t row)
{
    return (struct node_values){
        .name = table->names.items[row],
        .address = table->addresses.count ? table->addresses.items[row] : NULL,
        .storage_address =
            table->storage_addresses.count ? table->storage_addresses.items[row] : NULL,
        .mac = table->macs.count ? table->macs.items[row] : NULL,
    };
}

spark_status spark_node_add(spark_lab *lab, const char *hosts, const spark_option *options)
{
    CLEANUP(table_free) struct node_table table = {0};
    AUTO_INTEGERS(pools);

    TRY(change_enter(lab, options, "address= storage-address= pool* mac="));
    TRY(hostlist_expand(hosts, &table.names, &lab->error));
    TRY(read_columns(lab, options, &table));
    TRY(option_pools(lab, options, &pools));
    for (size_t row = 0; row < table.names.count; row++) {
        struct node_values values = row_of(&table, row);
        TRY(node_add(lab, &values, &pools));
    }
    return nodes_refuse_duplicates(lab);
}

spark_status node_accept_accounts(spark_lab *lab, int64_t node_id)
{
    return db_record(lab, "node.accept-admin",
                     "UPDATE host_accounts SET accepted = 1 WHERE host_id = ?1"
                     " AND login IN (SELECT login FROM unaccepted_accounts WHERE host_id = ?1)"
                     " RETURNING (SELECT name FROM hosts WHERE id = host_id), login",
                     node_id);
}

static spark_status check_interface(spark_lab *lab, const char *name)
{
    size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");

    if (!isalpha((unsigned char)*name) || name[length] || length >= IF_NAMESIZE)
        return lab_fail(lab, SPARK_INVALID,
                        "bad interface '%.64s': give a name such as enp1s0f0np0, or 'none'", name);
    return SPARK_OK;
}

static spark_status set_interface(spark_lab *lab, const struct record *node,
                                  const spark_option *options)
{
    const char *interface = option_text(options, "storage-interface");
    int64_t mtu;

    if (streq(interface, "none")) {
        TRY(record_set(lab, node, "storage_interface", NULL));
        TRY(record_set(lab, node, "mtu", NULL));
    } else if (interface) {
        TRY(check_interface(lab, interface));
        TRY(record_set(lab, node, "storage_interface", interface));
    }
    if (option_text(options, "mtu")) {
        TRY(parse_number("MTU", option_text(options, "mtu"), 1280, 65535, &mtu, &lab->error));
        TRY(record_set(lab, node, "mtu", mtu));
    }
    return fail_if(
        lab, SPARK_INVALID,
        "SELECT CASE WHEN storage_interface IS NULL THEN iif(mtu, 'an MTU for ' || name || ' needs --storage-interface', NULL)"
        " WHEN storage_address IN (address, peer_address) THEN storage_address || ' is the management address of ' || name || ', which sparklab never sets'"
        " WHEN storage_address IS NULL OR storage_prefix IS NULL"
        " THEN 'to set an interface of ' || name || ', give its address with the prefix length: --storage-address 10.1.0.7/24'"
        " END FROM current_nodes WHERE id = ?",
        node->id);
}

static spark_status set_node(spark_lab *lab, int64_t id, const struct node_values *values,
                             const integers *pools, const spark_option *options)
{
    const char *transport = option_text(options, "transport");

    if (values->address || values->mac)
        TRY(fail_if(
            lab, SPARK_REFUSED,
            "SELECT format('%s is being installed from the network under its present address and MAC; finish or cancel that first', name)"
            " FROM reimages JOIN current_nodes n ON n.id = node_id WHERE node_id = ?1 AND finished_at IS NULL"
            " AND method = 'pxe' AND step IN ('reboot', 'install') AND failure IS NULL",
            id));
    TRY(node_set_values(lab, id, values));
    TRY(set_interface(lab, &(struct record){"nodes", id, "node.set", values->name}, options));
    if (values->address)
        TRY(integers_add(&lab->effects.hosts_to_check, id, &lab->error));
    if (transport)
        TRY(record_set(lab, (&(struct record){"nodes", id, "node.set", values->name}), "transport",
                       streq(transport, "tcp") ? transport : NULL));
    if (option_flag(options, "accept-admins"))
        TRY(node_accept_accounts(lab, id));
    return node_join_pools(lab, id, pools, pools->count);
}

spark_status spark_node_set(spark_lab *lab, const char *hosts, const spark_option *options)
{
    CLEANUP(table_free) struct node_table table = {0};
    AUTO_INTEGERS(ids);
    AUTO_INTEGERS(pools);

    TRY(change_enter(
        lab, options,
        "address= storage-address= pool* mac= transport= storage-interface= mtu= accept-admins"));
    TRY(require_options(lab, options));
    TRY(option_check_choice(options, "transport", "rdma|tcp", &lab->error));
    TRY(find_nodes(lab, hosts, &ids));
    EACH (id, &ids)
        TRY(db_strings(lab, &table.names, "SELECT name FROM hosts WHERE id = ?", *id));
    TRY(read_columns(lab, options, &table));
    TRY(option_pools(lab, options, &pools));
    for (size_t row = 0; row < ids.count && row < table.names.count; row++) {
        struct node_values values = row_of(&table, row);
        TRY(set_node(lab, ids.items[row], &values, &pools, options));
    }
    return nodes_refuse_duplicates(lab);
}

static spark_status remove_node(spark_lab *lab, int64_t id, bool force)
{
    const integers none = {0};

    if (!force)
        TRY(fail_if(
            lab, SPARK_REFUSED,
            "SELECT format('%s is assigned to %s: release it first, or pass --force', " NODE_NAME
            ", " USER_LOGIN ") FROM assignments WHERE node_id = ? AND " OPEN,
            id));
    TRY(assignments_close(lab, id, 0));
    TRY(node_join_pools(lab, id, &none, true));
    TRY(storage_address_set(lab, id, NULL));
    TRY(db_run(lab, "DELETE FROM node_targets WHERE node_id = ?", id));
    return db_record(lab, "node.remove",
                     "UPDATE hosts SET removed_at = now() WHERE id = ? RETURNING name, ''", id);
}

spark_status spark_node_remove(spark_lab *lab, const char *hosts, const spark_option *options)
{
    AUTO_STRINGS(names);

    TRY(change_enter(lab, options, "force"));
    TRY(hostlist_expand(hosts, &names, &lab->error));
    EACH (name, &names) {
        AUTO_INTEGERS(ids);
        TRY(find_removed_host(lab, "node", *name, &ids));
        bool gone = ids.count;
        if (!gone)
            TRY(find_nodes(lab, *name, &ids));
        EACH (id, &ids) {
            if (!gone)
                TRY(remove_node(lab, *id, option_flag(options, "force")));
            TRY(clean_host_at_commit(lab, *id));
        }
    }
    return SPARK_OK;
}
