/* What `adopt` makes of a folder of homes. Each home is named after its person's login. */
#include <inttypes.h>

#include "apply/commit.h"
#include "command/adopt.h"
#include "command/people.h"

struct old_home {
    const char *name;
    const char *owner; /* the server's account with the folder's uid, or "" */
    int64_t uid, gid, mode;
    int64_t is_link;
    int64_t person_uid; /* of the person whose login is its name; 0 when there is none */
    const struct user *user;
    strings flags;
    enum adopt_action action;
    struct buffer detail;
};

void old_homes_free(struct old_homes *homes)
{
    EACH (home, &homes->list) {
        strings_free(&home->flags);
        buffer_free(&home->detail);
    }
    free(homes->list.items);
    reply_free(&homes->reply);
    buffer_free(&homes->obstacle);
}

/* A line of templates/semester/homes.pl. */
static spark_status add_home(spark_lab *lab, const char *fact, struct old_homes *homes)
{
    struct old_home home = {0};
    char *gap;

    if (!fact_take_number(&fact, 10, &home.uid) || !fact_take_number(&fact, 10, &home.gid) ||
        !fact_take_number(&fact, 8, &home.mode) || !fact_take_number(&fact, 10, &home.is_link) ||
        !fact_take_number(&fact, 10, &home.person_uid) || !(gap = strchr(fact, ' ')))
        return lab_fail(lab, HOST_FAILED, "the server's list of homes is garbled");
    *gap = '\0';
    home.owner = fact;
    home.name = gap + 1;
    return vector_add(&homes->list, &lab->error, home);
}

static void check_folder(const struct adoption *adoption, const struct reply *reply,
                         struct buffer *why)
{
    const char *path = adoption->homes;
    struct error refusal;
    AUTO_BUFFER(parsed);

    if (streq(path, "/home"))
        buffer_add(why, "sparklab never touches /home; move the lab's homes under /srv");
    else if (reply_fact(reply, "objection"))
        buffer_printf(why, "%s is refused: %s", path, reply_fact(reply, "objection"));
    else if (data_path_parse(path, &parsed, &refusal) != SPARK_OK)
        buffer_add(why, refusal.message);
    else if (reply_fact(reply, "elsewhere"))
        buffer_printf(why,
                      "a server has one folder of homes, and %s is in use; move those in it to %s",
                      reply_fact(reply, "elsewhere"), path);
    else if (!streq(reply_fact(reply, "owner"), "0") && !adoption->may_chown)
        buffer_printf(why, "%s does not belong to root; --chown gives that one folder to root",
                      path);
    else
        adoption_check_overlap(adoption, path, why);
}

static spark_status read_homes(struct adoption *adoption, const char *path, struct old_homes *homes)
{
    spark_lab *lab = adoption->lab;
    AUTO_SCRIPT(script, lab);
    struct reply *reply = &homes->reply;

    if (*path != '/')
        return lab_fail(lab, BAD_VALUE, "bad folder '%.200s': give its absolute path on %s", path,
                        adoption->host->name);
    script_include(&script, ADOPT_TEMPLATES);
    script_set(&script, "homes", path);
    script_set(&script, "present_homes", adoption->server ? adoption->server->homes : NULL);
    script_set_template(&script, "homes_program", "semester/homes.pl", NULL);
    TRY(adoption_ask(adoption, &script, "describe_homes", reply));
    adoption->homes = reply_fact(reply, "folder");
    homes->mount_point = reply_fact(reply, "mount_point");
    if (!adoption->homes || !homes->mount_point)
        return lab_fail(lab, BAD_VALUE, "there is no folder %s on %s", path, adoption->host->name);
    check_folder(adoption, reply, &homes->obstacle);
    EACH (fact, &reply->facts)
        if (after_prefix(*fact, "home "))
            TRY(add_home(lab, after_prefix(*fact, "home "), homes));
    return SPARK_OK;
}

static bool has_login(const struct old_home *home)
{
    char login[LOGIN_SIZE];
    struct error ignored;

    return login_parse(home->name, login, &ignored) == SPARK_OK && streq(login, home->name);
}

/* With a directory, the server's own accounts say nothing of who is who. */
static spark_status ask_directory(spark_lab *lab, const struct old_homes *homes)
{
    CLEANUP(directory_close) struct directory *directory = NULL;
    AUTO(search_result, found);
    AUTO_STRINGS(logins);
    AUTO_INTEGERS(positions);
    size_t next = 0;

    EACH (home, &homes->list)
        if (has_login(home))
            TRY(strings_add(&logins, home->name, &lab->error));
    TRY(directory_open(lab->settings, &directory, &lab->error));
    TRY(directory_find_people(directory, PERSON_BY_LOGIN, &logins, &found, &positions,
                              &lab->error));
    warn_of_problems(lab, &found);
    EACH (home, &homes->list) {
        int64_t position = has_login(home) ? positions.items[next++] : PERSON_NOT_FOUND;
        home->person_uid = position < 0 ? 0 : found.people.items[position].uid;
    }
    return SPARK_OK;
}

