#include <stdlib.h>
#include <string.h>

#include "output.h"
#include "report.h"
#include "terminal.h"

/* As with ssh, the words are joined and the host's shell reads them. */
static spark_status run(struct call *call, char **json)
{
    char *command = NULL;
    size_t length;
    FILE *joined = must_have(open_memstream(&command, &length));

    for (size_t i = 1; i < call->operand_count; i++)
        put(joined, "%s%s", i > 1 ? " " : "", call->operands[i]);
    (void)must_have(fclose(joined) == 0 ? command : NULL);

    spark_status status =
        spark_node_run(call->lab, call->operands[0], command, call->options, json);
    free(command);
    return status;
}

static void print_lines(FILE *stream, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n");
        char *line = must_have(strndup(text, length - (length && text[length - 1] == '\r')));
        put(stream, "    ");
        for (char *rest = line; rest;) {
            put_text(stream, strsep(&rest, "\t"));
            put(stream, rest ? "\t" : "\n");
        }
        free(line);
        text += length + (text[length] == '\n');
    }
    (void)fflush(stream);
}

static void print_runs(const struct call *call, const json_t *runs)
{
    json_auto_t *folded = fold_hosts(
        runs, (const char *const[]){"result", "status", "detail", "stdout", "stderr", NULL});
    size_t index;
    json_t *item;

    (void)call;
    json_array_foreach (folded, index, item) {
        const json_t *status = json_object_get(item, "status");
        if (json_is_integer(status))
            set_field(item, "detail",
                      json_sprintf(
                          "exit status %" JSON_INTEGER_FORMAT "%s", json_integer_value(status),
                          json_is_true(json_object_get(item, "truncated")) ? " (output cut)" : ""));
        print_outcome(item, 0);
        print_lines(stdout, field_text(item, "stdout"));
        print_lines(stderr, field_text(item, "stderr"));
    }
}

static spark_status reimage(struct call *call)
{
    if (!has_option(call->options, "cancel"))
        return spark_node_reimage(call->lab, call->operands[0], call->options);
    for (const spark_option *option = call->options; option->name; option++)
        if (!is(option->name, "cancel"))
            return usage_error("give only one of --cancel and --%s", option->name);
    return spark_node_cancel_reimage(call->lab, call->operands[0], NULL);
}

// clang-format off
#define ADDRESS_OPTIONS                                                                            \
    {"address", "ADDR", "where it answers SSH; a range gives each node its own"},                  \
    {"storage-address", "ADDR", "its address on the storage network; a range likewise"},           \
    {"mac", "MAC", "the MAC of its management port"}
#define ACCEPT_ADMINS {"accept-admins", NULL, "trust its local members of sudo and docker with everyone's files"}

