/* Packs the homes of people who have left, and brings them back. */
#include "apply/commit.h"
#include "base/digest.h"
#include "base/text.h"
#include "jobs/commands.h"
#include "jobs/homes/home_task.h"
#include "store/common.h"
#include "apply/derive.h"
#include "store/user_steps.h"

static spark_status check_archivable(spark_lab *lab, int64_t user_id)
{
    AUTO_BUFFER(early);

    TRY(fail_if(
        lab, SPARK_REFUSED,
        "SELECT CASE WHEN state IN ('active', 'suspended') THEN format('%s is %s; only the home of someone"
        " who has left is archived, so run `sparklab user remove %s` first', login, state, login)"
        " WHEN state = 'purged' THEN login || ' is purged, so there is nothing to archive'"
        " WHEN phase = 'purging' THEN format('a purge of %s was cut off; purge again, or restore', login) END"
        " FROM current_users LEFT JOIN archives ON user_id = id WHERE id = ?",
        user_id));
    TRY(db_text(lab, &early,
                "SELECT format('the grace of %s lasts until %s', login, time_text(due)) FROM"
                " (SELECT login, " STEP_DUE(
                    "?2", "0") " AS due FROM current_users u"
                               " WHERE id = ?1 AND state = 'removed') WHERE due > now()",
                user_id, setting_number(lab->settings, "archive.grace_days")));
    if (early.length)
        lab_note(lab, "%s", buffer_text(&early));
    return SPARK_OK;
}

/* Tells one time of being away from the next. */
static spark_status read_departure(spark_lab *lab, int64_t user_id, int64_t *since)
{
    return db_integer(lab, since,
                      "SELECT valid_from FROM user_states WHERE user_id = ? AND " OPEN
                      " AND state IN ('removed', 'archived')",
                      user_id);
}

static spark_status record_archive(spark_lab *lab, int64_t user_id, const char *path,
                                   const char *sha256, int64_t bytes)
{
    TRY(db_record(
        lab, "user.archive",
        "INSERT INTO archives (user_id, phase, path, sha256, bytes, made_at)"
        " VALUES (?1, iif(?3 IS NULL, 'stored', 'packed'),"
        " iif(?3 IS NULL, NULL, ?2), ?3, ?4, now()) ON CONFLICT DO UPDATE"
        " SET sha256 = ?3, bytes = ?4 WHERE sha256 != ?3 RETURNING " USER_LOGIN
        ", iif(path IS NULL, 'there was no home', format('%s, %s, SHA-256 %s', path, size_text(bytes), sha256))",
        user_id, path, sha256, bytes));
    return commit_step(lab, NULL);
}

static spark_status pack(struct home_work *work, int64_t user_id, const char *path)
{
    spark_lab *lab = work->lab;
    AUTO_REPLY(reply);
    int64_t away_before;
    int64_t away_after;
    int64_t bytes = 0;

    TRY(read_departure(lab, user_id, &away_before));
    if (away_before)
        TRY(home_task(work, user_id, "pack", path, &reply));

    const char *sha256 = reply_fact(&reply, "sha256");
    const char *size = reply_fact(&reply, "bytes");
    if (sha256 && (strlen(sha256) != DIGEST_TEXT_SIZE - 1 || !size ||
                   parse_number("size", size, 0, INT64_MAX, &bytes, &lab->error) != SPARK_OK))
        return lab_fail(lab, SPARK_FAILED, "the server gave no checksum and size for %s", path);
    TRY(change_start(lab));
    TRY(derive_states(lab));
    TRY(read_departure(lab, user_id, &away_after));
    if (away_before && away_after == away_before)
        return record_archive(lab, user_id, path, sha256, bytes);
    TRY(commit_step(lab, NULL));
    return lab_fail(lab, SPARK_REFUSED,
                    "they came back meanwhile, so the home stays; %s can be deleted", path);
}

static spark_status read_phase(spark_lab *lab, int64_t user_id, const char *phase, int64_t *is_in)
{
    return db_integer(lab, is_in, "SELECT phase = ? FROM archives WHERE user_id = ?", phase,
                      user_id);
}

