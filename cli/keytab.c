#include "command.h"

// clang-format off
const struct noun keytab_noun = {"keytab", "The hosts' Kerberos keys", COMMANDS(
    {
        .verb = "list",
        .summary = "List the hosts' principals, and when their keys were issued",
        .example = "keytab list",
        .query = spark_keytab_list,
        .columns = COLUMNS(
            {"host", "HOST", COLUMN_TEXT}, {"principal", "PRINCIPAL", COLUMN_TEXT},
            {"state", "STATE", COLUMN_TEXT}, {"issued_at", "ISSUED", COLUMN_TEXT}),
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
        .change_one = spark_keytab_rotate,
    })};
// clang-format on
