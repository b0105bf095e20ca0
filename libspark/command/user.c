/* Adds, changes and shows users. */
#include <inttypes.h>

#include "apply/credentials.h"
#include "apply/derive.h"
#include "base/date.h"
#include "base/text.h"
#include "command/command.h"
#include "command/term.h"
#include "command/user_accounts.h"
#include "command/user_keys.h"
#include "jobs/homes/home_task.h"
#include "store/lookup.h"
#include "store/quotas.h"

/* What the options ask for, read once for all the users named. */
struct user_request {
    const spark_option *options;
    int64_t ends_at;
    bool is_adding;
    strings keys;
};

static void request_free(struct user_request *wanted)
{
    strings_free(&wanted->keys);
}

static spark_status read_request(spark_lab *lab, const char *const *logins,
                                 struct user_request *wanted)
{
    static const char *const personal[] = {"name", "email", "uid", "login"};
    const spark_option *options = wanted->options;
    AUTO(user_row, user);
    AUTO_STRINGS(paths);
    int64_t id;

    TRY(db_find_user(lab, logins[0], &id));
    TRY(db_user(lab, id, &user));
    for (size_t i = 0; i < ARRAY_SIZE(personal); i++) {
        if (!option_text(options, personal[i]))
            continue;
        if (logins[1])
            return lab_fail(lab, BAD_USAGE, "--%s is for one user at a time", personal[i]);
        if (lab_has_directory(lab) && (!user.found || user.directory_id))
            return lab_fail(lab, NOT_APPLICABLE,
                            "--%s cannot be set here: it comes from the directory", personal[i]);
    }
    TRY(option_until(lab, options, &wanted->ends_at));
    TRY(option_values(options, "ssh-key", "", &paths, &lab->error));
    EACH (path, &paths)
        TRY(read_key_file(lab, *path, &wanted->keys));
    return SPARK_OK;
}

#define GROUPS_END                                                                                 \
    "%s is here through groups that end at %s; `sparklab user add %s --until DATE` keeps them longer"

/* A user's own end date only shortens the stay that their groups give. */
static spark_status set_own_end(spark_lab *lab, const struct user_row *user, int64_t ends_at,
                                bool is_adding)
{
    const char *login = user->login;
    struct standing standing;
    char date[DATE_TEXT_SIZE];

    TRY(standing_load(lab, user->id, &standing));

    int64_t last = user->by_hand ? 0 : standing.memberships_end;
    if (ends_at && (user->removed || (!user->by_hand && !standing.has_memberships)))
        return lab_fail(
            lab, NOT_APPLICABLE,
            "%s has left, so --until would do nothing; `sparklab user add %s --until DATE` brings them back",
            login, login);
    if (last && last < ends_at)
        return lab_fail(lab, BAD_VALUE, "--until would not hold: " GROUPS_END, login,
                        date_format(last, date), login);
    if (last && !ends_at)
        lab_warn(lab, GROUPS_END, login, date_format(last, date), login);
    TRY(db_user_set_end(lab, user->id, ends_at,
                        end_yields_to_courses(user, &standing, ends_at, is_adding), is_adding));
    TRY(standing_load(lab, user->id, &standing));
    if (standing.own_end > ends_at)
        lab_warn(
            lab,
            "%s stays until %s, for a course; `sparklab user set %s --until DATE` cuts that short",
            login, date_format(standing.own_end, date), login);
    return SPARK_OK;
}

static spark_status set_details(spark_lab *lab, int64_t id, const struct user_request *wanted)
{
    AUTO(user_row, user);

    TRY(db_user(lab, id, &user));
    if (option_text(wanted->options, "login"))
        TRY(refuse_local_accounts(lab, &user));

    const struct record record = {"users", id, "user.set", user.login};
    TRY(option_set_text(lab, &record, wanted->options, "name"));
    TRY(option_set_text(lab, &record, wanted->options, "email"));
    TRY(quota_set_from_option(lab, "user", id, wanted->options));
    if (wanted->keys.count || option_flag(wanted->options, "no-ssh-keys"))
        TRY(user_set_keys(lab, id, "manual", &wanted->keys));
    return wanted->ends_at == KEEP_END
               ? SPARK_OK
               : set_own_end(lab, &user, wanted->ends_at, wanted->is_adding);
}

