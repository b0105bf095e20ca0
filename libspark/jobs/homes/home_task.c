#include "jobs/homes/home_task.h"

#include <inttypes.h>

#include "apply/commit.h"
#include "apply/converge.h"
#include "apply/model.h"
#include "plan/server.h"
#include "store/common.h"
#include "apply/derive.h"
#include "store/lock.h"
#include "store/stale.h"
#include "store/user_steps.h"

/* The users that a command names, or with the option `due` all who are due for this step. */
static spark_status choose_users(spark_lab *lab, const char *const *logins,
                                 const spark_option *options, const char *step, integers *ids)
{
    bool named = logins && *logins;

    if (named == option_flag(options, "due"))
        return lab_fail(lab, SPARK_INVALID, "name users, or give --due for all who are due");
    if (named)
        return find_users(lab, logins, ids);
    return db_integers(lab, ids,
                       "SELECT id FROM current_users u WHERE " NEXT_STEP
                       " = ?1 AND " STEP_DUE("?2", "?3") " <= now() ORDER BY login",
                       step, setting_number(lab->settings, "archive.grace_days"),
                       setting_number(lab->settings, "archive.keep_days"));
}

#define ARCHIVE_FOLDER                                                                             \
    "coalesce(nullif(?2, ''), (SELECT root || '/archive' FROM servers WHERE id = u.server_id))"

/* Labs may share a folder of archives, and their uids overlap. */
#define LAB_MARK "(SELECT substr(lab_id, 1, 8) FROM lab)"

/* The time at which the user left is in the name, so no archive of another stay is overwritten. */
spark_status archive_path(spark_lab *lab, int64_t user_id, struct buffer *path)
{
    return db_text(lab, path,
                   "SELECT coalesce((SELECT path FROM archives WHERE user_id = ?1),"
                   " format('%s/%d.%s.%d.%s.tar.zst', " ARCHIVE_FOLDER
                   ", uid, login, valid_from, " LAB_MARK "))"
                   " FROM users u JOIN user_states ON user_id = id AND " OPEN " WHERE id = ?1",
                   user_id, lab_setting(lab, "archive.folder"));
}

static spark_status describe_archive(spark_lab *lab, struct script *script, int64_t user_id)
{
    const char *folder = lab_setting(lab, "archive.folder");
    AUTO(rows, rows);

    TRY(db_query(lab, &rows,
                 "SELECT " ARCHIVE_FOLDER ", sha256, phase != 'stored', " LAB_MARK ","
                 " EXISTS (SELECT 1 FROM archives a JOIN users o ON o.id = a.user_id"
                 " WHERE o.server_id = u.server_id"
                 " AND instr(a.path, " ARCHIVE_FOLDER " || '/' || o.uid || '.') = 1)"
                 " FROM users u LEFT JOIN archives ON user_id = id WHERE id = ?1",
                 user_id, folder));
    while (rows_next(&rows)) {
        script_set(script, "archives", rows_text(&rows, 0));
        script_set(script, "sha256", rows_text(&rows, 1));
        script_set_number(script, "original_may_remain", rows_integer(&rows, 2));
        script_set(script, "lab_mark", rows_text(&rows, 3));
        script_set_number(script, "holds_archives", rows_integer(&rows, 4));
    }
    /* A folder of the site's choice may be on a filesystem that is not mounted. */
    script_set_number(script, "may_create", !*folder);
    return rows.status;
}

spark_status home_task(struct home_work *work, int64_t user_id, const char *task,
                       const char *archive, struct reply *reply)
{
    spark_lab *lab = work->lab;
    const struct user *user = model_find(&work->model.users, user_id);
    AUTO_SCRIPT(script, lab);
    AUTO_BUFFER(name);

    if (!user->server) {
        return fail_if(lab, SPARK_FAILED,
                       "SELECT 'the home is on ' || h.name || ', which has been removed'"
                       " FROM users u JOIN hosts h ON h.id = server_id WHERE u.id = ?",
                       user_id);
    }
    script_include(&script, "host/common.sh host/packages.sh semester/archive.sh");
    script_set(&script, "action", "apply");
    script_set_template(&script, "compare_program", "semester/compare.pl", NULL);
    describe_mounts(&script, user->server);
    script_set(&script, "homes", user->server->homes);
    script_set(&script, "login", user->login);
    script_set_number(&script, "uid", user->uid);
    script_set(&script, "archive", archive);
    script_set(&script, "task", task);
    TRY(describe_archive(lab, &script, user_id));
    buffer_add(&script.text, "run_task\n");
    buffer_printf(&name, "%s-%" PRId64, task, user->uid);
    TRY(buffer_check(&name, &lab->error));

    spark_status status =
        host_task_run_detached(lab, &user->server->host, buffer_text(&name), &script, reply);
    work->server_lost = status != SPARK_OK && !reply->ended;
    return status;
}

