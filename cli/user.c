#include <string.h>
#include <unistd.h>

#include "command.h"
#include "terminal.h"

enum {
    PASSWORD_SIZE = 1024
};

static spark_status read_password(char *password)
{
    char again[PASSWORD_SIZE] = "";

    if (!isatty(STDIN_FILENO)) {
        if (!fgets(password, PASSWORD_SIZE, stdin))
            return usage_error("there is no password on standard input");
        password[strcspn(password, "\r\n")] = '\0';
        return SPARK_OK;
    }

    bool same = ask("New password: ", true, password, PASSWORD_SIZE) == 0 &&
                ask("The same again: ", true, again, sizeof(again)) == 0 &&
                strcmp(password, again) == 0;
    explicit_bzero(again, sizeof(again));
    return same ? SPARK_OK : usage_error("the passwords differ; nothing was changed");
}

static spark_status set_password(struct call *call)
{
    char password[PASSWORD_SIZE] = "";

    if (has_option(call->options, "delete"))
        return spark_user_set_password(call->lab, call->operands[0], NULL, NULL);
    (void)setvbuf(stdin, NULL, _IONBF, 0); /* so that no copy stays in a buffer */

    spark_status status = read_password(password);
    if (status == SPARK_OK)
        status = spark_user_set_password(call->lab, call->operands[0], password, NULL);
    explicit_bzero(password, sizeof(password));
    return status;
}

// clang-format off
#define DETAIL_OPTIONS                                                                             \
    {"quota", "SIZE", "the size of the home; 'none', or 'default' to follow the groups"},          \
    {"until", "DATE", "when all access ends, or 'never'"},                                         \
    {"ssh-key", "FILE", "their SSH public keys, replacing others; may be repeated"},               \
    {"name", "TEXT", "the full name, with local identity"},                                        \
    {"email", "ADDRESS", "the mail address, with local identity"}

