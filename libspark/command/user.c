/* Adds and changes users. */
#include "base/file.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "command/node.h"
#include "command/people.h"
#include "store/common.h"
#include "store/quotas.h"

enum {
    KEY_FILE_LIMIT = 256 * 1024
};

static spark_status read_key_file(spark_lab *lab, const char *path, strings *keys)
{
    AUTO_BUFFER(text);
    AUTO_STRINGS(lines);
    size_t before = keys->count;

    if (strstr(path, " AAAA"))
        return lab_fail(lab, SPARK_INVALID,
                        "--ssh-key takes a file, not the key itself: save the key in one");
    TRY(file_read_text(path, KEY_FILE_LIMIT, &text, &lab->error));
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

static void request_free(struct user_request *request)
{
    strings_free(&request->keys);
}

static spark_status read_request(spark_lab *lab, const char *const *logins,
                                 struct user_request *request)
{
    static const char *const personal[] = {"name", "email", "uid", "login"};
    const spark_option *options = request->options;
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
    TRY(option_until(lab, options, &request->ends_at));
    TRY(option_values(options, "ssh-key", "", &paths, &lab->error));
    EACH (path, &paths)
        TRY(read_key_file(lab, *path, &request->keys));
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
static spark_status set_own_end(spark_lab *lab, int64_t id, const struct user_request *request)
{
    AUTO_BUFFER(later);
    int64_t keeps;

    TRY(check_own_end(lab, id, request->ends_at));
    TRY(db_integer(lab, &keeps,
                   "SELECT ?2 AND (?3 OR kept_at NOTNULL AND ?2 >= " USER_END
                   ") FROM users u WHERE id = ?1",
                   id, request->ends_at, request->is_adding));
    TRY(db_record(
        lab, "user.set",
        "UPDATE users SET ends_at = nullif(?2, 0), kept_at = iif(?3, iif(?4, now(), kept_at), NULL)"
        " WHERE id = ?1 AND (ends_at IS NOT nullif(?2, 0) OR (kept_at NOTNULL) != ?3)"
        " RETURNING login, 'until ' || coalesce(time_text(ends_at),"
        " iif(by_hand, 'further notice', 'their groups end'))",
        id, request->ends_at, keeps, request->is_adding));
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
                                const struct user_request *request)
{
    TRY(option_set_text(lab, user, request->options, "name"));
    TRY(option_set_text(lab, user, request->options, "email"));
    TRY(quota_set_from_option(lab, "user", user->id, request->options));
    if (request->keys.count || option_flag(request->options, "no-ssh-keys"))
        TRY(user_set_keys(lab, user->id, "manual", &request->keys));
    return request->ends_at == KEEP_END ? SPARK_OK : set_own_end(lab, user->id, request);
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

static spark_status add_user(spark_lab *lab, const char *login, const struct user_request *request,
                             int64_t *id)
{
    const char *uid_text = option_text(request->options, "uid");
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
    TRY(join_groups(lab, *id, request->options));
    TRY(refuse_local_clash(lab, *id));
    return set_details(lab, &(struct record){"users", *id, "user.set", login}, request);
}

spark_status spark_user_add(spark_lab *lab, const char *const *logins, const spark_option *options)
{
    CLEANUP(request_free) struct user_request request = {.options = options, .is_adding = true};
    AUTO_STRINGS(parsed);
    AUTO_INTEGERS(ids);
    int64_t node_id;

    TRY(change_prepare(lab, options, "group* quota= until= ssh-key* node= uid= name= email="));
    TRY(read_request(lab, logins, &request));
    TRY(users_by_login(lab, logins, &parsed, &ids));

    bool has_new_user = integers_contain(&ids, 0);
    for (size_t i = 0; i < ids.count; i++)
        TRY(add_user(lab, parsed.items[i], &request, &ids.items[i]));
    if (has_new_user && !lab_has_directory(lab) && !option_text(options, "ssh-key"))
        lab_note(
            lab,
            "to log in, a new user needs a key (`sparklab user set LOGIN --ssh-key FILE`) or a password (`sparklab user passwd LOGIN`)");
    if (!option_text(options, "node"))
        return SPARK_OK;
    TRY(find_node(lab, option_text(options, "node"), &node_id));
    EACH (id, &ids)
        TRY(refuse_if_gone(lab, *id));
    return node_take_if_free(lab, node_id, &ids, request.ends_at);
}

spark_status spark_user_set(spark_lab *lab, const char *const *logins, const spark_option *options)
{
    CLEANUP(request_free) struct user_request request = {.options = options};
    AUTO_INTEGERS(ids);
    char login[LOGIN_SIZE];

    TRY(change_prepare(lab, options, "quota= until= ssh-key* no-ssh-keys name= email= login="));
    TRY(require_options(lab, options));
    TRY(refuse_both(lab, options, "ssh-key", "no-ssh-keys"));
    /* A key may be pasted at leisure, so other writers wait only from the next line on. */
    TRY(read_request(lab, logins, &request));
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
                        &request));
    }
    return SPARK_OK;
}

static spark_status set_suspended(spark_lab *lab, const char *const *logins,
                                  const spark_option *options, bool suspended)
{
    AUTO_INTEGERS(ids);

    TRY(change_enter(lab, options, ""));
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

spark_status spark_user_suspend(spark_lab *lab, const char *const *logins,
                                const spark_option *options)
{
    return set_suspended(lab, logins, options, true);
}

spark_status spark_user_resume(spark_lab *lab, const char *const *logins,
                               const spark_option *options)
{
    return set_suspended(lab, logins, options, false);
}

spark_status spark_user_remove(spark_lab *lab, const char *const *logins,
                               const spark_option *options)
{
    AUTO_INTEGERS(ids);

    TRY(change_enter(lab, options, ""));
    TRY(find_users(lab, logins, &ids));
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
