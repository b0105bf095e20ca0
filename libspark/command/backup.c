/* The commands of `backup`. */
#include "command/command.h"

// clang-format off
#define REPOSITORY_OPTIONS                                                                         \
    {"repository", "URL", "as restic takes it: /FOLDER, sftp:USER@HOST:/PATH, s3:HOST/BUCKET and so on"}, \
    {"repository-file", "FILE", "the same from a file, for a URL with a secret in it"},            \
    {"password-file", "FILE", "holds the repository's password"},                                  \
    {"env-file", "FILE", "restic's credentials, as lines like AWS_ACCESS_KEY_ID=..."},             \
    {"ssh-key", "FILE", "for sftp: a private key without a passphrase"}
#define ONE_SERVER OPTIONS({"server", "SERVER", "only this one"})
#define RESULT_COLUMNS COLUMNS({"server", "SERVER", SPARK_TEXT}, {"result", "RESULT", SPARK_TEXT}, \
                               {"detail", "DETAIL", SPARK_TEXT})

const struct spark_noun backup_noun = {"backup", "Back the whole lab up with restic, and bring it back", COMMANDS({
    .verb = "set",
    .summary = "Have the servers back up to a repository, each day",
    .details = "It makes the repository if there is none, tries it from each server, and records it only if that works.",
    .example = "backup set --repository sftp:backup@vault:/srv/lab --ssh-key vault.key --password-file password",
    .options = OPTIONS(REPOSITORY_OPTIONS),
    .run = cmd_backup_set, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_SLOW,
}, {
    .verb = "off",
    .summary = "Stop backing up, and take the secrets off the servers",
    .details = "The repository stays as it is.",
    .example = "backup off",
    .run = cmd_backup_off, .kind = SPARK_CHANGES, .who = ADMINS,
}, {
    .verb = "run",
    .summary = "Back up now",
    .details = "It also removes the backups that have expired, and those of purged users. A file that cannot be read is a failure.",
    .example = "backup run",
    .options = ONE_SERVER,
    .run = cmd_backup_run, .kind = SPARK_ACTS, .who = ADMINS, .flags = SPARK_ALONE,
    .columns = RESULT_COLUMNS,
}, {
    .verb = "list",
    .summary = "List the newest backup of each folder, or all of one",
    .example = "backup list --home ada",
    .options = OPTIONS({"home", "LOGIN", "all of this home and its archives"},
                       {"export", "EXPORT", "all of this export"}),
    .run = cmd_backup_list, .kind = SPARK_READS, .who = ADMINS, .flags = SPARK_ALONE,
    .columns = COLUMNS({"kind", "KIND", SPARK_TEXT}, {"name", "NAME", SPARK_TEXT},
                       {"time", "FILES AS OF", SPARK_TEXT}, {"server", "SERVER", SPARK_TEXT},
                       {"complete", "COMPLETE", SPARK_TEXT}, {"id", "ID", SPARK_TEXT}),
}, {
    .verb = "check",
    .summary = "Verify the repository, and restore a sample to compare it",
    .details = "The servers also do this each Sunday. The exit status is 3 if anything is wrong.",
    .example = "backup check",
    .options = ONE_SERVER,
    .run = cmd_backup_check, .kind = SPARK_ACTS, .who = ADMINS, .flags = SPARK_ALONE,
    .columns = RESULT_COLUMNS,
}, {
    .verb = "restore",
    .summary = "Bring back a home, an export, a server or the whole lab",
    .details = "Nothing is overwritten. With --repository, a machine that has no lab becomes the controller, and then "
               "each server that has lost its files gets them back. If it is cut off, run it again.",
    .example = "backup restore --home ada --at 2027-03-01",
    .options = OPTIONS(
        {"home", "LOGIN", "this home, into a new folder in it; or its archive, if that is missing"},
        {"export", "EXPORT", "this export, into a new folder in it that only root can enter"},
        {"to", "DIR", "for those two: another new folder on their server"},
        {"at", "TIME", "as of the last backup before this"},
        {"server", "SERVER", "this server, onto an empty machine or disk"},
        {"address", "HOST", "where the new machine answers SSH, if that has changed"},
        {"target", "ADDR/PREFIX...", "the addresses that nodes mount from, if those have"},
        REPOSITORY_OPTIONS,
        {"server-repository", "URL", "where the servers find it, if this machine finds it elsewhere"},
        {"lab", "ID", "which lab, if the repository holds several"},
        {"state-dir", "DIR", "on a new controller, where the records go (as in the backup)"},
        {"reason", "TEXT", "why, for the journal"},
        {"dry-run", NULL, "only fetch and check the controller's state"},
        {"yes", NULL, "go on although the records may be out of date"}),
    .more_options = enroll_options,
    .run = cmd_backup_restore, .kind = SPARK_ACTS, .who = ADMINS, .flags = SPARK_ALONE | SPARK_NO_RECORDS,
})};
// clang-format on