const struct noun user_noun = {"user", "People", COMMANDS(
    {
        .verb = "add",
        .operands = "LOGIN...",
        .summary = "Give people a home and let them log in",
        .details = "With a directory, they are looked up there. They stay until removed or past --until, or the end of their courses if that is later. But someone who is added with --group COURSE stays only as long as their groups do, like a student on its roster.",
        .example = "user add ada --group cs101 --quota 500G --ssh-key ada.pub",
        .options = OPTIONS(
            {"group", "GROUP", "a group to join; may be repeated"},
            DETAIL_OPTIONS,
            {"node", "NODE", "a node to assign to them"},
            {"uid", "N", "a uid of your choice, with local identity"}),
        .change_many = spark_user_add,
    }, {
        .verb = "list",
        .summary = "List the users",
        .example = "user list --state active --csv",
        .options = OPTIONS({"state", "STATE", "only those in this state"},
                           {"group", "GROUP", "only the members of this group"},
                           {"due", "STEP", "only those due for archive, restore, purge, or any"}),
        .query = spark_user_list,
        .columns = COLUMNS(
            {"login", "LOGIN", COLUMN_TEXT}, {"uid", "UID", COLUMN_NUMBER}, {"name", "NAME", COLUMN_TEXT},
            {"state", "STATE", COLUMN_TEXT}, {"quota_bytes", "QUOTA", COLUMN_SIZE},
            {"groups", "GROUPS", COLUMN_TEXT}, {"next_step", "NEXT", COLUMN_TEXT}, {"due", "DUE", COLUMN_TEXT}),
    }, {
        .verb = "show",
        .operands = "LOGIN",
        .summary = "Show one user",
        .example = "user show ada",
        .query_one = spark_user_show,
    }, {
        .verb = "set",
        .operands = "LOGIN...",
        .summary = "Change users",
        .example = "user set ada --until +14d",
        .options = OPTIONS(
            DETAIL_OPTIONS,
            {"no-ssh-keys", NULL, "remove the keys that were given here"},
            {"login", "LOGIN", "a new login, with local identity; the home moves along"}),
        .change_many = spark_user_set,
    }, {
        .verb = "passwd",
        .operands = "LOGIN",
        .summary = "Set a password, with local identity",
        .details = "It is asked for on a terminal, and else read from standard input.",
        .example = "user passwd ada",
        .options = OPTIONS({"delete", NULL, "take the password away"}),
        .change_call = set_password,
    }, {
        .verb = "suspend",
        .operands = "LOGIN...",
        .summary = "Lock their homes, refuse their logins and end their processes",
        .example = "user suspend ada --reason 'shared her key'",
        .change_many = spark_user_suspend,
    }, {
        .verb = "resume",
        .operands = "LOGIN...",
        .summary = "End a suspension",
        .example = "user resume ada",
        .change_many = spark_user_resume,
    }, {
        .verb = "move",
        .operands = "LOGIN...",
        .summary = "Move their homes to another server",
        .details = "Most is copied while they work. They are then logged out and kept out until the rest is copied and all is verified. Run it again to resume; name the present server to call a move off.",
        .example = "user move ada --server store2",
        .options = OPTIONS(
            {"server", "NAME", "where the homes go"},
            {"via", "ADDRESS", "a faster address for SSH between the two servers"},
            {"force", NULL, "go on even if some nodes do not answer"}),
        .change_many = spark_user_move,
    }, {
        .verb = "resolve",
        .operands = "LOGIN",
        .summary = "Settle a conflict between a user and the directory",
        .details = "Without options, it says what the conflict is and which ways out there are.",
        .example = "user resolve ada --same-person --reown",
        .options = OPTIONS(
            {"same-person", NULL, "the directory's entry is this user, and gets their files and rights"},
            {"as", "LOGIN", "that entry, if it has another login"},
            {"someone-else", NULL, "the entry is another person; this user gives up the login or uid"},
            {"login", "LOGIN", "this user's login from then on; by default LOGIN-UID"},
            {"reown", NULL, "change the user's uid, and the owner of their files"},
            {"accept", NULL, "leave things as they are, and warn no more"}),
        .change_one = spark_user_resolve,
    }, {
        .verb = "remove",
        .operands = "LOGIN...",
        .summary = "End all access, and keep the files",
        .details = "No sync or roster brings them back; `user add` does, with the same uid and home.",
        .example = "user remove ada",
        .change_many = spark_user_remove,
    }, {
        .verb = "archive",
        .operands = "[LOGIN...]",
        .summary = "Pack the homes of people who have left",
        .details = "The archive is unpacked and compared with the home before the original goes. If this is cut off, run it again.",
        .example = "user archive --due",
        .options = OPTIONS({"due", NULL, "everyone whose grace period is over"}),
        .change_many = spark_user_archive,
    }, {
        .verb = "restore",
        .operands = "[LOGIN...]",
        .summary = "Bring archived homes back",
        .details = "It gives no access by itself: a group or `user add` does.",
        .example = "user restore ada",
        .options = OPTIONS({"due", NULL, "everyone who is archived and has come back"}),
        .change_many = spark_user_restore,
    }, {
        .verb = "purge",
        .operands = "[LOGIN...]",
        .summary = "Destroy the homes and archives of people who have left",
        .details = "Their scratch goes too, on each node once it answers. This cannot be undone. It asks first on a terminal, and needs --yes without one.",
        .example = "user purge ada --yes --reason 'asked for erasure'",
        .options = OPTIONS({"due", NULL, "everyone archived for longer than archive.keep_days"}),
        .change_many = spark_user_purge,
    }, {
        .verb = "hold",
        .operands = "LOGIN...",
        .summary = "Keep their files and access events from being destroyed",
        .example = "user hold ada --reason 'grade appeal'",
        .change_many = spark_user_hold,
    }, {
        .verb = "unhold",
        .operands = "LOGIN...",
        .summary = "Lift a hold",
        .example = "user unhold ada",
        .change_many = spark_user_unhold,
    })};
// clang-format on
