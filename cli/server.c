#include "command.h"

// clang-format off
#define TUNING_OPTIONS                                                                             \
    {"target", "ADDR/PREFIX", "an address that nodes mount from; one for each storage subnet"},    \
    {"transport", "rdma|tcp", "how nodes mount"},                                                  \
    {"quota-backend", "xfs|none", "how quotas are enforced"},                                      \
    {"security", "FLAVOUR", "sys, krb5, krb5i or krb5p"},                                          \
    {"template", "FILE", "custom backend: how export rules are written"},                          \
    {"check-command", "COMMAND", "custom backend: vets new rules, in the file $1"},                \
    {"reload-command", "COMMAND", "custom backend: makes the rules in the file $1 count"}

const struct noun server_noun = {"server", "NFS servers", COMMANDS(
    {
        .verb = "add",
        .operands = "NAME",
        .summary = "Record a server and enrol it",
        .details = "What is not given is detected once, shown and recorded. With --no-apply the server is not contacted; `server enroll` does that later.",
        .example = "server add store --address 10.0.0.2 --root /srv/lab --target 10.1.0.2/24",
        .options = OPTIONS(
            {"address", "HOST", "where it answers SSH"},
            {"local", NULL, "it is this machine"},
            {"root", "DIR", "the folder that gets the homes and exports"},
            {"backend", "NAME", "knfsd, ganesha or custom"},
            {"exports-file", "PATH", "custom backend: where the rules go on the server"},
            TUNING_OPTIONS),
        .more_options = enroll_options,
        .change_one = spark_server_add,
    }, {
        .verb = "enroll",
        .operands = "NAME",
        .summary = "Make the first contact again",
        .example = "server enroll store --ssh-user admin",
        .options = enroll_options,
        .change_one = spark_server_enroll,
    }, {
        .verb = "list",
        .summary = "List the servers",
        .example = "server list",
        .query = spark_server_list,
        .columns = COLUMNS(
            {"name", "NAME", COLUMN_TEXT}, {"address", "ADDRESS", COLUMN_TEXT},
            {"backend", "BACKEND", COLUMN_TEXT}, {"root", "ROOT", COLUMN_TEXT},
            {"targets", "TARGETS", COLUMN_TEXT}, {"transport", "TRANSPORT", COLUMN_TEXT},
            {"pending", "PENDING", COLUMN_TEXT}),
    }, {
        .verb = "show",
        .operands = "NAME",
        .summary = "Show one server",
        .example = "server show store",
        .query_one = spark_server_show,
    }, {
        .verb = "set",
        .operands = "NAME",
        .summary = "Change a server",
        .details = "The targets given replace all that it has.",
        .example = "server set store --target 10.1.0.2/24 --target 10.2.0.2/24",
        .options = OPTIONS({"address", "HOST", "where it answers SSH"}, TUNING_OPTIONS),
        .change_one = spark_server_set,
    }, {
        .verb = "remove",
        .operands = "NAME",
        .summary = "Take sparklab's files off a server, and leave all data",
        .example = "server remove store",
        .options = OPTIONS({"force", NULL, "even if it holds homes or exports"}),
        .change_one = spark_server_remove,
    }, {
        .verb = "forget",
        .operands = "NAME",
        .summary = "Say that a removed server is gone for good",
        .details = "sparklab no longer tries to clean it. If it is ever started again, it still has its export rules.",
        .example = "server forget store",
        .change_one = spark_server_forget,
    })};
// clang-format on
