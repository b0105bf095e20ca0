/* Adds and changes users. */
#include "base/file.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "command/command.h"
#include "command/node_owners.h"
#include "command/people.h"
#include "store/common.h"
#include "store/quotas.h"

enum {
    KEY_FILE_LIMIT = 256 * 1024
};

static spark_status read_key_file(spark_lab *lab, const char *path, strings *keys)
{
    AUTO_INPUT(file, path);
    AUTO_BUFFER(text);
    AUTO_STRINGS(lines);
    size_t before = keys->count;

    if (strstr(path, " AAAA"))
        return lab_fail(lab, SPARK_INVALID,
                        "--ssh-key takes a file, not the key itself: save the key in one");
    TRY(lab_read_input(lab, path, KEY_FILE_LIMIT, &file.bytes));
    TRY(input_decode(&file, &text, &lab->error));
    TRY(strings_split(&lines, buffer_text(&text), "\n", &lab->error));
    EACH (line, &lines) {
        for (char *tab = text_trim(*line); (tab = strchr(tab, '\t'));)
            *tab = ' ';
        if (!**line || **line == '#')
            continue;
        if (check_public_key(*line, &lab->error) != SPARK_OK)
            return lab_fail(lab, SPARK_INVALID, "%s: %s", path, lab->error.message);
        TRY(strings_add(keys, *line, &lab->error));
    }
    if (keys->count == before)
        return lab_fail(lab, SPARK_INVALID, "%s holds no SSH public key", path);
    return SPARK_OK;
}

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
    AUTO_STRINGS(paths);

    for (size_t i = 0; i < ARRAY_SIZE(personal); i++) {
        int64_t is_local;
        if (!option_text(options, personal[i]))
            continue;
        if (logins && logins[0] && logins[1])
            return lab_fail(lab, SPARK_INVALID, "--%s is for one user at a time", personal[i]);
        TRY(db_integer(lab, &is_local,
                       "SELECT 1 FROM users WHERE login = lower(?) AND directory_id IS NULL",
                       logins ? logins[0] : NULL));
        if (lab_has_directory(lab) && !is_local)
            return lab_fail(lab, SPARK_INVALID,
                            "--%s cannot be set here: it comes from the directory", personal[i]);
    }
    TRY(option_until(lab, options, &wanted->ends_at));
    TRY(option_values(options, "ssh-key", "", &paths, &lab->error));
    EACH (path, &paths)
        TRY(read_key_file(lab, *path, &wanted->keys));
    return SPARK_OK;
}

/* A user's own end date only shortens the stay that their groups give. */
static spark_status check_own_end(spark_lab *lab, int64_t id, int64_t ends_at)
{
    AUTO_BUFFER(sooner);

    TRY(fail_if(lab, SPARK_INVALID,
                "SELECT format('%s has left, so --until would do nothing; `sparklab user add %s"
                " --until DATE` brings them back', login, login) FROM users u WHERE id = ? AND ?"
                " AND (removed OR NOT by_hand AND NOT EXISTS"
                " (SELECT 1 FROM membership_spans WHERE user_id = u.id AND " NOT_OVER "))",
                id, ends_at));
    TRY(db_text(lab, &sooner,
                "SELECT format('%s is here through groups that end at %s; `sparklab user add %s"
                " --until DATE` keeps them longer', login, time_text(last), login) FROM"
                " (SELECT login, " LAST_MEMBERSHIP_END " AS last FROM users u"
                " WHERE id = ?1 AND NOT by_hand) WHERE last < ?2 OR last AND NOT ?2",
                id, ends_at));
    if (sooner.length && ends_at)
        return lab_fail(lab, SPARK_INVALID, "--until would not hold: %s", buffer_text(&sooner));
    if (sooner.length)
        lab_warn(lab, "%s", buffer_text(&sooner));
    return SPARK_OK;
}

