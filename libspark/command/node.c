#include "command/node.h"

#include <ctype.h>
#include <net/if.h>

#include "base/address.h"
#include "base/hostlist.h"
#include "base/names.h"
#include "base/text.h"
#include "command/command.h"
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

static spark_status cmd_node_add(spark_lab *lab, struct spark_request *request)
{
    CLEANUP(table_free) struct node_table table = {0};
    AUTO_INTEGERS(pools);

    TRY(hostlist_expand(request->operands[0], &table.names, &lab->error));
    TRY(read_columns(lab, request->options, &table));
    TRY(option_pools(lab, request->options, &pools));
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

static spark_status cmd_node_set(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    CLEANUP(table_free) struct node_table table = {0};
    AUTO_INTEGERS(ids);
    AUTO_INTEGERS(pools);

    TRY(require_options(lab, options));
    TRY(find_nodes(lab, request->operands[0], &ids));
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

static spark_status cmd_node_remove(spark_lab *lab, struct spark_request *request)
{
    AUTO_STRINGS(names);

    TRY(hostlist_expand(request->operands[0], &names, &lab->error));
    EACH (name, &names) {
        AUTO_INTEGERS(ids);
        TRY(find_removed_host(lab, "node", *name, &ids));
        bool gone = ids.count;
        if (!gone)
            TRY(find_nodes(lab, *name, &ids));
        EACH (id, &ids) {
            if (!gone)
                TRY(remove_node(lab, *id, option_flag(request->options, "force")));
            TRY(clean_host_at_commit(lab, *id));
        }
    }
    return SPARK_OK;
}

// clang-format off
#define ADDRESS_OPTIONS                                                                            \
    {"address", "ADDR", "where it answers SSH; a range gives each node its own"},                  \
    {"storage-address", "ADDR", "its address on the storage network; a range likewise"},           \
    {"mac", "MAC", "the MAC of its management port"}
#define ACCEPT_ADMINS {"accept-admins", NULL, "trust its local members of sudo and docker with everyone's files"}

const struct spark_noun node_noun = {"node", "The Sparks", COMMANDS(
    {
        .verb = "add",
        .operands = "HOSTS",
        .summary = "Record nodes",
        .details = "Without --address, a node is reached by its name. Without --storage-address, enrolment finds it. Without --pool, it joins the pool default, which everyone may use.",
        .example = "node add 'spark[001-100]' --address '10.0.0.[11-110]' --pool teaching",
        .options = OPTIONS(ADDRESS_OPTIONS, {"pool", "POOL...", "a pool to join; may be repeated"}),
        .run = cmd_node_add, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "import",
        .operands = "FILE",
        .summary = "Record the nodes of a table, an Ansible inventory or dnsmasq's leases",
        .details = "A table has the columns name, address, storage_address, pool and mac; only the first is needed. The file - is standard input.",
        .example = "node import sparks.csv",
        .options = OPTIONS({"pool", "POOL...", "a pool for all of them to join; may be repeated"}),
        .run = cmd_node_import, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_SLOW,
    }, {
        .verb = "enroll",
        .operands = "HOSTS",
        .summary = "Make the first contact, and configure the nodes",
        .details = "Logs in with your key, agent or password, pins the host key, and installs sparklab's own key and the packages that are missing.",
        .example = "node enroll @teaching --ssh-user admin",
        .options = enroll_options,
        .more_options = OPTIONS(ACCEPT_ADMINS, {"reinstalled", NULL, "it has a fresh system, so root that users had is gone"}),
        .run = cmd_node_enroll, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_SLOW,
    }, {
        .verb = "list",
        .summary = "List the nodes",
        .example = "node list --json",
        .run = cmd_node_list, .kind = SPARK_READS, .who = ALL_ROLES,
        .columns = COLUMNS(
            {"name", "NAME", SPARK_TEXT}, {"address", "ADDRESS", SPARK_TEXT},
            {"storage_address", "STORAGE", SPARK_TEXT}, {"pools", "POOLS", SPARK_TEXT},
            {"owners", "OWNERS", SPARK_TEXT}, {"state", "STATE", SPARK_TEXT},
            {"pending", "PENDING", SPARK_TEXT}),
    }, {
        .verb = "show",
        .operands = "NAME",
        .summary = "Show one node",
        .example = "node show spark007",
        .run = cmd_node_show, .kind = SPARK_READS, .who = ALL_ROLES,
    }, {
        .verb = "set",
        .operands = "HOSTS",
        .summary = "Change nodes",
        .example = "node set spark007 --storage-address 10.1.0.17",
        .options = OPTIONS(
            ADDRESS_OPTIONS,
            {"pool", "POOL...", "its only pools; may be repeated"},
            {"transport", "rdma|tcp", "tcp makes it mount over TCP even where the server has RDMA"},
            {"storage-interface", "NAME", "have sparklab put the storage address on this port, or 'none'"},
            {"mtu", "BYTES", "and set that port's MTU"},
            ACCEPT_ADMINS),
        .run = cmd_node_set, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "remove",
        .operands = "HOSTS",
        .summary = "Withdraw their exports and take sparklab's files off them",
        .details = "A node that does not answer stays pending, until an apply or a sync has cleaned it or `sparklab node forget` gives it up.",
        .example = "node remove spark100",
        .options = OPTIONS({"force", NULL, "even if one is assigned"}),
        .run = cmd_node_remove, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "forget",
        .operands = "HOSTS",
        .summary = "Say that removed nodes are gone for good",
        .details = "sparklab no longer tries to clean them, and gives exports to the nodes that have taken their addresses. So they must be off, or have other addresses. A node in the lab with the same name is not touched.",
        .example = "node forget spark100",
        .run = cmd_node_forget, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "run",
        .operands = "HOSTS -- COMMAND...",
        .summary = "Run a shell command on hosts, as root",
        .details = "Hosts with the same output are shown together. The exit status is 1 if any failed.",
        .example = "node run @teaching -- nvidia-smi -L",
        .options = OPTIONS(
            {"timeout", "SECONDS", "stop waiting after this long"},
            {"no-sudo", NULL, "run it as the management account"}),
        .run = cmd_node_run, .kind = SPARK_ACTS, .who = ADMINS, .flags = SPARK_ALONE,
    }, {
        .verb = "assign",
        .operands = "HOSTS LOGIN...",
        .summary = "Give nodes to these people alone",
        .details = "Whoever used a node before loses their processes and scratch on it. The new owner's files reach it once it has confirmed that.",
        .example = "node assign spark007 ada --until 2027-03-19",
        .options = OPTIONS(
            {"sudo", NULL, "give them root; the node must then be reinstalled before others use it"},
            {"until", "DATE", "when it goes back to its pools, or 'never'"}),
        .run = cmd_node_assign, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "release",
        .operands = "HOSTS",
        .summary = "Return nodes to their pools",
        .details = "The owners lose their processes and scratch there.",
        .example = "node release spark007",
        .run = cmd_node_release, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "quarantine",
        .operands = "HOSTS",
        .summary = "Cut nodes off from the lab's files at once",
        .details = "The servers withdraw every export, whether or not the nodes answer. Where they do, the users' logins are refused and their processes ended. Scratch is kept, and the management account still gets in.",
        .example = "node quarantine spark007 --reason 'unknown process'",
        .run = cmd_node_quarantine, .kind = SPARK_CHANGES, .who = OPERATORS,
    }, {
        .verb = "resume",
        .operands = "HOSTS",
        .summary = "End a quarantine",
        .example = "node resume spark007",
        .run = cmd_node_resume, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "reimage",
        .operands = "HOSTS",
        .summary = "Give nodes a new system, or clear what users left on them",
        .details = "It checks the nodes and asks, then drains them, withdraws their exports, installs, configures, and tries a write as a real user. pxe boots an image from the network, usb makes a seed for someone at the desk, and hook runs reimage.install_hook. reset keeps the system, and is refused where a user had root. Homes, pools and owners stay. A node whose step fails stays out of service, and the same command resumes.",
        .example = "node reimage 'spark[01-08]' --image fall26",
        .options = OPTIONS(
            {"method", "pxe|usb|hook|reset", "how; by default the setting reimage.method"},
            {"image", "NAME", "by default the newest for each node's vendor"},
            {"force", NULL, "even if a node does not answer, or is in use; its users are warned first"},
            {"timeout", "SECONDS", "how long to wait for a new system"},
            {"restart", NULL, "give up an unfinished reimage, and begin anew"},
            {"cancel", NULL, "end an unfinished reimage, and return the node to service as it is"}),
        .run = cmd_node_reimage, .kind = SPARK_DESTROYS, .who = ADMINS, .flags = SPARK_SLOW,
    }, {
        .verb = "replace",
        .operands = "NAME",
        .summary = "Put a new unit in a dead one's place",
        .details = "The new unit is enrolled, gets the node's pools and owners, and is verified. The old one must be gone for good, and its serial stays in the history. For a unit that cannot be logged in to yet, give --blank and --mac, and then run `sparklab node reimage`.",
        .example = "node replace spark007 --ssh-user admin",
        .options = enroll_options,
        .more_options = OPTIONS(
            {"address", "ADDR", "where the new unit answers SSH, if not where the old one did"},
            {"storage-address", "ADDR", "likewise, its address on the storage network"},
            {"mac", "MAC", "the MAC that its management port must have"},
            {"serial", "TEXT", "the serial that it must have"},
            {"blank", NULL, "only record the new unit"},
            ACCEPT_ADMINS),
        .run = cmd_node_replace, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_SLOW,
    })};
// clang-format on
