/* The commands of `directory`. */
#include "command/command.h"
#include "store/directory.sql.h"

static spark_status cmd_directory_conflicts(spark_lab *lab, struct spark_request *request)
{
    return db_conflict_list(lab, &request->answer);
}

// clang-format off
const struct spark_noun directory_noun = {"directory", "LDAP or Active Directory", COMMANDS(
    {
        .verb = "test",
        .summary = "Connect, bind, and say what can be seen",
        .example = "directory test",
        .run = cmd_directory_test, .kind = SPARK_READS, .who = OPERATORS,
    }, {
        .verb = "conflicts",
        .summary = "List the people whose login or uid disagrees with the records",
        .details = "These are what the last sync, and imports since, have found. `user resolve` ends them.",
        .example = "directory conflicts",
        .run = cmd_directory_conflicts, .kind = SPARK_READS, .who = ALL_ROLES,
        .columns = COLUMNS(
            {"kind", "KIND", SPARK_TEXT}, {"user", "USER", SPARK_TEXT},
            {"accepted", "ACCEPTED", SPARK_TEXT}, {"detail", "DETAIL", SPARK_TEXT}),
    }, {
        .verb = "migrate",
        .summary = "Match the users of local identity with the directory's people",
        .details = "It shows the matches and asks. Users who are not matched stay local.",
        .example = "directory migrate --to ad --match ada=alovelace --reown",
        .options = OPTIONS(
            {"to", "ldap|ad", "sets directory.type in the same step"},
            {"by", "login|email", "what to match by; login is the default"},
            {"match", "LOGIN=THEIRS...", "a user's login in the directory; may be repeated"},
            {"except", "LOGIN...", "a user to leave local; may be repeated"},
            {"reown", NULL, "give users the directory's uids, and their files with them"}),
        .run = cmd_directory_migrate, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_SLOW,
    })};
// clang-format on