/* `user add` keeps someone until the date, and so does putting that off. Any other cuts them short.
 */
static spark_status set_own_end(spark_lab *lab, int64_t id, const struct user_request *wanted)
{
    AUTO_BUFFER(later);
    int64_t keeps;

    TRY(check_own_end(lab, id, wanted->ends_at));
    TRY(db_integer(lab, &keeps,
                   "SELECT ?2 AND (?3 OR kept_at NOTNULL AND ?2 >= " USER_END
                   ") FROM users u WHERE id = ?1",
                   id, wanted->ends_at, wanted->is_adding));
    TRY(db_record(
        lab, "user.set",
        "UPDATE users SET ends_at = nullif(?2, 0), kept_at = iif(?3, iif(?4, now(), kept_at), NULL)"
        " WHERE id = ?1 AND (ends_at IS NOT nullif(?2, 0) OR (kept_at NOTNULL) != ?3)"
        " RETURNING login, 'until ' || coalesce(time_text(ends_at),"
        " iif(by_hand, 'further notice', 'their groups end'))",
        id, wanted->ends_at, keeps, wanted->is_adding));
    TRY(db_text(
        lab, &later,
        "SELECT format('%s stays until %s, for a course; `sparklab user set %s --until DATE`"
        " cuts that short', login, time_text(last), login) FROM"
        " (SELECT login, ends_at, " USER_END " AS last FROM users u WHERE id = ?)"
        " WHERE last > ends_at",
        id));
    if (later.length)
        lab_warn(lab, "%s", buffer_text(&later));
    return SPARK_OK;
}

static spark_status set_details(spark_lab *lab, const struct record *user,
                                const struct user_request *wanted)
{
    TRY(option_set_text(lab, user, wanted->options, "name"));
    TRY(option_set_text(lab, user, wanted->options, "email"));
    TRY(quota_set_from_option(lab, "user", user->id, wanted->options));
    if (wanted->keys.count || option_flag(wanted->options, "no-ssh-keys"))
        TRY(user_set_keys(lab, user->id, "manual", &wanted->keys));
    return wanted->ends_at == KEEP_END ? SPARK_OK : set_own_end(lab, user->id, wanted);
}

static spark_status refuse_local_clash(spark_lab *lab, int64_t id)
{
    AUTO_STRINGS(hosts);
    AUTO_BUFFER(folded);

    TRY(db_strings(
        lab, &hosts,
        "SELECT DISTINCT host FROM account_clashes WHERE uid = (SELECT uid FROM users WHERE id = ?)",
        id));
    hostlist_fold(&hosts, &folded);
    return fail_if(
        lab, SPARK_REFUSED,
        "SELECT format('the local account %s (uid %d) on %s is in the way of the user %s. The ways out: %s"
        "use another %s; or remove that account and run `sparklab apply`', local_login, local_uid, ?2, login,"
        " iif(local_login = login AND local_uid >= 1000 AND ?3, format('if it is the same person, pass --uid %d; ', local_uid), ''),"
        " iif(local_login = login, 'login', 'uid'))"
        " FROM account_clashes WHERE uid = (SELECT uid FROM users WHERE id = ?1)",
        id, buffer_text(&folded), !lab_has_directory(lab));
}

static spark_status warn_of_return(spark_lab *lab, int64_t id)
{
    AUTO_STRINGS(sentences);

    TRY(db_strings(
        lab, &sentences,
        "SELECT format('%s%s was here before, and gets the same home, keys and password back; for someone"
        " else, first rename that user with `sparklab user set %s --login NEW`', login,"
        " iif(name = '', '', ' (' || name || ')'), login)"
        " FROM current_users WHERE id = ?1 AND state = 'removed' AND directory_id IS NULL"
        " UNION ALL SELECT format('%s stays suspended until `sparklab user resume %s`', login, login)"
        " FROM users WHERE id = ?1 AND suspended",
        id));
    EACH (sentence, &sentences)
        lab_warn(lab, "%s", *sentence);
    return SPARK_OK;
}

