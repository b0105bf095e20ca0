/* The commands of `db`. */
#include "command/command.h"

// clang-format off
const struct spark_noun db_noun = {"db", "Back up, restore and check the controller's state", COMMANDS({
    .verb = "backup",
    .operands = "FILE",
    .summary = "Write the records, events, settings and secrets to one file",
    .details = "It is safe while other commands run. The file has the mode 0600, and gives root on every host. "
               "If FILE is a folder, or ends in a slash, the backup goes there under a name with the time.",
    .example = "db backup /var/backups/sparklab/ --keep 14",
    .options = OPTIONS(
        {"keep", "N", "in a folder, remove all but this lab's newest N backups"},
        {"no-events", NULL, "leave out the collected events, which can be large"}),
    .run = cmd_db_backup, .kind = SPARK_ACTS, .who = ADMINS,
}, {
    .verb = "restore",
    .operands = "FILE",
    .summary = "Make this machine the controller that a backup was taken of",
    .details = "It needs no `init`, keeps a copy of what it replaces, and changes no host. If the lab has gone on "
               "since the backup, it lists who would get access back, and the records reach no host until "
               "`apply --force`. No id that was used meanwhile is given out again.",
    .example = "db restore lab.zip --dry-run",
    .options = OPTIONS(
        {"state-dir", "DIR", "on a new controller, where the records go (as in the backup)"},
        {"reason", "TEXT", "why, for the journal"},
        {"dry-run", NULL, "only check the backup, and show what it lacks"},
        {"yes", NULL, "do not ask before other or newer records are replaced"}),
    .run = cmd_db_restore, .kind = SPARK_ACTS, .who = ADMINS, .flags = SPARK_ALONE | SPARK_NO_RECORDS,
}, {
    .verb = "check",
    .summary = "Check that the databases are sound and consistent, and the secrets private",
    .details = "No host is asked. The exit status is 3 if anything is wrong. `audit verify` checks the history.",
    .example = "db check",
    .run = cmd_db_check, .kind = SPARK_READS, .who = ADMINS, .flags = SPARK_ALONE | SPARK_NO_RECORDS,
})};
// clang-format on
