/* What `adopt` makes of a folder of homes. Each home is named after its person's login. */
#include <inttypes.h>

#include "apply/commit.h"
#include "apply/model.h"
#include "command/adopt.h"
#include "command/people.h"
#include "jobs/homes/home_steps.h"
#include "jobs/homes/owners.h"
#include "jobs/homes/snapshots.h"
#include "plan/lockout.h"
#include "plan/snapshots.h"

struct old_home {
    const char *name;
    const char *owner; /* the server's account with the folder's uid, or "" */
    int64_t uid, gid, mode;
    bool is_link;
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
    strings_free(&homes->texts);
    buffer_free(&homes->obstacle);
}

struct homes_survey {
    struct adoption *adoption;
    const char *path;
    struct old_homes *homes;
    const char *objection; /* the server's own against the folder, or NULL */
    bool is_roots;
    bool has_homes_elsewhere;
};

static bool has_homes_elsewhere(struct plan *plan, const struct server *server, struct file folder)
{
    if (!server)
        return false;

    struct file present = fact_path(plan, LOOK_STATUS, server->homes);
    if (present.device == folder.device && present.inode == folder.inode)
        return false;

    struct files entries = fact_folder(plan, LOOK_ENTRY, server->homes);
    EACH (entry, &entries)
        if (*entry->name != '.')
            return true;
    return false;
}

static void list_homes(struct plan *plan, const char *path, struct old_homes *homes)
{
    struct files entries = fact_folder(plan, LOOK_ENTRY, path);
    const char **asked = plan_allocate(plan, entries.count, sizeof(*asked));
    size_t count = 0;

    for (size_t i = 0; asked && i < entries.count; i++) {
        struct file entry = entries.items[i];
        if (*entry.name == '.' || streq(entry.name, "lost+found") ||
            !(entry.is_link || S_ISDIR(entry.mode)))
            continue;
        asked[count] = plan_text(plan, "%" PRId64 "/%s", entry.uid, entry.name);
        entries.items[count++] = entry;
    }

    const fields *accounts =
        count ? plan_fact(plan, "look up the accounts", HOME_SECONDS, "homes_accounts", asked)
              : NULL;
    for (size_t i = 0; accounts && i < count; i++) {
        const struct file *entry = &entries.items[i];
        struct old_home home = {
            .name = adoption_keep(plan, &homes->texts, entry->name),
            .owner = adoption_keep(plan, &homes->texts, field_at(accounts, 2 * i + 1)),
            .uid = entry->uid,
            .gid = entry->gid,
            .mode = entry->mode & 07777,
            .is_link = entry->is_link,
            .person_uid = reported_number(field_at(accounts, 2 * i)),
        };
        if ((uint64_t)(home.uid | home.gid | home.person_uid) > UINT32_MAX)
            (void)plan_refuse(plan, "its list of homes is garbled");
        PLAN_TRY(plan, vector_add(&homes->list, plan->error, home));
    }
}

static void survey_homes(struct plan *plan, void *data)
{
    struct homes_survey *survey = data;
    struct adoption *adoption = survey->adoption;
    struct old_homes *homes = survey->homes;
    struct file folder = fact_path(plan, LOOK_STATUS, survey->path);
    const struct mount *mount = mount_holding(fact_mounts(plan), folder.real);

    strings_free(&homes->texts);
    homes->list.count = 0;
    adoption->homes = NULL;
    if (!S_ISDIR(folder.mode))
        return;
    adoption->homes = adoption_keep(plan, &homes->texts, folder.real);
    homes->mount_point = adoption_keep(plan, &homes->texts, mount ? mount->point : "/");
    survey->objection = adoption_keep(
        plan, &homes->texts, fact_lockout(plan, buffer_text(&adoption->managers), survey->path));
    survey->is_roots = !folder.uid;
    survey->has_homes_elsewhere = has_homes_elsewhere(plan, adoption->server, folder);
    list_homes(plan, folder.real, homes);
}