/* Their other accounts on the nodes are shut with them. */
static spark_status warn_of_management_account(spark_lab *lab, int64_t id)
{
    AUTO_STRINGS(hosts);
    AUTO_BUFFER(folded);
    AUTO_BUFFER(login);

    TRY(db_strings(lab, &hosts,
                   "SELECT n.name FROM users u JOIN host_accounts a USING (login, uid)"
                   " JOIN current_nodes n ON n.id = a.host_id WHERE u.id = ? AND login = ssh_user",
                   id));
    if (!hosts.count)
        return SPARK_OK;
    hostlist_fold(&hosts, &folded);
    TRY(db_text(lab, &login, "SELECT login FROM users WHERE id = ?", id));
    lab_warn(lab,
             "%s is the management account on %s, which is never locked out; `sparklab node enroll"
             " --ssh-user` names another",
             buffer_text(&login), buffer_text(&folded));
    return SPARK_OK;
}

/* Someone who joins a course late is here as its roster's students are, and leaves as they do. */
static spark_status keep_user(spark_lab *lab, int64_t id, bool joins_course)
{
    const char *wanted = joins_course ? "back through a course" : "added by hand";

    TRY(db_record(
        lab, "user.keep",
        "UPDATE users SET by_hand = NOT ?2, removed = 0, ends_at = iif(ends_at <= now(), NULL, ends_at),"
        " kept_at = iif(ends_at <= now(), NULL, kept_at)"
        " WHERE id = ?1 AND id IN (SELECT user_id FROM user_states WHERE user_id = ?1 AND " OPEN ")"
        " AND (NOT by_hand AND NOT ?2 OR removed OR ends_at <= now()) RETURNING login, ?3",
        id, joins_course, wanted));
    return db_run(lab, "UPDATE users SET by_hand = 1 WHERE id = ? AND NOT ?", id, joins_course);
}

static spark_status join_groups(spark_lab *lab, int64_t id, const spark_option *options)
{
    AUTO_STRINGS(groups);
    bool joins_course = false;

    TRY(option_values(options, "group", ",", &groups, &lab->error));
    EACH (name, &groups) {
        struct membership membership = {.user_id = id, .source = "manual", .ends_at = KEEP_END};
        int64_t is_course;
        int64_t is_listed;
        TRY(find_group(lab, *name, &membership.group_id));
        TRY(db_integer(lab, &is_course, "SELECT 1 FROM courses WHERE group_id = ? AND " OPEN,
                       membership.group_id));
        /* A second membership would keep them in the course after they drop it. */
        TRY(db_integer(
            lab, &is_listed,
            "SELECT 1 FROM memberships WHERE group_id = ? AND user_id = ? AND ? AND " OPEN,
            membership.group_id, id, is_course));
        if (membership.group_id != GROUP_EVERYONE && !is_listed)
            TRY(membership_open(lab, &membership));
        TRY(warn_if_course_is_over(lab, membership.group_id));
        joins_course |= is_course;
    }
    return keep_user(lab, id, joins_course);
}

static spark_status add_user(spark_lab *lab, const char *login, const struct user_request *wanted,
                             int64_t *id)
{
    const char *uid_text = option_text(wanted->options, "uid");
    int64_t uid = 0;

    if (uid_text) {
        TRY(parse_number("uid", uid_text, 0, UINT32_MAX, &uid, &lab->error));
        TRY(check_uid(uid, &lab->error));
    }
    if (!*id) {
        TRY(fail_if(lab, SPARK_INVALID,
                    "SELECT format('the number %d is the gid of %s', gid, login) FROM users"
                    " WHERE ?1 AND gid = ?1 AND uid != ?1",
                    uid));
        TRY(user_create_local(lab, login, uid, id));
    }
    TRY(fail_if(
        lab, SPARK_INVALID,
        "SELECT format('%s exists with the uid %d, which cannot change', login, uid) FROM users"
        " WHERE id = ?1 AND ?2 NOT IN (0, uid)",
        *id, uid));
    TRY(warn_of_return(lab, *id));
    TRY(join_groups(lab, *id, wanted->options));
    TRY(refuse_local_clash(lab, *id));
    return set_details(lab, &(struct record){"users", *id, "user.set", login}, wanted);
}

