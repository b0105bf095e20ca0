#include "jobs/homes/reown.h"

#include <inttypes.h>

#include "apply/commit.h"
#include "apply/converge.h"
#include "apply/host_task.h"
#include "apply/results.h"
#include "base/hostlist.h"
#include "plan/server.h"
#include "store/common.h"

#define UNDER_WAY "FROM uid_changes c JOIN users u ON u.id = c.user_id WHERE done_at IS NULL"

static spark_status refuse_obstacles(spark_lab *lab, int64_t user_id, int64_t uid)
{
    return fail_if(
        lab, SPARK_REFUSED,
        "SELECT format('%s cannot get the uid %d: %s', (SELECT login FROM users WHERE id = ?1), ?2, why) FROM ("
        " SELECT 'it belongs to ' || login AS why FROM users WHERE uid = ?2"
        " UNION ALL SELECT 'it is being given to ' || login " UNDER_WAY " AND new_uid = ?2"
        " UNION ALL SELECT 'it is that of one of the lab''s groups' WHERE " IS_LAB_GID(
            "?2") " UNION ALL SELECT format('the local account %s (uid %d) on %s is in the way', a.login, a.uid, h.name)"
                  "  FROM host_accounts a JOIN hosts h ON h.id = host_id AND h.removed_at IS NULL JOIN users u ON u.id = ?1"
                  "  WHERE (a.login = u.login) != (a.uid = ?2)"
                  " UNION ALL SELECT 'the home is being moved; finish that with `sparklab user move` first'"
                  "  FROM users WHERE id = ?1 AND (moving_to OR copy_on)"
                  " UNION ALL SELECT 'the home is archived; restore it first' FROM archives"
                  "  WHERE user_id = ?1 AND phase != 'purged') LIMIT 1",
        user_id, uid);
}

spark_status reown_begin(spark_lab *lab, int64_t user_id, int64_t uid, int64_t gid)
{
    int64_t is_needless;

    TRY(db_integer(lab, &is_needless,
                   "SELECT uid = ?2 OR id IN (SELECT user_id " UNDER_WAY
                   ") FROM users WHERE id = ?1",
                   user_id, uid));
    if (is_needless)
        return SPARK_OK;
    if (lab->asked.no_apply)
        return lab_fail(lab, SPARK_INVALID,
                        "--no-apply cannot be used with --reown, which is work on the hosts");
    TRY(refuse_obstacles(lab, user_id, uid));
    return db_record(lab, "user.reown",
                     "INSERT INTO uid_changes SELECT id, uid, gid, ?2, iif(" IS_LAB_GID(
                         "?3") ", gid, ?3), NULL FROM users WHERE id = ?1"
                               " RETURNING " USER_LOGIN
                               ", format('files go from uid %d to %d', old_uid, new_uid)",
                     user_id, uid, gid);
}

struct work {
    spark_lab *lab;
    struct desired desired;
    integers user_ids;
    strings changes; /* each "OLD-UID OLD-GID NEW-UID NEW-GID" */
    int64_t frees_a_uid;
};

static void work_free(struct work *work)
{
    desired_free(&work->desired);
    integers_free(&work->user_ids);
    strings_free(&work->changes);
}

static void add_personal_paths(const struct work *work, const char *parent, struct buffer *paths)
{
    EACH (id, &work->user_ids) {
        const struct user *user = model_find(&work->desired.model.users, *id);
        buffer_printf(paths, "%s/%s\n", parent, user->login);
        EACH (former, &user->former_logins)
            buffer_printf(paths, "%s/%s\n%s/%s~%" PRId64 "\n", parent, *former, parent, *former,
                          user->uid);
    }
}

static void describe_walk(const struct work *work, const struct buffer *paths,
                          struct script *script)
{
    AUTO_BUFFER(changes);

    strings_join(&work->changes, " ", &changes);
    script_include(script, "host/common.sh");
    script_set_buffer(script, "changes", &changes);
    script_set_buffer(script, "paths", paths);
    script_set_template(script, "reown_program", "identity/reown.pl", NULL);
    script_include(script, "identity/reown.sh");
}

static spark_status walk_server(const struct work *work, const struct server *server)
{
    spark_lab *lab = work->lab;
    AUTO_SCRIPT(script, lab);
    AUTO_STRINGS(folders);
    AUTO_BUFFER(paths);
    AUTO_REPLY(reply);

    add_personal_paths(work, server->homes, &paths);
    buffer_printf(&paths, "%s/terms\n", server->root);
    /* A removed export keeps its folder, and may come back. */
    TRY(db_strings(lab, &folders, "SELECT DISTINCT path FROM exports WHERE server_id = ?",
                   server->host.id));
    strings_join(&folders, "\n", &paths);
    describe_mounts(&script, server);
    script_set(&script, "has_acls", "yes");
    describe_walk(work, &paths, &script);
    return host_task_run_detached(lab, &server->host, "reown", &script, &reply);
}