const struct noun node_noun = {"node", "The Sparks", COMMANDS(
    {
        .verb = "add",
        .operands = "HOSTS",
        .summary = "Record nodes",
        .details = "Without --address, a node is reached by its name. Without --storage-address, enrolment finds it. Without --pool, it joins the pool default, which everyone may use.",
        .example = "node add 'spark[001-100]' --address '10.0.0.[11-110]' --pool teaching",
        .options = OPTIONS(ADDRESS_OPTIONS, {"pool", "POOL", "a pool to join; may be repeated"}),
        .change_one = spark_node_add,
    }, {
        .verb = "import",
        .operands = "FILE",
        .summary = "Record the nodes of a table, an Ansible inventory or dnsmasq's leases",
        .details = "A table has the columns name, address, storage_address, pool and mac; only the first is needed. The file - is standard input.",
        .example = "node import sparks.csv",
        .options = OPTIONS({"pool", "POOL", "a pool for all of them to join; may be repeated"}),
        .change_one = spark_node_import,
    }, {
        .verb = "enroll",
        .operands = "HOSTS",
        .summary = "Make the first contact, and configure the nodes",
        .details = "Logs in with your key, agent or password, pins the host key, and installs sparklab's own key and the packages that are missing.",
        .example = "node enroll @teaching --ssh-user admin",
        .options = enroll_options,
        .more_options = OPTIONS(ACCEPT_ADMINS, {"reinstalled", NULL, "it has a fresh system, so root that users had is gone"}),
        .change_one = spark_node_enroll,
    }, {
        .verb = "list",
        .summary = "List the nodes",
        .example = "node list --json",
        .query = spark_node_list,
        .columns = COLUMNS(
            {"name", "NAME", COLUMN_TEXT}, {"address", "ADDRESS", COLUMN_TEXT},
            {"storage_address", "STORAGE", COLUMN_TEXT}, {"pools", "POOLS", COLUMN_TEXT},
            {"owners", "OWNERS", COLUMN_TEXT}, {"state", "STATE", COLUMN_TEXT},
            {"pending", "PENDING", COLUMN_TEXT}),
    }, {
        .verb = "show",
        .operands = "NAME",
        .summary = "Show one node",
        .example = "node show spark007",
        .query_one = spark_node_show,
    }, {
        .verb = "set",
        .operands = "HOSTS",
        .summary = "Change nodes",
        .example = "node set spark007 --storage-address 10.1.0.17",
        .options = OPTIONS(
            ADDRESS_OPTIONS,
            {"pool", "POOL", "its only pools; may be repeated"},
            {"transport", "rdma|tcp", "tcp makes it mount over TCP even where the server has RDMA"},
            {"storage-interface", "NAME", "have sparklab put the storage address on this port, or 'none'"},
            {"mtu", "BYTES", "and set that port's MTU"},
            ACCEPT_ADMINS),
        .change_one = spark_node_set,
    }, {
        .verb = "remove",
        .operands = "HOSTS",
        .summary = "Withdraw their exports and take sparklab's files off them",
        .details = "A node that does not answer stays pending, until an apply or a sync has cleaned it or `sparklab node forget` gives it up.",
        .example = "node remove spark100",
        .options = OPTIONS({"force", NULL, "even if one is assigned"}),
        .change_one = spark_node_remove,
    }, {
        .verb = "forget",
        .operands = "HOSTS",
        .summary = "Say that removed nodes are gone for good",
        .details = "sparklab no longer tries to clean them, and gives exports to the nodes that have taken their addresses. So they must be off, or have other addresses. A node in the lab with the same name is not touched.",
        .example = "node forget spark100",
        .change_one = spark_node_forget,
    }, {
        .verb = "run",
        .operands = "HOSTS -- COMMAND...",
        .summary = "Run a shell command on hosts, as root",
        .details = "Hosts with the same output are shown together. The exit status is 1 if any failed.",
        .example = "node run @teaching -- nvidia-smi -L",
        .options = OPTIONS(
            {"timeout", "SECONDS", "stop waiting after this long"},
            {"no-sudo", NULL, "run it as the management account"}),
        .query_call = run,
        .print = print_runs,
    }, {
        .verb = "assign",
        .operands = "HOSTS LOGIN...",
        .summary = "Give nodes to these people alone",
        .details = "Whoever used a node before loses their processes and scratch on it. The new owner's files reach it once it has confirmed that.",
        .example = "node assign spark007 ada --until 2027-03-19",
        .options = OPTIONS(
            {"sudo", NULL, "give them root; the node must then be reinstalled before others use it"},
            {"until", "DATE", "when it goes back to its pools, or 'never'"}),
        .change_one_many = spark_node_assign,
    }, {
        .verb = "release",
        .operands = "HOSTS",
        .summary = "Return nodes to their pools",
        .details = "The owners lose their processes and scratch there.",
        .example = "node release spark007",
        .change_one = spark_node_release,
    }, {
        .verb = "quarantine",
        .operands = "HOSTS",
        .summary = "Cut nodes off from the lab's files at once",
        .details = "The servers withdraw every export, whether or not the nodes answer. Where they do, the users' logins are refused and their processes ended. Scratch is kept, and the management account still gets in.",
        .example = "node quarantine spark007 --reason 'unknown process'",
        .change_one = spark_node_quarantine,
    }, {
        .verb = "resume",
        .operands = "HOSTS",
        .summary = "End a quarantine",
        .example = "node resume spark007",
        .change_one = spark_node_resume,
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
        .change_call = reimage,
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
        .change_one = spark_node_replace,
    })};

const struct noun pool_noun = {"pool", "Named sets of nodes", COMMANDS(
    {
        .verb = "list",
        .summary = "List the pools",
        .example = "pool list",
        .query = spark_pool_list,
        .columns = COLUMNS({"name", "NAME", COLUMN_TEXT}, {"nodes", "NODES", COLUMN_HOSTS},
                           {"groups", "GROUPS", COLUMN_TEXT}),
    }, {
        .verb = "add-node",
        .operands = "POOL HOSTS",
        .summary = "Put nodes in a pool, which is made if need be",
        .example = "pool add-node research 'spark[091-100]'",
        .change_two = spark_pool_add_nodes,
    }, {
        .verb = "remove-node",
        .operands = "POOL HOSTS",
        .summary = "Take nodes out of a pool",
        .example = "pool remove-node teaching 'spark[091-100]'",
        .change_two = spark_pool_remove_nodes,
    })};
// clang-format on
