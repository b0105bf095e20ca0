/* Destroys the homes of people who have left, and the holds that forbid it. */
#include "apply/commit.h"
#include "base/vector.h"
#include "jobs/commands.h"
#include "jobs/homes/home_task.h"
#include "store/common.h"
#include "apply/derive.h"
#include "store/user_steps.h"

enum {
    NAMES_SHOWN = 20
};

static spark_status check_purgeable(spark_lab *lab, int64_t user_id)
{
    return fail_if(
        lab, SPARK_REFUSED,
        "SELECT CASE WHEN " IS_HELD
        " THEN format('%s is under a hold since %s, so nothing is purged; `sparklab user unhold %s` lifts it',"
        " login, (SELECT time_text(placed_at) FROM user_holds WHERE user_id = u.id), login)"
        " WHEN " USER_BELONGS
        " THEN format('%s %s, so nothing is purged; run `sparklab user remove %s` first', login,"
        " iif(state = 'archived', 'has come back', 'is ' || state), login) END"
        " FROM current_users u WHERE id = ? AND state != 'purged'",
        user_id);
}

static spark_status confirm(spark_lab *lab, const integers *user_ids)
{
    AUTO_STRINGS(logins);
    AUTO_BUFFER(list);

    EACH (id, user_ids)
        TRY(db_strings(lab, &logins,
                       "SELECT login FROM current_users WHERE id = ? AND state != 'purged'", *id));
    strings_abridge(&logins, " ", NAMES_SHOWN, &list);
    if (!logins.count || lab->asked.yes ||
        lab_confirm(lab, "Destroy the homes, archives and scratch of %s for good?",
                    buffer_text(&list)))
        return SPARK_OK;
    return lab_fail(
        lab, SPARK_REFUSED,
        "nothing is purged: it would destroy the files of %s for good; --yes agrees to that",
        buffer_text(&list));
}

/* The journal has the purge before any file goes. A hold may have come since the first check. */
static spark_status begin_purge(spark_lab *lab, int64_t user_id)
{
    TRY(change_start(lab));
    TRY(derive_states(lab));

    spark_status verdict = check_purgeable(lab, user_id);
    if (verdict == SPARK_OK)
        TRY(db_record(
            lab, "user.purge",
            "INSERT INTO archives (user_id, phase, made_at) VALUES (?, 'purging', now())"
            " ON CONFLICT DO UPDATE SET phase = 'purging' RETURNING " USER_LOGIN
            ", (SELECT 'uid ' || uid FROM users WHERE id = user_id) || coalesce(', ' || path, '')",
            user_id));
    TRY(commit_step(lab, NULL));
    return verdict;
}

/* The user's row stays, so that the journal still makes sense and the uid is never given again. */
static spark_status forget_person(spark_lab *lab, int64_t user_id)
{
    TRY(memberships_close(lab, 0, user_id, NULL));
    TRY(grants_close(lab, 0, 0, user_id));
    TRY(assignments_close(lab, 0, user_id));
    TRY(db_run(lab, "DELETE FROM ssh_keys WHERE user_id = ?", user_id));
    TRY(db_run(lab,
               "DELETE FROM secrets.passwords WHERE uid = (SELECT uid FROM users WHERE id = ?)",
               user_id));
    TRY(db_run(lab, "DELETE FROM notifications WHERE user_id = ?", user_id));
    TRY(db_run(lab, "DELETE FROM quotas WHERE holder = 'user' AND holder_id = ?", user_id));
    return db_run(lab, "UPDATE users SET name = '', email = '', by_hand = 0 WHERE id = ?", user_id);
}

static spark_status purge(struct home_work *work, int64_t user_id)
{
    spark_lab *lab = work->lab;
    AUTO_BUFFER(path);
    AUTO_REPLY(reply);
    int64_t purged;

    TRY(db_integer(lab, &purged, "SELECT phase = 'purged' FROM archives WHERE user_id = ?",
                   user_id));
    if (purged)
        return SPARK_OK;
    TRY(begin_purge(lab, user_id));
    TRY(db_text(lab, &path, "SELECT path FROM archives WHERE user_id = ?", user_id));
    TRY(home_task(work, user_id, "purge", buffer_text(&path), &reply));
    TRY(change_start(lab));
    TRY(db_run(lab,
               "UPDATE archives SET phase = 'purged', path = NULL, sha256 = NULL, bytes = NULL"
               " WHERE user_id = ?",
               user_id));
    TRY(forget_person(lab, user_id));
    return commit_step(lab, NULL);
}

spark_status cmd_user_purge(spark_lab *lab, struct spark_request *request)
{
    struct home_work work = {.lab = lab,
                             .step = "purge",
                             .check = check_purgeable,
                             .confirm = confirm,
                             .perform = purge};

    return home_work_run(&work, request->operands, request->options);
}

spark_status cmd_user_hold(spark_lab *lab, struct spark_request *request)
{
    AUTO_INTEGERS(ids);

    TRY(find_users(lab, request->operands, &ids));
    EACH (id, &ids) {
        AUTO_BUFFER(late);
        TRY(fail_if(lab, SPARK_INVALID,
                    "SELECT login || ' is purged already, so there is nothing to hold'"
                    " FROM current_users WHERE id = ? AND state = 'purged'",
                    *id));
        TRY(db_record(lab, "user.hold",
                      "INSERT INTO user_holds VALUES (?, now()) ON CONFLICT DO NOTHING"
                      " RETURNING " USER_LOGIN ", 'no purge'",
                      *id));
        TRY(db_text(lab, &late,
                    "SELECT " USER_LOGIN " FROM archives WHERE user_id = ? AND phase = 'purging'",
                    *id));
        if (late.length)
            lab_warn(lab, "a purge of %s has begun already, so the files may be gone",
                     buffer_text(&late));
    }
    return SPARK_OK;
}

spark_status cmd_user_unhold(spark_lab *lab, struct spark_request *request)
{
    AUTO_INTEGERS(ids);

    TRY(find_users(lab, request->operands, &ids));
    EACH (id, &ids)
        TRY(db_record(lab, "user.unhold",
                      "DELETE FROM user_holds WHERE user_id = ? RETURNING " USER_LOGIN ", ''",
                      *id));
    return SPARK_OK;
}
