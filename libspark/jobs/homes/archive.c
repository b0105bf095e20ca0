/* Packs the homes of people who have left, and brings them back. */
#include <inttypes.h>

#include "apply/commit.h"
#include "apply/derive.h"
#include "jobs/commands.h"
#include "jobs/homes/archive_plan.h"
#include "jobs/homes/home_task.h"
#include "store/users.h"

/* The time at which the user left is in the name, so no archive of another stay is overwritten. */
static spark_status choose_path(spark_lab *lab, const struct user *user,
                                const struct home_row *home, struct buffer *path)
{
    AUTO(archive_place_row, place);

    TRY(db_archive_place(lab, user->id, lab_setting(lab, "archive.folder"), &place));
    if (home->archive)
        buffer_add(path, home->archive);
    else if (place.folder)
        buffer_printf(path, "%s/%" PRId64 ".%s.%" PRId64 ".%s.tar.zst", place.folder, user->uid,
                      home->login, home->since, place.lab_mark);
    return buffer_check(path, &lab->error);
}

static spark_status pack(struct home_work *work, const struct user *user, int64_t away_since,
                         const char *path)
{
    spark_lab *lab = work->lab;
    AUTO(home_row, after);
    struct archive_sum sum = {0};

    if (away_since)
        TRY(home_task(work, user, plan_pack, path, &sum));
    TRY(change_start(lab));
    TRY(derive_states(lab));
    TRY(db_home(lab, user->id, &after));

    bool stayed_away = away_since && home_away_since(&after) == away_since;
    if (stayed_away)
        TRY(db_archive_add(lab, user->id, path, *sum.sha256 ? sum.sha256 : NULL, sum.bytes));
    TRY(commit_step(lab, NULL));
    return stayed_away
               ? SPARK_OK
               : lab_fail(lab, WRONG_STATE,
                          "they came back meanwhile, so the home stays; %s can be deleted", path);
}

/* The original goes only once it is on record as archived, so that nobody gets a new home. */
static spark_status archive(struct home_work *work, const struct user *user,
                            const struct home_row *home)
{
    spark_lab *lab = work->lab;
    AUTO_BUFFER(path);
    AUTO(home_row, packed);

    if (home_step_is_done(home, HOME_ARCHIVE))
        return SPARK_OK;
    TRY(choose_path(lab, user, home, &path));
    TRY(pack(work, user, home_away_since(home), buffer_text(&path)));
    TRY(db_home(lab, user->id, &packed));
    if (home_step_is_done(&packed, HOME_ARCHIVE))
        return SPARK_OK;
    TRY(home_task(work, user, plan_drop_original, buffer_text(&path), NULL));
    TRY(change_start(lab));
    TRY(db_archive_finish(lab, user->id));
    return commit_step(lab, NULL);
}

spark_status cmd_user_archive(spark_lab *lab, struct spark_request *request)
{
    return home_work_run(&(struct home_work){lab, request, HOME_ARCHIVE, .perform = archive});
}

static spark_status restore(struct home_work *work, const struct user *user,
                            const struct home_row *home)
{
    spark_lab *lab = work->lab;
    const char *path = home->archive;
    bool is_salvage = !path && streq(home->phase, "purging");
    AUTO(home_row, after);

    if (home_step_is_done(home, HOME_RESTORE)) {
        /* A restore may have been cut off after it was recorded. */
        if (home_task(work, user, plan_name_leftovers, NULL, NULL) != SPARK_OK)
            lab_warn(lab, "cannot look for archives of %s: %s", user->login, lab->error.message);
        return warn_if_shut_out(lab, user->id);
    }
    if (path || is_salvage)
        TRY(home_task(work, user, path ? plan_restore : plan_salvage, path, NULL));
    TRY(change_start(lab));
    TRY(db_archive_remove(lab, user->id));
    TRY(commit_step(lab, NULL));
    TRY(db_home(lab, user->id, &after));
    if (streq(after.state, "removed"))
        lab_note(
            lab,
            "%s has the home back, but no access; a group gives that, or `sparklab user add %s`",
            after.login, after.login);
    if (is_salvage)
        lab_warn(lab, "a purge of %s had begun, so some or all of the files may be gone",
                 user->login);
    if (path && home_task(work, user, plan_drop_archive, path, NULL) != SPARK_OK)
        lab_warn(lab, "the home is restored, but %s is still there: %s", path, lab->error.message);
    return SPARK_OK;
}

spark_status cmd_user_restore(spark_lab *lab, struct spark_request *request)
{
    return home_work_run(&(struct home_work){lab, request, HOME_RESTORE, .perform = restore});
}