static spark_status join_groups(spark_lab *lab, int64_t id, const spark_option *options)
{
    AUTO_STRINGS(groups);
    bool joins_course = false;

    TRY(option_values(options, "group", ",", &groups, &lab->error));
    EACH (name, &groups) {
        struct membership membership = {.user_id = id, .source = "manual", .ends_at = KEEP_END};
        AUTO(course_row, course);
        AUTO(member_row, member);
        TRY(find_group(lab, *name, &membership.group_id));
        TRY(db_course(lab, membership.group_id, &course));
        TRY(db_member(lab, membership.group_id, id, &member));
        /* A second membership would keep them in the course after they drop it. */
        if (membership.group_id != GROUP_EVERYONE && !(course.found && member.found))
            TRY(membership_open(lab, &membership));
        TRY(warn_if_course_is_over(lab, membership.group_id));
        joins_course |= course.found;
    }
    return db_user_keep(lab, id, joins_course);
}

static spark_status add_user(spark_lab *lab, const char *login, const struct user_request *wanted,
                             int64_t *id)
{
    const char *uid_text = option_text(wanted->options, "uid");
    AUTO(uid_use_row, use);
    AUTO(user_row, user);
    AUTO(namesakes, namesakes);
    int64_t uid = 0;

    if (uid_text) {
        TRY(parse_number("uid", uid_text, 0, UINT32_MAX, &uid, &lab->error));
        TRY(check_uid(uid, &lab->error));
        TRY(db_uid_use(lab, uid, &use));
    }
    if (!*id && use.gid_holder)
        return lab_fail(lab, ALREADY_TAKEN, "the number %" PRId64 " is the gid of %s", uid,
                        use.gid_holder);

    bool is_new = !*id;
    TRY(namesakes_load(lab, login, wanted->options, &namesakes));
    if (is_new)
        TRY(user_create_local(lab, login, uid ? uid : namesakes.uid, id));
    TRY(db_user(lab, *id, &user));
    if (uid && uid != user.uid)
        return lab_fail(lab, ALREADY_TAKEN,
                        "%s exists with the uid %" PRId64 ", which cannot change", user.login,
                        user.uid);
    if (streq(user.state, "removed") && !user.directory_id)
        lab_warn(
            lab,
            "%s%s%s%s was here before, and gets the same home, keys and password back; for someone else, first rename that user with `sparklab user set %s --login NEW`",
            user.login, *user.name ? " (" : "", user.name, *user.name ? ")" : "", user.login);
    if (user.suspended)
        lab_warn(lab, "%s stays suspended until `sparklab user resume %s`", user.login, user.login);
    TRY(join_groups(lab, *id, wanted->options));
    TRY(namesakes_take(lab, &namesakes, &user, is_new));
    return set_details(lab, *id, wanted);
}

static spark_status cmd_user_add(spark_lab *lab, struct spark_request *request)
{
    const char *const *logins = request->operands;
    const spark_option *options = request->options;
    CLEANUP(request_free) struct user_request wanted = {.options = options, .is_adding = true};
    AUTO_STRINGS(parsed);
    AUTO_INTEGERS(ids);
    int64_t node_id;

    TRY(read_request(lab, logins, &wanted));
    TRY(users_by_login(lab, &request->effects, logins, &parsed, &ids));

    bool needs_way_in = false;
    for (size_t i = 0; i < ids.count; i++) {
        bool has_way_in = ids.items[i] != 0;
        TRY(add_user(lab, parsed.items[i], &wanted, &ids.items[i]));
        if (!has_way_in)
            TRY(user_has_credentials(lab, ids.items[i], 0, &has_way_in));
        needs_way_in |= !has_way_in;
    }
    if (needs_way_in)
        lab_note(
            lab,
            "to log in, a new user needs a key (`sparklab user set LOGIN --ssh-key FILE`) or a password (`sparklab user passwd LOGIN`)");
    if (!option_text(options, "node"))
        return SPARK_OK;
    TRY(find_node(lab, option_text(options, "node"), &node_id));
    EACH (id, &ids)
        TRY(refuse_if_gone(lab, *id));
    return node_take_if_free(lab, node_id, &ids, wanted.ends_at);
}

