/* The commands of `keytab`. */
#include "command/command.h"

// clang-format off
const struct spark_noun keytab_noun = {"keytab", "The hosts' Kerberos keys", COMMANDS(
    {
        .verb = "list",
        .summary = "List the hosts' principals, and when their keys were issued",
        .example = "keytab list",
        .run = cmd_keytab_list, .kind = SPARK_READS, .who = ALL_ROLES,
        .columns = COLUMNS(
            {"host", "HOST", SPARK_TEXT}, {"principal", "PRINCIPAL", SPARK_TEXT},
            {"state", "STATE", SPARK_TEXT}, {"issued_at", "ISSUED", SPARK_TEXT}),
    }, {
        .verb = "rotate",
        .operands = "[HOSTS]",
        .summary = "Give nodes and servers new keys",
        .details = "A host that does not answer keeps its keys. Mounts and tickets go on working.",
        .example = "keytab rotate --before -90d",
        .options = OPTIONS(
            {"before", "DATE", "only keys that were issued before then"},
            {"drop-old", NULL, "after a leak: also refuse tickets that were issued for the old keys"},
            {"take-over", NULL, "also change principals that sparklab did not make"}),
        .run = cmd_keytab_rotate, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_SLOW,
    })};
// clang-format on
