/* The commands of jobs/homes/snapshots.c and snapshot_restore.c. */
#include "command/command.h"

// clang-format off
#define FOLDER_OPTIONS {"home", "LOGIN", "this person's home"}, {"export", "NAME", "this export"}
#define SNAPSHOT_COLUMNS {"subject", "FOLDER", SPARK_TEXT}, {"kind", "KIND", SPARK_TEXT}, \
    {"server", "SERVER", SPARK_TEXT}, {"time", "TIME", SPARK_TEXT}, {"id", "ID", SPARK_TEXT}

const struct spark_noun snapshot_noun = {"snapshot", "Earlier states of homes and exports", COMMANDS(
    {
        .verb = "take",
        .summary = "Take snapshots now",
        .details = "Without an option, of all that the servers take each hour. A folder that has not changed keeps its last snapshot, and gets no new one.",
        .example = "snapshot take --home ada",
        .options = OPTIONS(FOLDER_OPTIONS),
        .run = cmd_snapshot_take, .kind = SPARK_ACTS, .who = OPERATORS, .flags = SPARK_ALONE,
        .columns = COLUMNS(SNAPSHOT_COLUMNS, {"new", "NEW", SPARK_TEXT}),
    }, {
        .verb = "list",
        .summary = "List the snapshots, oldest first for each folder",
        .example = "snapshot list --export cs101",
        .options = OPTIONS(FOLDER_OPTIONS),
        .run = cmd_snapshot_list, .kind = SPARK_READS, .who = OPERATORS,
        .columns = COLUMNS(SNAPSHOT_COLUMNS, {"held", "HELD", SPARK_TEXT}),
    }, {
        .verb = "versions",
        .operands = "PATH",
        .summary = "List the different versions of a file or folder, deleted ones too",
        .details = "PATH starts at the home or export, and . is all of it. For a folder, GONE names what that version has in it and the folder no longer does.",
        .example = "snapshot versions --home ada thesis/main.tex",
        .options = OPTIONS(FOLDER_OPTIONS),
        .run = cmd_snapshot_versions, .kind = SPARK_READS, .who = OPERATORS,
        .columns = COLUMNS(
            {"time", "TIME", SPARK_TEXT}, {"state", "STATE", SPARK_TEXT}, {"type", "TYPE", SPARK_TEXT},
            {"bytes", "SIZE", SPARK_SIZE}, {"files", "FILES", SPARK_NUMBER},
            {"modified", "MODIFIED", SPARK_TEXT}, {"id", "ID", SPARK_TEXT}, {"gone", "GONE", SPARK_TEXT}),
    }, {
        .verb = "restore",
        .operands = "PATH",
        .summary = "Bring a file or folder back from a snapshot",
        .details = "Nothing is overwritten: if PATH exists, the copy goes beside it, as PATH.restored-DATE. Without --at, it is the newest version that differs from what is there now.",
        .example = "snapshot restore --home ada thesis",
        .options = OPTIONS(
            FOLDER_OPTIONS,
            {"at", "TIME", "as it was then; or the id of a snapshot"},
            {"to", "PATH", "under this name instead, in the same home or export"},
            {"dry-run", NULL, "only show which snapshot it would come from"}),
        .run = cmd_snapshot_restore, .kind = SPARK_ACTS, .who = OPERATORS, .flags = SPARK_ALONE,
    }, {
        .verb = "remove",
        .operands = "ID",
        .summary = "Destroy one snapshot",
        .details = "It asks first, and refuses while its person is under a hold.",
        .example = "snapshot remove 1042-1798707600",
        .run = cmd_snapshot_remove, .kind = SPARK_DESTROYS, .who = ADMINS, .flags = SPARK_ALONE | SPARK_SLOW,
    })};
// clang-format on