static spark_status cmd_user_set(spark_lab *lab, struct spark_request *request)
{
    const char *const *logins = request->operands;
    const spark_option *options = request->options;
    CLEANUP(request_free) struct user_request wanted = {.options = options};
    AUTO_INTEGERS(ids);
    char login[LOGIN_SIZE];

    TRY(require_options(lab, options));
    TRY(refuse_both(lab, options, "ssh-key", "no-ssh-keys"));
    /* A key may be pasted at leisure, so other writers wait only from the next line on. */
    TRY(read_request(lab, logins, &wanted));
    TRY(change_start(lab));
    TRY(find_users(lab, logins, &ids));
    if (option_text(options, "login")) {
        TRY(login_parse(option_text(options, "login"), login, &lab->error));
        TRY(user_rename(lab, ids.items[0], login));
    }
    EACH (id, &ids)
        TRY(set_details(lab, *id, &wanted));
    return SPARK_OK;
}

static spark_status set_suspended(spark_lab *lab, const char *const *logins, bool suspended)
{
    AUTO(user_row, user);
    AUTO_INTEGERS(ids);

    TRY(find_users(lab, logins, &ids));
    EACH (id, &ids) {
        TRY(db_user_set_suspended(lab, *id, suspended, suspended ? "user.suspend" : "user.resume"));
        TRY(db_user(lab, *id, &user));
        if (suspended)
            TRY(warn_of_open_accounts(lab, &user));
        else if (streq(user.state, "removed"))
            lab_warn(lab, "%s is removed; `sparklab user add` brings them back", user.login);
        else if (user.disabled)
            lab_warn(lab, "%s stays suspended while the directory has the account disabled",
                     user.login);
    }
    return SPARK_OK;
}

static spark_status cmd_user_suspend(spark_lab *lab, struct spark_request *request)
{
    return set_suspended(lab, request->operands, true);
}

static spark_status cmd_user_resume(spark_lab *lab, struct spark_request *request)
{
    return set_suspended(lab, request->operands, false);
}

static spark_status cmd_user_remove(spark_lab *lab, struct spark_request *request)
{
    AUTO(user_row, user);
    AUTO_INTEGERS(ids);

    TRY(find_users(lab, request->operands, &ids));
    /* Taking access away is never refused for what it leaves behind. */
    request->effects.must_go_through = true;
    EACH (id, &ids) {
        TRY(db_user_remove(lab, *id));
        TRY(db_user(lab, *id, &user));
        TRY(warn_of_open_accounts(lab, &user));
        TRY(memberships_close(lab, 0, *id, NULL));
        TRY(db_grants_close(lab, 0, 0, *id));
        TRY(db_assignments_close(lab, 0, *id));
    }
    return SPARK_OK;
}

/* As the queries of users take them. */
static spark_status write_steps(spark_lab *lab, int64_t only_id, struct buffer *json)
{
    AUTO(user_steps, steps);

    TRY(user_steps_load(lab, only_id, &steps));
    buffer_add(json, "[");
    EACH (next, &steps)
        buffer_printf(json, "%s[%" PRId64 ",\"%s\",%" PRId64 "]", next == steps.items ? "" : ",",
                      next->user_id, next->step, next->due);
    buffer_add(json, "]");
    return buffer_check(json, &lab->error);
}

static spark_status cmd_user_list(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    AUTO_BUFFER(steps);
    int64_t group_id;
    int64_t bytes;

    TRY(quota_default(lab, &bytes));
    TRY(find_group(lab, option_or(options, "group", "everyone"), &group_id));
    TRY(write_steps(lab, 0, &steps));
    return db_user_list(lab, lab_setting(lab, "lab.prefix"), bytes, buffer_text(&steps), group_id,
                        option_text(options, "state"), option_text(options, "due"),
                        &request->answer);
}

