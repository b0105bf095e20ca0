/* Adds, changes, lists and removes nodes. */
#include <ctype.h>
#include <net/if.h>

#include "apply/local_accounts.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "command/command.h"
#include "store/facts.h"
#include "store/lookup.h"
#include "store/nodes.h"

#define INTERFACE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* The options that take a range, which gives each node its own value. */
static const char *const ranged[] = {"address", "storage-address", "mac"};

struct node_table {
    strings names;
    strings columns[ARRAY_SIZE(ranged)];
};

static void node_table_free(struct node_table *table)
{
    strings_free(&table->names);
    for (size_t i = 0; i < ARRAY_SIZE(ranged); i++)
        strings_free(&table->columns[i]);
}

static spark_status read_columns(spark_lab *lab, const spark_option *options,
                                 struct node_table *table)
{
    size_t count = table->names.count;

    for (size_t i = 0; i < ARRAY_SIZE(ranged); i++) {
        const char *text = option_text(options, ranged[i]);
        if (text)
            TRY(hostlist_expand(text, &table->columns[i], &lab->error));
        if (text && table->columns[i].count != count)
            return lab_fail(
                lab, BAD_USAGE,
                "--%s %s gives %zu for %zu node%s; each needs its own, so give a list or a range of the same length",
                ranged[i], text, table->columns[i].count, count, count == 1 ? "" : "s");
    }
    return SPARK_OK;
}

static struct node_values row_of(const struct node_table *table, size_t row)
{
    const char *cells[ARRAY_SIZE(ranged)];

    for (size_t i = 0; i < ARRAY_SIZE(ranged); i++)
        cells[i] = table->columns[i].count ? table->columns[i].items[row] : NULL;
    return (struct node_values){table->names.items[row], cells[0], cells[1], cells[2]};
}

static spark_status cmd_node_add(spark_lab *lab, struct spark_request *request)
{
    AUTO(node_table, table);
    AUTO_INTEGERS(pools);

    TRY(hostlist_expand(request->operands[0], &table.names, &lab->error));
    TRY(read_columns(lab, request->options, &table));
    TRY(option_pools(lab, request->options, &pools));
    for (size_t row = 0; row < table.names.count; row++)
        TRY(node_add(lab, row_of(&table, row), &pools));
    return nodes_refuse_duplicates(lab);
}

static spark_status set_interface(spark_lab *lab, const struct record *node,
                                  const spark_option *options)
{
    const char *interface = option_text(options, "storage-interface");
    AUTO(node_network_row, now);
    int64_t mtu;

    if (streq(interface, "none")) {
        TRY(record_set(lab, node, "storage_interface", NULL));
        TRY(record_set(lab, node, "mtu", NULL));
    } else if (interface) {
        if (!isalpha((unsigned char)*interface) || strlen(interface) >= IF_NAMESIZE ||
            interface[strspn(interface, INTERFACE_CHARACTERS)])
            return lab_fail(lab, BAD_VALUE,
                            "bad interface '%.64s': give a name such as enp1s0f0np0, or 'none'",
                            interface);
        TRY(record_set(lab, node, "storage_interface", interface));
    }
    if (option_text(options, "mtu")) {
        TRY(parse_number("MTU", option_text(options, "mtu"), 1280, 65535, &mtu, &lab->error));
        TRY(record_set(lab, node, "mtu", mtu));
    }
    TRY(db_node_network(lab, node->id, &now));
    if (!now.storage_interface)
        return now.mtu
                   ? lab_fail(lab, BAD_USAGE, "an MTU for %s needs --storage-interface", now.name)
                   : SPARK_OK;
    if (now.storage_address &&
        (streq(now.storage_address, now.address) || streq(now.storage_address, now.peer_address)))
        return lab_fail(lab, BAD_VALUE,
                        "%s is the management address of %s, which sparklab never sets",
                        now.storage_address, now.name);
    if (!now.storage_address || !now.has_prefix)
        return lab_fail(lab, BAD_USAGE,
                        "to set an interface of %s, give its address with the prefix length:"
                        " --storage-address 10.1.0.7/24",
                        now.name);
    return SPARK_OK;
}

static spark_status set_node(spark_lab *lab, struct spark_request *request, int64_t id,
                             const struct node_values *values)
{
    const struct record node = {"nodes", id, "node.set", values->name};
    const char *transport = option_text(request->options, "transport");
    bool is_installing;

    TRY(db_node_is_booting_installer(lab, id, &is_installing));
    if (is_installing && (values->address || values->mac))
        return lab_fail(lab, WRONG_STATE,
                        "%s is being installed from the network under its present address and MAC;"
                        " finish or cancel that first",
                        values->name);
    TRY(node_set_values(lab, id, values));
    TRY(set_interface(lab, &node, request->options));
    if (values->address)
        TRY(integers_add(&request->effects.hosts_to_check, id, &lab->error));
    if (transport)
        TRY(record_set(lab, &node, "transport", streq(transport, "tcp") ? transport : NULL));
    return option_flag(request->options, "accept-admins") ? accept_accounts(lab, id) : SPARK_OK;
}