/* Appends who else has the uid or the login that a new user would need. */
static spark_status find_rival(spark_lab *lab, const struct old_homes *homes,
                               const struct old_home *home, int64_t uid, struct buffer *rival)
{
    AUTO(uid_use_row, use);
    AUTO(rival_account_rows, accounts);

    TRY(db_uid_use(lab, uid, &use));
    TRY(db_accounts_in_the_way(lab, home->name, uid, &accounts));
    if (use.holder)
        buffer_printf(rival, "uid %" PRId64 " is the user %s", uid, use.holder);
    else if (accounts.count)
        buffer_printf(rival, "%s has the account %s with uid %" PRId64, accounts.items->host,
                      accounts.items->login, accounts.items->uid);
    EACH (other, &homes->list)
        if (!rival->length && other != home && !other->is_link &&
            (other->person_uid == uid || (!home->person_uid && other->uid == uid)))
            buffer_printf(rival, "%s has uid %" PRId64 " too", other->name, uid);
    if (!rival->length && uid == home->uid && !home->person_uid && *home->owner &&
        !streq(home->owner, home->name))
        buffer_printf(rival, "it belongs to the account %s", home->owner);
    return SPARK_OK;
}

static bool needs_chown(const struct old_home *home)
{
    return home->person_uid && home->person_uid != home->uid;
}

static void find_obstacle(const struct adoption *adoption, struct old_home *home,
                          const struct buffer *rival)
{
    const struct user *user = home->user;
    struct buffer *why = &home->detail;
    struct error ignored;

    if (home->is_link)
        buffer_add(why, "it is a symbolic link");
    else if (!has_login(home))
        buffer_add(why, "its name is no login");
    else if (streq(home->name, adoption->host->ssh_user))
        buffer_add(why, "it is the management account's");
    else if (user && user->server && user->server != adoption->server)
        buffer_printf(why, "this user's home is on %s", user->server->host.name);
    else if (check_uid(home->uid, &ignored) != SPARK_OK ||
             (home->person_uid && check_uid(home->person_uid, &ignored) != SPARK_OK))
        buffer_add(why, "a system account owns it, or has its name");
    else if (rival->length)
        buffer_add_buffer(why, rival);
    else if (!home->person_uid && !adoption->takes_orphans)
        buffer_add(why, lab_has_directory(adoption->lab)
                            ? "the directory has nobody with this login"
                            : "no account has this login; --orphans makes a user with its uid");
    else if (needs_chown(home) && !adoption->may_chown)
        buffer_printf(why, "this login has uid %" PRId64 "; --chown gives it the files",
                      home->person_uid);
    else if ((!user || needs_chown(home)) && strings_contain(&adoption->skipped, home->name))
        buffer_add(why, "as asked");
}

static void describe_taking(struct old_home *home)
{
    if (needs_chown(home))
        buffer_printf(&home->detail, "its files go to uid %" PRId64, home->person_uid);
    if (home->user && !streq(home->user->state, "active")) {
        buffer_add_item(&home->detail, "; ", "it is locked, as the user is ");
        buffer_add(&home->detail, home->user->state);
    } else if (home->mode != 0700) {
        buffer_add_item(&home->detail, "; ", "its mode becomes 0700");
    }
}

static bool is_in_use(const struct adoption *adoption)
{
    return adoption->server && streq(adoption->server->homes, adoption->homes);
}

static spark_status choose_action(const struct adoption *adoption, struct old_homes *homes,
                                  struct old_home *home)
{
    struct error *error = &adoption->lab->error;
    bool is_users = home->user && home->user->server == adoption->server;
    AUTO_BUFFER(rival);

    /* A locked home is root's, and its group tells whose it is. */
    if (is_users && is_in_use(adoption) && !home->is_link &&
        (home->uid ? home->uid : home->gid) == home->person_uid) {
        home->action = ACTION_MANAGED;
        return SPARK_OK;
    }
    if (!home->user && !home->is_link && (home->person_uid || home->uid >= LOWEST_UID))
        TRY(find_rival(adoption->lab, homes, home, home->person_uid ? home->person_uid : home->uid,
                       &rival));
    if (!home->person_uid)
        TRY(strings_add(&home->flags, "orphan", error));
    if (rival.length || (needs_chown(home) && !home->is_link))
        TRY(strings_add(&home->flags, "uid-clash", error));
    find_obstacle(adoption, home, &rival);
    home->action = home->detail.length ? ACTION_LEAVE : ACTION_TAKE;
    if (home->action == ACTION_TAKE)
        describe_taking(home);
    else if (!home->is_link && home->mode & 07)
        TRY(strings_add(&home->flags, "open", error));
    if (home->action == ACTION_LEAVE && !home->is_link && home->mode & 077 && !is_users)
        buffer_add(&home->detail, "; it closes to all but its owner");
    if (home->action == ACTION_LEAVE && is_users && !homes->obstacle.length)
        buffer_printf(&homes->obstacle, "%s is in the place of that user's home: %s", home->name,
                      buffer_text(&home->detail));
    return SPARK_OK;
}