static spark_status cmd_user_show(spark_lab *lab, struct spark_request *request)
{
    AUTO_BUFFER(steps);
    int64_t bytes;
    int64_t id;

    TRY(find_user(lab, request->operands[0], &id));
    TRY(quota_default(lab, &bytes));
    TRY(write_steps(lab, id, &steps));
    return db_user_show(lab, lab_setting(lab, "lab.prefix"), bytes, buffer_text(&steps),
                        setting_number(lab->settings, "quota.default_files"), id, &request->answer);
}

// clang-format off
#define DETAIL_OPTIONS                                                                             \
    {"quota", "SIZE", "the size of the home; 'none', or 'default' to follow the groups"},          \
    {"until", "DATE", "when all access ends, or 'never'"},                                         \
    {"ssh-key", "FILE...", "their SSH public keys, replacing others; may be repeated"},               \
    {"name", "TEXT", "the full name, with local identity"},                                        \
    {"email", "ADDRESS", "the mail address, with local identity"}

const struct spark_noun user_noun = {"user", "People", COMMANDS(
    {
        .verb = "add",
        .operands = "LOGIN...",
        .summary = "Give people a home and let them log in",
        .details = "With a directory, they are looked up there. They stay until removed or past --until, or the end of their courses if that is later. But someone who is added with --group COURSE stays only as long as their groups do, like a student on its roster.",
        .example = "user add ada --group cs101 --quota 500G --ssh-key ada.pub",
        .options = OPTIONS(
            {"group", "GROUP...", "a group to join; may be repeated"},
            DETAIL_OPTIONS,
            {"node", "NODE", "a node to assign to them"},
            {"uid", "N", "a uid of your choice, with local identity"},
            {"same-person", NULL, "the hosts' own accounts with this login are theirs"}),
        .run = cmd_user_add, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_SLOW,
    }, {
        .verb = "list",
        .summary = "List the users",
        .example = "user list --state active --csv",
        .options = OPTIONS({"state", "active|suspended|removed|archived|purged", "only those in this state"},
                           {"group", "GROUP", "only the members of this group"},
                           {"due", "archive|restore|purge|any", "only those who are due for that"}),
        .run = cmd_user_list, .kind = SPARK_READS, .who = ALL_ROLES,
        .columns = COLUMNS(
            {"login", "LOGIN", SPARK_TEXT}, {"uid", "UID", SPARK_NUMBER}, {"name", "NAME", SPARK_TEXT},
            {"state", "STATE", SPARK_TEXT}, {"quota_bytes", "QUOTA", SPARK_SIZE},
            {"groups", "GROUPS", SPARK_TEXT}, {"next_step", "NEXT", SPARK_TEXT}, {"due", "DUE", SPARK_TEXT},
            {"until", "UNTIL", SPARK_TEXT}, {"fingerprints", "KEYS", SPARK_TEXT}),
    }, {
        .verb = "show",
        .operands = "LOGIN",
        .summary = "Show one user",
        .example = "user show ada",
        .run = cmd_user_show, .kind = SPARK_READS, .who = ALL_ROLES,
    }, {
        .verb = "set",
        .operands = "LOGIN...",
        .summary = "Change users",
        .example = "user set ada --until +14d",
        .options = OPTIONS(
            DETAIL_OPTIONS,
            {"no-ssh-keys", NULL, "remove the keys that were given here"},
            {"login", "LOGIN", "a new login, with local identity; the home moves along"}),
        .run = cmd_user_set, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_SLOW,
    }, {
        .verb = "add-key",
        .operands = "LOGIN FILE",
        .summary = "Add SSH public keys to those that someone has",
        .details = "The file - is standard input.",
        .example = "user add-key ada laptop.pub",
        .run = cmd_user_add_key, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_SLOW,
    }, {
        .verb = "remove-key",
        .operands = "LOGIN FINGERPRINT",
        .summary = "Take one SSH key away",
        .details = "The fingerprint is as `ssh-keygen -l` prints it. Its first 8 characters after SHA256: will do. Sessions that are open go on; `sparklab user suspend` ends them.",
        .example = "user remove-key ada SHA256:uNiVztksCsDhcc0u9e8BujQXVUpKZIDTMczCvj3tD2s",
        .run = cmd_user_remove_key, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "passwd",
        .operands = "LOGIN",
        .summary = "Set a password, with local identity",
        .details = "It is asked for on a terminal, and else read from standard input.",
        .example = "user passwd ada",
        .options = OPTIONS({"delete", NULL, "take the password away"}),
        .run = cmd_user_set_password, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "suspend",
        .operands = "LOGIN...",
        .summary = "Lock their homes, refuse their logins and end their processes",
        .example = "user suspend ada --reason 'shared her key'",
        .run = cmd_user_suspend, .kind = SPARK_CHANGES, .who = OPERATORS,
    }, {
        .verb = "resume",
        .operands = "LOGIN...",
        .summary = "End a suspension",
        .example = "user resume ada",
        .run = cmd_user_resume, .kind = SPARK_CHANGES, .who = ADMINS,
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
        .run = cmd_user_move, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_ALONE | SPARK_SLOW,
    }, {
        .verb = "resolve",
        .operands = "LOGIN",
        .summary = "Resolve a conflict between a user and the directory",
        .details = "Without options, it says what the conflict is and which ways out there are.",
        .example = "user resolve ada --same-person --reown",
        .options = OPTIONS(
            {"same-person", NULL, "the directory's entry is this user, and gets their files and rights"},
            {"as", "LOGIN", "that entry, if it has another login"},
            {"someone-else", NULL, "the entry is another person; this user gives up the login or uid"},
            {"login", "LOGIN", "this user's login from then on; by default LOGIN-UID"},
            {"reown", NULL, "change the user's uid, and the owner of their files"},
            {"accept", NULL, "leave things as they are, and warn no more"}),
        .run = cmd_user_resolve, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_SLOW,
    }, {
        .verb = "remove",
        .operands = "LOGIN...",
        .summary = "End all access, and keep the files",
        .details = "No sync or roster brings them back; `user add` does, with the same uid and home.",
        .example = "user remove ada",
        .run = cmd_user_remove, .kind = SPARK_CHANGES, .who = ADMINS,
    }, {
        .verb = "archive",
        .operands = "[LOGIN...]",
        .summary = "Pack the homes of people who have left",
        .details = "The archive is unpacked and compared with the home before the original goes. If this is cut off, run it again.",
        .example = "user archive --due",
        .options = OPTIONS({"due", NULL, "everyone whose grace period is over"}),
        .run = cmd_user_archive, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_ALONE | SPARK_SLOW,
    }, {
        .verb = "restore",
        .operands = "[LOGIN...]",
        .summary = "Bring archived homes back",
        .details = "It gives no access by itself: a group or `user add` does.",
        .example = "user restore ada",
        .options = OPTIONS({"due", NULL, "everyone who is archived and has come back"}),
        .run = cmd_user_restore, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_ALONE | SPARK_SLOW,
    }, {
        .verb = "purge",
        .operands = "[LOGIN...]",
        .summary = "Destroy the homes and archives of people who have left",
        .details = "Their scratch goes too, on each node once it answers. This cannot be undone. It asks first on a terminal, and needs --yes without one.",
        .example = "user purge ada --yes --reason 'asked for erasure'",
        .options = OPTIONS({"due", NULL, "everyone archived for longer than archive.keep_days"}),
        .run = cmd_user_purge, .kind = SPARK_DESTROYS, .who = ADMINS, .flags = SPARK_ALONE | SPARK_SLOW,
    }, {
        .verb = "hold",
        .operands = "LOGIN...",
        .summary = "Keep their files and access events from being destroyed",
        .example = "user hold ada --reason 'grade appeal'",
        .run = cmd_user_hold, .kind = SPARK_CHANGES, .who = OPERATORS,
    }, {
        .verb = "unhold",
        .operands = "LOGIN...",
        .summary = "Lift a hold",
        .example = "user unhold ada",
        .run = cmd_user_unhold, .kind = SPARK_CHANGES, .who = ADMINS,
    })};
// clang-format on
