#include "command.h"

// clang-format off
const struct noun audit_noun = {"audit", "The record of what happened", COMMANDS({
    .verb = "log",
    .summary = "List the journal: who changed what, when and why",
    .example = "audit log --subject ada --since 2027-01-04",
    .options = OPTIONS(
        {"since", "DATE", "from this time on, such as 2027-01-04 or -7d"},
        {"until", "DATE", "up to this time"},
        {"action", "ACTION", "such as user.add, or user for all of its kind"},
        {"subject", "NAME", "about this user, node, group or export"},
        {"actor", "LOGIN", "by this person"},
        {"limit", "N", "only the last N"}),
    .query = spark_audit_log,
    .columns = COLUMNS(
        {"seq", "SEQ", COLUMN_NUMBER}, {"time", "TIME", COLUMN_TEXT}, {"actor", "ACTOR", COLUMN_TEXT},
        {"action", "ACTION", COLUMN_TEXT}, {"subject", "SUBJECT", COLUMN_TEXT},
        {"detail", "DETAIL", COLUMN_TEXT}, {"reason", "REASON", COLUMN_TEXT}),
})};
// clang-format on