static spark_status walk_nodes(const struct work *work)
{
    spark_lab *lab = work->lab;
    AUTO_HOST_TASKS(walks);
    AUTO_STRINGS(missed);
    AUTO_BUFFER(paths);
    AUTO_BUFFER(folded);

    add_personal_paths(work, lab_setting(lab, "lab.scratch"), &paths);
    EACH (node, &work->desired.model.nodes) {
        struct script *script;
        if (!node->host.enrolled)
            continue;
        TRY(host_tasks_add(lab, &walks, &node->host, "", &script));
        script_set(script, "mount_point", NULL);
        script_set(script, "homes_mount_point", NULL);
        describe_walk(work, &paths, script);
    }
    TRY(host_tasks_run(lab, "re-owning scratch", &walks));
    EACH (walk, &walks)
        if (walk->failure)
            TRY(strings_add(&missed, walk->host->name, &lab->error));
    if (!missed.count)
        return SPARK_OK;
    hostlist_fold(&missed, &folded);
    if (work->frees_a_uid)
        return lab_fail(
            lab, SPARK_FAILED,
            "the scratch on %s was not reached, and would pass to the uid's next holder",
            buffer_text(&folded));
    lab_warn(lab, "the scratch on %s was not reached, and is set aside there at the next apply",
             buffer_text(&folded));
    return SPARK_OK;
}

/* Nobody may write under the old uid while the files are being gone through. */
static spark_status shut_users_out(struct work *work)
{
    spark_lab *lab = work->lab;
    AUTO_INTEGERS(affected);

    TRY(commit_step(lab, &work->desired));
    EACH (id, &work->desired.affected)
        TRY(integers_add(&affected, *id, &lab->error));
    return converge(lab, &lab->effects, &work->desired, &affected);
}

static spark_status walk_hosts(const struct work *work)
{
    const struct model *model = &work->desired.model;

    EACH (server, &model->servers) {
        lab_progress(work->lab, "re-owning files", position_in(&model->servers, server),
                     model->servers.count);
        TRY(walk_server(work, server));
    }
    lab_progress(work->lab, "re-owning files", model->servers.count, model->servers.count);
    return walk_nodes(work);
}

static spark_status record_uid(spark_lab *lab, int64_t id)
{
    TRY(db_run(lab,
               "UPDATE secrets.passwords SET uid = new_uid FROM uid_changes"
               " WHERE user_id = ? AND done_at IS NULL AND uid = old_uid",
               id));
    TRY(db_run(lab,
               "UPDATE users SET uid = new_uid, gid = new_gid FROM uid_changes"
               " WHERE id = ? AND user_id = id AND done_at IS NULL",
               id));
    TRY(db_record(lab, "user.set",
                  "UPDATE uid_changes SET done_at = now() WHERE user_id = ? AND done_at IS NULL"
                  " RETURNING " USER_LOGIN ", format('uid %d -> %d', old_uid, new_uid)",
                  id));
    return db_run(lab, "DELETE FROM conflicts WHERE user_id = ? AND kind IN ('uid', 'new-uid')",
                  id);
}

spark_status reown_finish(spark_lab *lab)
{
    CLEANUP(work_free) struct work work = {.lab = lab};

    TRY(db_integers(lab, &work.user_ids, "SELECT user_id " UNDER_WAY));
    if (!work.user_ids.count || lab->asked.dry_run || lab->asked.no_apply)
        return SPARK_OK;
    TRY(db_strings(lab, &work.changes,
                   "SELECT format('%d %d %d %d', old_uid, old_gid, new_uid, new_gid) " UNDER_WAY));
    /* The directory can give any uid to someone else, except those of the lab's own. */
    TRY(db_integer(lab, &work.frees_a_uid,
                   "SELECT 1 " UNDER_WAY " AND (old_uid < ?1 OR new_uid >= ?1)",
                   setting_number(lab->settings, "lab.first_id")));
    TRY(shut_users_out(&work));

    spark_status status = fail_if_pending(lab, NULL, true);
    if (status == SPARK_OK)
        status = walk_hosts(&work);
    if (status != SPARK_OK) {
        error_set(
            &lab->error, HOST_FAILED,
            "not all files have their new owner (%s), so those users stay suspended; run this command again",
            lab->error.message);
        effects_add_failure(&lab->effects, &lab->error);
        return change_start(lab);
    }
    TRY(change_start(lab));
    EACH (id, &work.user_ids)
        TRY(record_uid(lab, *id));
    return SPARK_OK;
}

spark_status warn_of_reowning(spark_lab *lab)
{
    AUTO_STRINGS(logins);

    TRY(db_strings(lab, &logins, "SELECT login " UNDER_WAY));
    EACH (login, &logins)
        lab_warn(
            lab,
            "%s is suspended while their files change owner; if that was interrupted, run `sparklab user resolve %s --reown`",
            *login, *login);
    return SPARK_OK;
}