spark_status homes_survey(struct adoption *adoption, const char *path, struct old_homes *homes)
{
    TRY(read_homes(adoption, path, homes));
    if (lab_has_directory(adoption->lab))
        TRY(ask_directory(adoption->lab, homes));
    EACH (home, &homes->list) {
        AUTO(user_row, user);
        TRY(db_user_named(adoption->lab, home->name, &user));
        home->user = model_find(&adoption->model.users, user.id);
        if (home->user)
            home->person_uid = home->user->uid;
        else if (!has_login(home))
            home->person_uid = 0;
    }
    EACH (home, &homes->list) {
        AUTO_BUFFER(place);
        TRY(choose_action(adoption, homes, home));
        buffer_printf(&place, "%s/%s", adoption->homes, home->name);
        TRY(buffer_check(&place, &adoption->lab->error));
        TRY(adoption_report(adoption, &(struct finding){"home", home->name, buffer_text(&place),
                                                        NULL, NULL, home->uid, &home->flags,
                                                        home->action, &home->detail}));
    }
    return buffer_check(&homes->obstacle, &adoption->lab->error);
}

static bool is_newcomer(const struct old_home *home)
{
    return home->action == ACTION_TAKE && !home->user;
}

spark_status homes_take(const struct adoption *adoption, const struct old_homes *homes)
{
    spark_lab *lab = adoption->lab;
    const char *mounted_at = adoption->server->homes_mount_point;
    const struct record server = {"servers", adoption->host->id, "server.set",
                                  adoption->host->name};
    AUTO_STRINGS(logins);
    AUTO_INTEGERS(ids);
    bool has_managed = false;
    size_t next = 0;

    if (homes->obstacle.length)
        return lab_fail(lab, UNSAFE, "nothing is taken: %s", buffer_text(&homes->obstacle));
    EACH (home, &homes->list) {
        has_managed |= home->action == ACTION_MANAGED;
        if (is_newcomer(home))
            TRY(strings_add(&logins, home->name, &lab->error));
    }
    /* Homes that have moved to another filesystem are found there. A bare mount point has none. */
    if (is_in_use(adoption) && !has_managed && mounted_at && !streq(mounted_at, homes->mount_point))
        return lab_fail(
            lab, UNSAFE,
            "nothing is taken: the homes were on the filesystem at %s, and none of them is in %s now; mount it again",
            mounted_at, adoption->server->homes);
    TRY(lab_has_directory(lab) && logins.count
            ? users_from_directory(lab, adoption->effects, &logins, &ids)
            : change_start(lab));
    TRY(record_set(lab, &server, "homes_mount_point", homes->mount_point));
    if (!is_in_use(adoption))
        TRY(record_set(lab, &server, "adopted_homes", adoption->homes));
    EACH (home, &homes->list) {
        if (!is_newcomer(home))
            continue;
        int64_t id = ids.count ? ids.items[next++] : 0;
        bool keeps_gid = !id && !needs_chown(home) && home->gid >= LOWEST_UID;
        if (!id)
            TRY(user_create_local(lab, home->name, home->person_uid ? home->person_uid : home->uid,
                                  &id));
        TRY(db_user_keep(lab, id, false));
        TRY(db_user_adopt(lab, id, server.id, keeps_gid ? home->gid : 0));
    }
    return SPARK_OK;
}

spark_status homes_change_owners(const struct adoption *adoption, const struct old_homes *homes)
{
    spark_lab *lab = adoption->lab;
    AUTO_SCRIPT(script, lab);
    AUTO(reply, reply);
    AUTO_BUFFER(owners);

    EACH (home, &homes->list) {
        if (home->action != ACTION_TAKE || !needs_chown(home))
            continue;
        buffer_printf(&owners, "%s %" PRId64 " %" PRId64 "\n", home->name, home->uid,
                      home->person_uid);
        TRY(journal_add(lab, "user.chown", home->name,
                        "files of uid %" PRId64 " go to uid %" PRId64, home->uid,
                        home->person_uid));
    }
    if (!owners.length || lab->asked.dry_run)
        return buffer_check(&owners, &lab->error);
    if (lab->asked.no_apply)
        return lab_fail(lab, BAD_USAGE, "--no-apply cannot be used: --chown is work on the server");
    TRY(commit_step(lab, NULL));
    script_include(&script, ADOPT_TEMPLATES);
    script_set(&script, "homes", adoption->homes);
    script_set_buffer(&script, "owners", &owners);
    script_set_template(&script, "chown_program", "semester/chown.pl", NULL);
    buffer_add(&script.text, "change_owners\n");

    spark_status status =
        host_task_run_detached(adoption->lab, adoption->host, "adopt", &script, &reply);
    EACH (note, &reply.notes)
        lab_warn(lab, "%s", *note);
    if (status != SPARK_OK)
        effects_fail(adoption->effects, lab->error.reason,
                     "not all owners were changed; run this again: %s", lab->error.message);
    return SPARK_OK;
}
