#include "command.h"

// clang-format off
const struct noun directory_noun = {"directory", "LDAP or Active Directory", COMMANDS(
    {
        .verb = "test",
        .summary = "Connect, bind, and say what can be seen",
        .example = "directory test",
        .query = spark_directory_test,
    }, {
        .verb = "conflicts",
        .summary = "List the people whose login or uid disagrees with the records",
        .details = "These are what the last sync, and imports since, have found. `user resolve` settles them.",
        .example = "directory conflicts",
        .query = spark_directory_conflicts,
        .columns = COLUMNS(
            {"kind", "KIND", COLUMN_TEXT}, {"user", "USER", COLUMN_TEXT},
            {"accepted", "ACCEPTED", COLUMN_TEXT}, {"detail", "DETAIL", COLUMN_TEXT}),
    }, {
        .verb = "migrate",
        .summary = "Match the users of local identity with the directory's people",
        .details = "It shows the matches and asks. Users who are not matched stay local.",
        .example = "directory migrate --to ad --match ada=alovelace --reown",
        .options = OPTIONS(
            {"to", "TYPE", "ldap or ad: sets directory.type in the same step"},
            {"by", "KEY", "match by login (the default) or by email"},
            {"match", "LOGIN=THEIRS", "a user's login in the directory; may be repeated"},
            {"except", "LOGIN", "a user to leave local; may be repeated"},
            {"reown", NULL, "give users the directory's uids, and their files with them"}),
        .change = spark_directory_migrate,
    })};
// clang-format on
