/* Destroys the homes of people who have left, and the holds that forbid it. */
#include "apply/commit.h"
#include "apply/derive.h"
#include "base/date.h"
#include "jobs/commands.h"
#include "jobs/homes/archive_plan.h"
#include "jobs/homes/home_task.h"
#include "jobs/homes/snapshots.h"
#include "store/facts.h"
#include "store/lookup.h"
#include "store/repository.sql.h"

enum {
    NAMES_SHOWN = 20,
    /* From the day on which a backup expires to that of the next prune. */
    PRUNE_DAYS = 8,
};

static spark_status confirm(spark_lab *lab, const integers *user_ids)
{
    AUTO_STRINGS(logins);
    AUTO_BUFFER(list);

    EACH (id, user_ids) {
        AUTO(home_row, home);
        TRY(db_home(lab, *id, &home));
        if (!home_step_is_done(&home, HOME_PURGE))
            TRY(strings_add(&logins, home.login, &lab->error));
    }
    strings_abridge(&logins, " ", NAMES_SHOWN, &list);
    if (!logins.count || lab->asked.yes ||
        lab_confirm(lab, "Destroy the homes, archives, snapshots and scratch of %s for good?",
                    buffer_text(&list)))
        return SPARK_OK;
    return lab_fail(
        lab, NEEDS_YES,
        "nothing is purged: it would destroy the files of %s for good; --yes agrees to that",
        buffer_text(&list));
}

static spark_status purge(struct home_work *work, const struct user *user,
                          const struct home_row *home)
{
    spark_lab *lab = work->lab;
    AUTO(home_row, begun);

    if (home_step_is_done(home, HOME_PURGE))
        return SPARK_OK;
    TRY(change_start(lab));
    TRY(derive_states(lab));

    /* A hold may have come since the first check. The journal has the purge before any file goes.
     */
    spark_status status = home_check(lab, user->id, HOME_PURGE);
    if (status == SPARK_OK)
        TRY(db_purge_begin(lab, user->id));
    TRY(commit_step(lab, NULL));
    TRY(status);
    TRY(db_home(lab, user->id, &begun));
    TRY(home_task(work, user, plan_purge, begun.archive, NULL));
    TRY(snapshots_purge(lab, work->model, user));
    TRY(change_start(lab));
    TRY(db_purge_finish(lab, user->id));
    TRY(memberships_close(lab, 0, user->id, NULL));
    TRY(db_grants_close(lab, 0, 0, user->id));
    TRY(db_assignments_close(lab, 0, user->id));
    return commit_step(lab, NULL);
}

/* When those who are purged now will be gone from them. */
static spark_status note_backups(spark_lab *lab, strings *notes)
{
    const char *present = lab_setting(lab, "backup.repository");
    bool prunes = *present && setting_flag(lab->settings, "backup.prune");
    int64_t days = setting_number(lab->settings, "backup.days") + PRUNE_DAYS;
    char files[DATE_TEXT_SIZE], state[DATE_TEXT_SIZE];
    AUTO_BUFFER(others);

    if (prunes)
        TRY(strings_addf(notes, &lab->error,
                         "their homes and archives leave the backups at the next run, by %s or with"
                         " `sparklab backup run`; older copies of the controller's state have their"
                         " names, addresses, keys and password hashes until %s",
                         date_format(lab->now + MS_PER_DAY, files),
                         date_format(lab->now + days * MS_PER_DAY, state)));
    TRY(db_repositories_but(lab, prunes ? present : "", &others));
    if (!others.length)
        return SPARK_OK;
    return strings_addf(notes, &lab->error,
                        "sparklab removes nothing from %s, so their files stay in the backups there"
                        " until you remove them; see sparklab-backup(8)",
                        buffer_text(&others));
}

spark_status cmd_user_purge(spark_lab *lab, struct spark_request *request)
{
    TRY(home_work_run(&(struct home_work){lab, request, HOME_PURGE, confirm, .perform = purge}));
    return note_backups(lab, &request->effects.notes);
}

spark_status cmd_user_hold(spark_lab *lab, struct spark_request *request)
{
    AUTO_INTEGERS(ids);

    TRY(find_users(lab, request->operands, &ids));
    EACH (id, &ids) {
        AUTO(home_row, home);
        TRY(db_home(lab, *id, &home));
        if (streq(home.state, "purged"))
            return lab_fail(lab, NOT_APPLICABLE,
                            "%s is purged already, so there is nothing to hold", home.login);
        TRY(db_user_hold(lab, *id));
        if (streq(home.phase, "purging"))
            lab_warn(lab, "a purge of %s has begun already, so the files may be gone", home.login);
    }
    return SPARK_OK;
}

spark_status cmd_user_unhold(spark_lab *lab, struct spark_request *request)
{
    AUTO_INTEGERS(ids);

    TRY(find_users(lab, request->operands, &ids));
    EACH (id, &ids)
        TRY(db_user_unhold(lab, *id));
    return SPARK_OK;
}