spark_status cmd_user_add(spark_lab *lab, struct spark_request *request)
{
    const char *const *logins = request->operands;
    const spark_option *options = request->options;
    CLEANUP(request_free) struct user_request wanted = {.options = options, .is_adding = true};
    AUTO_STRINGS(parsed);
    AUTO_INTEGERS(ids);
    int64_t node_id;

    TRY(read_request(lab, logins, &wanted));
    TRY(users_by_login(lab, logins, &parsed, &ids));

    bool has_new_user = integers_contain(&ids, 0);
    for (size_t i = 0; i < ids.count; i++)
        TRY(add_user(lab, parsed.items[i], &wanted, &ids.items[i]));
    if (has_new_user && !lab_has_directory(lab) && !option_text(options, "ssh-key"))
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
    EACH (id, &ids) {
        AUTO_BUFFER(subject);
        if (option_text(options, "login")) {
            TRY(login_parse(option_text(options, "login"), login, &lab->error));
            TRY(user_rename(lab, *id, login));
            TRY(refuse_local_clash(lab, *id));
        }
        TRY(db_text(lab, &subject, "SELECT login FROM users WHERE id = ?", *id));
        TRY(set_details(lab, &(struct record){"users", *id, "user.set", buffer_text(&subject)},
                        &wanted));
    }
    return SPARK_OK;
}

static spark_status set_suspended(spark_lab *lab, const char *const *logins, bool suspended)
{
    AUTO_INTEGERS(ids);

    TRY(find_users(lab, logins, &ids));
    EACH (id, &ids) {
        AUTO_BUFFER(still);
        TRY(db_record(
            lab, suspended ? "user.suspend" : "user.resume",
            "UPDATE users SET suspended = ?2 WHERE id = ?1 AND suspended != ?2 RETURNING login, ''",
            *id, suspended));
        TRY(db_text(
            lab, &still,
            "SELECT login || iif(state = 'removed', ' is removed; `sparklab user add` brings them back',"
            " ' stays suspended while the directory has the account disabled')"
            " FROM current_users WHERE id = ? AND NOT ? AND (disabled OR state = 'removed')",
            *id, suspended));
        if (suspended)
            TRY(warn_of_management_account(lab, *id));
        if (still.length)
            lab_warn(lab, "%s", buffer_text(&still));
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
    AUTO_INTEGERS(ids);

    TRY(find_users(lab, request->operands, &ids));
    /* Taking access away is never refused for what it leaves behind. */
    lab->effects.must_go_through = true;
    EACH (id, &ids) {
        TRY(db_record(lab, "user.remove",
                      "UPDATE users SET removed = 1, by_hand = 0 WHERE id = ? AND NOT removed"
                      " RETURNING login, 'the files are kept'",
                      *id));
        TRY(warn_of_management_account(lab, *id));
        TRY(memberships_close(lab, 0, *id, NULL));
        TRY(grants_close(lab, 0, 0, *id));
        TRY(assignments_close(lab, 0, *id));
    }
    return SPARK_OK;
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
            {"uid", "N", "a uid of your choice, with local identity"}),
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
            {"groups", "GROUPS", SPARK_TEXT}, {"next_step", "NEXT", SPARK_TEXT}, {"due", "DUE", SPARK_TEXT}),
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
        .run = cmd_user_resume, .kind = SPARK_CHANGES, .who = OPERATORS,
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
        .run = cmd_user_move, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_SLOW,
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