static void check_folder(const struct homes_survey *survey, struct buffer *why)
{
    const struct adoption *adoption = survey->adoption;
    const char *path = adoption->homes;
    struct error refusal;
    AUTO_BUFFER(parsed);

    if (streq(path, "/home"))
        buffer_add(why, "sparklab never touches /home; move the lab's homes under /srv");
    else if (survey->objection)
        buffer_printf(why, "%s is refused: %s", path, survey->objection);
    else if (data_path_parse(path, &parsed, &refusal) != SPARK_OK)
        buffer_add(why, refusal.message);
    else if (survey->has_homes_elsewhere)
        buffer_printf(why,
                      "a server has one folder of homes, and %s is in use; move those in it to %s",
                      adoption->server->homes, path);
    else if (!survey->is_roots && !adoption->may_chown)
        buffer_printf(why, "%s does not belong to root; --chown gives that one folder to root",
                      path);
    else
        adoption_check_overlap(adoption, path, why);
}

static spark_status read_homes(struct adoption *adoption, const char *path, struct old_homes *homes)
{
    spark_lab *lab = adoption->lab;
    struct homes_survey survey = {.adoption = adoption, .path = path, .homes = homes};

    if (*path != '/')
        return lab_fail(lab, BAD_VALUE, "bad folder '%.200s': give its absolute path on %s", path,
                        adoption->host->name);
    TRY(execute_on(lab, adoption->host, NULL, survey_homes, &survey, NULL));
    if (!adoption->homes)
        return lab_fail(lab, BAD_VALUE, "there is no folder %s on %s", path, adoption->host->name);
    check_folder(&survey, &homes->obstacle);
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

static bool is_to_chown(const struct old_home *home)
{
    return home->action == ACTION_TAKE && needs_chown(home);
}

struct chowning {
    const char *folder;
    const struct old_homes *homes;
    strings *warnings;
};

static void plan_owners(struct plan *plan, void *data)
{
    const struct chowning *chowning = data;

    EACH (home, &chowning->homes->list)
        if (is_to_chown(home))
            plan_new_owner(plan, plan_text(plan, "%s/%s", chowning->folder, home->name), home->uid,
                           home->person_uid, chowning->warnings);
}

static spark_status change_owners(const struct adoption *adoption, struct chowning *chowning)
{
    spark_lab *lab = adoption->lab;
    AUTO(model, model);
    AUTO_INTEGERS(projects);

    TRY(model_load_now(lab, &model));
    EACH (home, &chowning->homes->list) {
        AUTO(user_row, row);
        TRY(is_to_chown(home) ? db_user_named(lab, home->name, &row) : SPARK_OK);

        const struct user *user = model_find(&model.users, row.id);
        if (user && home_has_snapshots(lab->settings, user))
            TRY(integers_add(&projects, user->project_id, &lab->error));
    }
    TRY(snapshots_take_first(lab, &model, model_find(&model.servers, adoption->host->id),
                             &projects));
    return execute_on(lab, adoption->host, "adopt", plan_owners, chowning, NULL);
}

spark_status homes_change_owners(const struct adoption *adoption, const struct old_homes *homes)
{
    spark_lab *lab = adoption->lab;
    AUTO_STRINGS(warnings);
    struct chowning chowning = {adoption->homes, homes, &warnings};
    bool has_work = false;

    EACH (home, &homes->list) {
        if (!is_to_chown(home))
            continue;
        has_work = true;
        TRY(journal_add(lab, "user.chown", home->name,
                        "files of uid %" PRId64 " go to uid %" PRId64, home->uid,
                        home->person_uid));
    }
    if (!has_work || lab->asked.dry_run)
        return SPARK_OK;
    if (lab->asked.no_apply)
        return lab_fail(lab, BAD_USAGE, "--no-apply cannot be used: --chown is work on the server");
    TRY(commit_step(lab, NULL));

    spark_status status = change_owners(adoption, &chowning);
    EACH (warning, &warnings)
        lab_warn(lab, "%s", *warning);
    if (status != SPARK_OK)
        effects_fail(adoption->effects, lab->error.reason,
                     "not all owners were changed; run this again: %s", lab->error.message);
    return SPARK_OK;
}