static spark_status check_all(const struct home_work *work, const char *const *logins,
                              const spark_option *options, integers *ids)
{
    spark_lab *lab = work->lab;

    TRY(change_start(lab));
    /* Someone who has left by old records may be back, and at work. */
    TRY(stale_check(lab));
    TRY(derive_states(lab));
    TRY(choose_users(lab, logins, options, work->step, ids));
    EACH (id, ids) {
        TRY(work->check(lab, *id));
        TRY(fail_if(
            lab, SPARK_REFUSED,
            "SELECT 'a move of ' || login || ' is unfinished; run `sparklab user move` again first'"
            " FROM users WHERE id = ? AND copy_on AND ? != 'move'",
            *id, work->step));
    }
    return SPARK_OK;
}

static spark_status rehearse(const struct home_work *work, const integers *ids)
{
    AUTO_BUFFER(action);

    buffer_printf(&action, "user.%s", work->step);
    EACH (id, ids)
        TRY(db_record(
            work->lab, buffer_text(&action),
            "SELECT login, path FROM current_users WHERE id = ? AND state != 'purged'"
            " AND (?2 != 'restore' OR state = 'archived') AND NOT (?2 = 'archive' AND id IN"
            " (SELECT user_id FROM archives WHERE phase = 'stored'))",
            *id, work->step));
    return SPARK_OK;
}

/* Commits the checks, and has the servers lock the homes of those who have just left. */
static spark_status lock_homes(struct home_work *work)
{
    const integers only_servers = {0};
    AUTO_DESIRED(desired);

    TRY(commit_step(work->lab, &desired));
    TRY(converge(work->lab, &work->lab->effects, &desired, &only_servers));
    return model_load_now(work->lab, &work->model);
}

static spark_status perform_all(struct home_work *work, const integers *ids)
{
    spark_lab *lab = work->lab;
    size_t done = 0;

    for (; done < ids->count && !work->server_lost; done++) {
        const struct user *user = model_find(&work->model.users, ids->items[done]);
        lab_progress(lab, work->step, done, ids->count);
        spark_status status = work->perform(work, user->id);
        if (status != SPARK_OK && change_is_open(lab))
            return status;
        if (status != SPARK_OK)
            effects_fail(&lab->effects, lab->error.reason, "cannot %s %s: %s", work->step,
                         user->login, lab->error.message);
    }
    if (done < ids->count)
        lab_warn(lab, "%zu more were not tried; run this again once the server answers",
                 ids->count - done);
    return SPARK_OK;
}

spark_status home_work_run(struct home_work *work, const char *const *logins,
                           const spark_option *options)
{
    spark_lab *lab = work->lab;
    AUTO_CLOSE int lock = -1;
    AUTO_INTEGERS(ids);

    if (lab->asked.no_apply)
        return lab_fail(lab, SPARK_INVALID,
                        "--no-apply cannot be used: this is work on the server");
    TRY(check_all(work, logins, options, &ids));
    if (lab->asked.dry_run)
        return rehearse(work, &ids);
    TRY(lock_try(lab, "archive.lock", &lock));
    if (lock < 0)
        return lab_fail(
            lab, SPARK_REFUSED,
            "another sparklab is moving, archiving, restoring or purging; wait for it to end");

    spark_status status = lock_homes(work);
    if (status == SPARK_OK && work->confirm)
        status = work->confirm(lab, &ids);
    if (status == SPARK_OK)
        status = perform_all(work, &ids);
    model_free(&work->model);
    return status;
}
