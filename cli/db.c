/* db: backup, restore and check. */
#include <stdlib.h>

#include "output.h"
#include "report.h"
#include "terminal.h"

static void print_backup(const struct call *call, const json_t *answer)
{
    char *size = readable_value(json_object_get(answer, "bytes"), COLUMN_SIZE);

    (void)call;
    put(stdout, "wrote ");
    put_text(stdout, field_text(answer, "file"));
    put(stdout, " (%s)\n", size);
    print_labelled("removed ", json_object_get(answer, "removed"));
    free(size);
}

static void print_restore(const struct call *call, const json_t *answer)
{
    bool is_dry_run = json_is_true(json_object_get(answer, "dry_run"));
    json_auto_t *differences =
        fold_hosts(json_object_get(answer, "differences"), (const char *const[]){"detail", NULL});

    (void)call;
    put(stdout, "%s the backup of ", is_dry_run ? "would restore" : "restored");
    put_text(stdout, field_text(answer, "made_at"));
    put(stdout, json_is_true(json_object_get(answer, "in_doubt"))
                    ? ", which may be out of date\n"
                    : "; no host has seen newer records\n");
    if (*field_text(answer, "replaced")) {
        put(stdout, "what was here is kept in ");
        put_text(stdout, field_text(answer, "replaced"));
        put(stdout, "\n");
    }
    if (json_array_size(json_object_get(answer, "lost"))) {
        put(stdout, "\nThe backup lacks these changes:\n");
        print_table(COLUMNS({"time", "TIME", COLUMN_TEXT}, {"actor", "ACTOR", COLUMN_TEXT},
                            {"action", "ACTION", COLUMN_TEXT}, {"subject", "SUBJECT", COLUMN_TEXT},
                            {"detail", "DETAIL", COLUMN_TEXT}),
                    json_object_get(answer, "lost"));
    }
    if (json_array_size(differences)) {
        put(stdout, "\nIf these records count:\n");
        print_table(COLUMNS({"host", "HOSTS", COLUMN_TEXT}, {"detail", "PEOPLE", COLUMN_TEXT}),
                    differences);
    }
}

static void print_check(const struct call *call, const json_t *answer)
{
    const json_t *findings = json_object_get(answer, "findings");

    (void)call;
    if (json_array_size(findings))
        print_table(COLUMNS({"check", "CHECK", COLUMN_TEXT}, {"detail", "FINDING", COLUMN_TEXT}),
                    findings);
    else
        put(stdout, "%sok%s: the state's files are sound, and the records are consistent\n",
            paint(stdout, GREEN), paint(stdout, PLAIN));
}

// clang-format off
const struct noun db_noun = {"db", "Back up, restore and check the controller's state", COMMANDS({
    .verb = "backup",
    .operands = "FILE",
    .summary = "Write the records, events, settings and secrets to one file",
    .details = "It is safe while other commands run. The file has the mode 0600, and gives root on every host. "
               "If FILE is a folder, or ends in a slash, the backup goes there under a name with the time.",
    .example = "db backup /var/backups/sparklab/ --keep 14",
    .options = OPTIONS(
        {"keep", "N", "in a folder, remove all but this lab's newest N backups"},
        {"no-events", NULL, "leave out the collected events, which can be large"}),
    .query_one = spark_db_backup,
    .print = print_backup,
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
    .query_one = spark_db_restore,
    .print = print_restore,
}, {
    .verb = "check",
    .summary = "Check that the databases are sound and consistent, and the secrets private",
    .details = "No host is asked. The exit status is 3 if anything is wrong. `audit verify` checks the history.",
    .example = "db check",
    .query = spark_db_check,
    .print = print_check,
})};
// clang-format on
