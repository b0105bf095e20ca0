#include "jobs/homes/home_task.h"

#include "apply/commit.h"
#include "apply/converge.h"
#include "apply/derive.h"
#include "apply/execution.h"
#include "apply/model.h"
#include "base/date.h"
#include "jobs/homes/archive_plan.h"
#include "store/lock.h"
#include "store/lookup.h"
#include "store/stale.h"

static const char *const verbs[] = {
    [HOME_ARCHIVE] = "archive", [HOME_RESTORE] = "restore", [HOME_PURGE] = "purge",
    [HOME_MOVE] = "move",       [HOME_REOWN] = "re-own",
};

void user_steps_free(struct user_steps *upcoming)
{
    free(upcoming->items);
}

spark_status user_steps_load(spark_lab *lab, int64_t only_id, struct user_steps *upcoming)
{
    int64_t grace_days = setting_number(lab->settings, "archive.grace_days");
    int64_t keep_days = setting_number(lab->settings, "archive.keep_days");
    AUTO(departure_rows, users);

    TRY(db_departures(lab, only_id, &users));
    EACH (user, &users) {
        struct standing standing = {0};
        /* Since the last transaction, time can only have taken reasons to be here away. */
        if (user->came_back)
            TRY(standing_load(lab, user->user_id, &standing));
        struct user_step next = user_next_step(user, standing.belongs, grace_days, keep_days);
        if (next.step)
            TRY(vector_add(upcoming, &lab->error, next));
    }
    return SPARK_OK;
}

spark_status home_check(spark_lab *lab, int64_t user_id, enum home_step step)
{
    AUTO(home_row, home);
    struct standing standing;
    char date[DATE_TEXT_SIZE];

    TRY(db_home(lab, user_id, &home));
    TRY(standing_load(lab, user_id, &standing));

    const char *login = home.login;
    switch (home_obstacle(&home, standing.belongs, step)) {
    case USER_IS_HERE:
        return lab_fail(
            lab, WRONG_STATE,
            "%s %s%s; only the home of someone who has left is %sd, so run `sparklab user remove %s` first",
            login, home.phase ? "has come back" : "is ", home.phase ? "" : home.state, verbs[step],
            login);
    case USER_IS_HELD:
        return lab_fail(
            lab, WRONG_STATE,
            "%s is under a hold since %s, so nothing is purged; `sparklab user unhold %s` lifts it",
            login, date_format(home.held_at, date), login);
    case HOME_IS_PURGED:
        return lab_fail(lab, WRONG_STATE, "%s is purged, so there is nothing to %s", login,
                        verbs[step]);
    case HOME_IS_ARCHIVED:
        return lab_fail(lab, WRONG_STATE, "%s is archived, and has no home to %s; restore it first",
                        login, verbs[step]);
    case PURGE_IS_UNFINISHED:
        return lab_fail(lab, WRONG_STATE, "a purge of %s was cut off; purge again, or restore",
                        login);
    case MOVE_IS_UNFINISHED:
        return lab_fail(lab, WRONG_STATE,
                        "a move of %s is unfinished; run `sparklab user move` again first", login);
    case NO_OBSTACLE:
        break;
    }
    return SPARK_OK;
}

spark_status home_task(struct home_work *work, const struct user *user, planner *make,
                       const char *archive, struct archive_sum *sum)
{
    spark_lab *lab = work->lab;
    const char *folder = lab_setting(lab, "archive.folder");
    AUTO(home_row, home);
    AUTO(archive_place_row, place);
    AUTO(plan_log, log);

    TRY(db_home(lab, user->id, &home));
    /* A user who never had a server has no home either. */
    if (!user->server)
        return home.server ? lab_fail(lab, HOST_FAILED, "the home is on %s, which has been removed",
                                      home.server)
                           : SPARK_OK;
    TRY(db_archive_place(lab, user->id, folder, &place));

    struct archive_task task = {
        .user = user,
        .archive = archive,
        .sha256 = home.sha256,
        .folder = place.folder,
        .lab_mark = place.lab_mark,
        .holds_archives = place.has_archives,
        /* A folder of the site's choice may be on a filesystem that is not mounted. */
        .may_create_folder = !*folder,
        .original_may_remain = home.phase && !streq(home.phase, "stored"),
        .sum = sum,
    };
    spark_status status = execute_on(lab, &user->server->host, "archive", make, &task, &log);
    work->server_lost = status != SPARK_OK && !log.problems.count;
    EACH (note, &log.notes)
        lab_warn(lab, "%s", *note);
    return status;
}