/* The original goes only once it is on record as archived, so that nobody gets a new home. */
static spark_status archive(struct home_work *work, int64_t user_id)
{
    spark_lab *lab = work->lab;
    AUTO_BUFFER(path);
    AUTO_REPLY(reply);
    int64_t stored;

    TRY(archive_path(lab, user_id, &path));
    TRY(read_phase(lab, user_id, "stored", &stored));
    if (!stored)
        TRY(pack(work, user_id, buffer_text(&path)));
    TRY(read_phase(lab, user_id, "stored", &stored));
    if (stored)
        return SPARK_OK;
    TRY(home_task(work, user_id, "drop_original", buffer_text(&path), &reply));
    TRY(change_start(lab));
    TRY(db_record(lab, "user.archived",
                  "UPDATE archives SET phase = 'stored' WHERE user_id = ? RETURNING " USER_LOGIN
                  ", 'the original is removed'",
                  user_id));
    return commit_step(lab, NULL);
}

spark_status cmd_user_archive(spark_lab *lab, struct spark_request *request)
{
    struct home_work work = {
        .lab = lab, .step = "archive", .check = check_archivable, .perform = archive};

    return home_work_run(&work, request->operands, request->options);
}

static spark_status check_restorable(spark_lab *lab, int64_t user_id)
{
    return fail_if(lab, SPARK_REFUSED,
                   "SELECT login || ' is purged, so there is nothing to restore'"
                   " FROM current_users WHERE id = ? AND state = 'purged'",
                   user_id);
}

static spark_status record_restore(spark_lab *lab, int64_t user_id)
{
    AUTO_BUFFER(still_away);

    TRY(change_start(lab));
    TRY(db_record(
        lab, "user.restore",
        "DELETE FROM archives WHERE user_id = ? RETURNING " USER_LOGIN
        ", coalesce('from ' || path, iif(phase = 'purging', 'what a purge had left', 'there was no home'))",
        user_id));
    TRY(commit_step(lab, NULL));
    TRY(db_text(lab, &still_away,
                "SELECT login FROM current_users WHERE id = ? AND state = 'removed'", user_id));
    if (still_away.length)
        lab_note(
            lab,
            "%s has the home back, but no access; a group gives that, or `sparklab user add %s`",
            buffer_text(&still_away), buffer_text(&still_away));
    return SPARK_OK;
}

static spark_status restore(struct home_work *work, int64_t user_id)
{
    spark_lab *lab = work->lab;
    AUTO_BUFFER(path);
    AUTO_REPLY(restored);
    AUTO_REPLY(dropped);
    int64_t archived;
    int64_t purging;

    TRY(db_integer(lab, &archived, "SELECT 1 FROM archives WHERE user_id = ?", user_id));
    if (!archived)
        return warn_if_shut_out(lab, user_id);
    TRY(db_text(lab, &path, "SELECT path FROM archives WHERE user_id = ?", user_id));
    TRY(read_phase(lab, user_id, "purging", &purging));
    if (path.length || purging)
        TRY(home_task(work, user_id, path.length ? "restore" : "salvage", buffer_text(&path),
                      &restored));
    TRY(record_restore(lab, user_id));
    if (purging && !path.length) {
        const struct user *user = model_find(&work->model.users, user_id);
        lab_warn(lab, "a purge of %s had begun, so some or all of the files may be gone",
                 user->login);
    }
    if (path.length &&
        home_task(work, user_id, "drop_archive", buffer_text(&path), &dropped) != SPARK_OK)
        lab_warn(lab, "the home is restored, but %s is still there: %s", buffer_text(&path),
                 lab->error.message);
    return SPARK_OK;
}

spark_status cmd_user_restore(spark_lab *lab, struct spark_request *request)
{
    struct home_work work = {
        .lab = lab, .step = "restore", .check = check_restorable, .perform = restore};

    return home_work_run(&work, request->operands, request->options);
}