static spark_status cmd_node_set(spark_lab *lab, struct spark_request *request)
{
    AUTO(node_table, table);
    AUTO(host_row, host);
    AUTO_INTEGERS(ids);
    AUTO_INTEGERS(pools);

    TRY(require_options(lab, request->options));
    TRY(find_nodes(lab, request->operands[0], &ids));
    EACH (id, &ids) {
        TRY(db_host(lab, *id, &host));
        TRY(strings_add(&table.names, host.name, &lab->error));
    }
    TRY(read_columns(lab, request->options, &table));
    TRY(option_pools(lab, request->options, &pools));
    for (size_t row = 0; row < ids.count && row < table.names.count; row++) {
        struct node_values values = row_of(&table, row);
        TRY(set_node(lab, request, ids.items[row], &values));
        TRY(node_join_pools(lab, ids.items[row], &pools, pools.count));
    }
    return nodes_refuse_duplicates(lab);
}

static spark_status remove_node(spark_lab *lab, struct spark_request *request, int64_t id)
{
    AUTO(node_assignment_rows, owners);

    TRY(db_node_assignments(lab, id, &owners));
    if (owners.count && !option_flag(request->options, "force"))
        return lab_fail(lab, IN_USE, "%s is assigned to %s: release it first, or pass --force",
                        owners.items[0].node, owners.items[0].login);
    TRY(db_assignments_close(lab, id, 0));
    TRY(node_join_pools(lab, id, &(integers){0}, true));
    TRY(db_storage_address_set(lab, id, NULL));
    TRY(db_host_mark_removed(lab, id, "node.remove", ""));
    return db_host_if_due_for_cleaning(lab, id, &request->effects.hosts_to_clean);
}

static spark_status cmd_node_remove(spark_lab *lab, struct spark_request *request)
{
    AUTO_STRINGS(names);

    TRY(find_host_names(lab, request->operands[0], &names));
    EACH (name, &names) {
        int64_t id;
        TRY(db_host_find_removed(lab, "node", *name, &id));
        if (id) {
            TRY(db_host_if_due_for_cleaning(lab, id, &request->effects.hosts_to_clean));
            continue;
        }
        TRY(find_node(lab, *name, &id));
        TRY(remove_node(lab, request, id));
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
        .summary = "Record the nodes of a table, an inventory or another list of hosts",
        .details = "A table has the columns name, address, storage_address, pool, mac, ssh_user and ssh_port; only the first is needed. The file - is standard input.",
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
        .operands = "[HOSTS]",
        .summary = "List the nodes",
        .example = "node list --json",
        .options = OPTIONS({"pool", "POOL", "only those in this pool"},
                           {"state", "new|ready|pending|unreachable|closed|quarantined|needs-reimage|reimaging", "only those in this state"},
                           {"user", "LOGIN", "only those that this person may use"}),
        .run = cmd_node_list, .kind = SPARK_READS, .who = ALL_ROLES,
        .columns = COLUMNS(
            {"name", "NAME", SPARK_TEXT}, {"address", "ADDRESS", SPARK_TEXT},
            {"storage_address", "STORAGE", SPARK_TEXT}, {"pools", "POOLS", SPARK_TEXT},
            {"owners", "OWNERS", SPARK_TEXT}, {"state", "STATE", SPARK_TEXT},
            {"pending", "PENDING", SPARK_TEXT}, {"until", "UNTIL", SPARK_TEXT}),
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
        .verb = "free",
        .summary = "Name the best nodes whose GPU nobody uses",
        .details = "Those with the fewest people and the most memory come first. With --count, the exit status is 4 if there are too few.",
        .example = "node free --user ada --count 2",
        .options = OPTIONS(
            {"pool", "POOL", "only of this pool"},
            {"user", "LOGIN", "only those that this person may use; else only shared ones"},
            {"count", "N", "so many, in place of up to five"}),
        .run = cmd_node_free, .kind = SPARK_READS, .who = OPERATORS,
        .columns = COLUMNS(USE_COLUMNS),
    }, {
        .verb = "run",
        .operands = "HOSTS -- COMMAND...",
        .summary = "Run a shell command on hosts, as root",
        .details = "Hosts with the same output are shown together. The exit status is 1 if any failed.",
        .example = "node run @teaching -- nvidia-smi -L",
        .options = OPTIONS(
            {"timeout", "SECONDS", "stop waiting after this long"},
            {"no-sudo", NULL, "run it as the account that sparklab logs in to"}),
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