/* The users that the command names, or with --due all who are due for this step. */
static spark_status choose_users(const struct home_work *work, integers *ids)
{
    spark_lab *lab = work->lab;
    const char *const *logins = work->request->operands;
    AUTO(user_steps, upcoming);

    if (!*logins == !option_flag(work->request->options, "due"))
        return lab_fail(lab, BAD_USAGE, "name users, or give --due for all who are due");
    if (*logins)
        return find_users(lab, logins, ids);
    TRY(user_steps_load(lab, 0, &upcoming));
    EACH (next, &upcoming)
        if (streq(next->step, verbs[work->step]) && next->due <= lab->now)
            TRY(integers_add(ids, next->user_id, &lab->error));
    return SPARK_OK;
}

static spark_status check_user(const struct home_work *work, int64_t user_id)
{
    spark_lab *lab = work->lab;
    AUTO(home_row, home);
    AUTO(user_steps, upcoming);
    AUTO_BUFFER(action);
    char date[DATE_TEXT_SIZE];

    TRY(home_check(lab, user_id, work->step));
    TRY(db_home(lab, user_id, &home));
    if (work->step == HOME_ARCHIVE && streq(home.state, "removed"))
        TRY(user_steps_load(lab, user_id, &upcoming));
    EACH (next, &upcoming)
        if (next->due > lab->now)
            lab_note(lab, "the grace of %s lasts until %s", home.login,
                     date_format(next->due, date));
    if (!lab->asked.dry_run || home_step_is_done(&home, work->step))
        return SPARK_OK;
    buffer_printf(&action, "user.%s", verbs[work->step]);
    return journal_add(lab, buffer_text(&action), home.login, "%s", home.path ? home.path : "");
}

static spark_status perform_all(struct home_work *work, const struct model *model,
                                const integers *ids)
{
    spark_lab *lab = work->lab;
    size_t done = 0;

    work->model = model;
    for (; done < ids->count && !work->server_lost; done++) {
        const struct user *user = model_find(&model->users, ids->items[done]);
        AUTO(home_row, home);
        lab_progress(lab, verbs[work->step], done, ids->count);
        TRY(db_home(lab, user->id, &home));
        spark_status status = work->perform(work, user, &home);
        if (status != SPARK_OK && change_is_open(lab))
            return status;
        if (status != SPARK_OK)
            effects_fail(&work->request->effects, lab->error.reason, "cannot %s %s: %s",
                         verbs[work->step], user->login, lab->error.message);
    }
    if (done < ids->count)
        lab_warn(lab, "%zu more were not tried; run this again once the server answers",
                 ids->count - done);
    return SPARK_OK;
}

spark_status home_work_run(struct home_work *work)
{
    spark_lab *lab = work->lab;
    AUTO_CLOSE int lock = -1;
    AUTO_INTEGERS(ids);
    AUTO(desired, desired);
    AUTO(model, model);

    if (lab->asked.no_apply)
        return lab_fail(lab, BAD_USAGE, "--no-apply cannot be used: this is work on the server");
    TRY(change_start(lab));
    /* Someone who has left by old records may be back, and at work. */
    TRY(stale_check(lab));
    TRY(derive_states(lab));
    TRY(choose_users(work, &ids));
    EACH (id, &ids)
        TRY(check_user(work, *id));
    if (lab->asked.dry_run)
        return SPARK_OK;
    TRY(lock_try(lab, "archive.lock", &lock));
    if (lock < 0)
        return lab_fail(
            lab, BUSY,
            "another sparklab is moving, archiving, restoring or purging; wait for it to end");

    /* The servers lock the homes of those who have just left. */
    TRY(commit_step(lab, &desired));
    TRY(converge(lab, &work->request->effects, &desired, &(integers){0}));
    TRY(model_load_now(lab, &model));
    if (work->confirm)
        TRY(work->confirm(lab, &ids));
    return perform_all(work, &model, &ids);
}
