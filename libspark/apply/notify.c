#include "apply/notify.h"

#include "apply/credentials.h"
#include "apply/model.h"
#include "apply/usage.h"
#include "base/date.h"
#include "remote/remote.h"
#include "store/change.h"
#include "store/lock.h"

enum {
    /* A command that is set up later does not greet those who have long been here. */
    WELCOME_DAYS = 14,
    /* A home must empty by this much before it can be nearly full anew. */
    SLACK_PERCENT = 10,
    FAILURES_IN_A_ROW = 3,
    OUTPUT_LIMIT = 300,
};

struct courier {
    spark_lab *lab;
    struct remote_pool *pool;
    struct remote_job job;
    int failures;
    size_t delivered;
};

static void courier_free(struct courier *courier)
{
    remote_pool_free(&courier->pool);
    remote_job_clear(&courier->job);
}

// clang-format off
/*
 * The active users who are owed the event ?1. ?2 is the nodes' prefix. Those for whom the command
 * has failed come last, so that one bad address holds nobody else up.
 */
#define OWED(occasion, fields, condition)                                                          \
    "SELECT u.id, " occasion " AS occasion, ?1 AS event, now() AS \"time@\", login, uid, u.name,"  \
    " email, ?2 || '/home/' || login AS home, s.ends_at AS \"until@\","                            \
    " (SELECT json_group_array(DISTINCT " GROUP_NAME ") FROM memberships"                          \
    "  WHERE user_id = u.id AND " IN_FORCE ") AS \"groups*\"" fields                               \
    " FROM users u JOIN user_states s ON s.user_id = u.id AND s." OPEN                             \
    " LEFT JOIN notifications n ON n.user_id = u.id AND n.event = ?1 AND n.occasion = " occasion   \
    " WHERE state = 'active' AND ifnull(s.starts_at, 0) <= now()"                                  \
    " AND (s.ends_at IS NULL OR s.ends_at > now()) AND n.delivered IS NOT 1 AND " condition        \
    " ORDER BY n.tried_at, login"

static const char owed_welcome[] = OWED("0", "",
    "server_id IN (SELECT id FROM current_servers WHERE NOT pending) AND (n.tried_at OR"
    " (SELECT min(max(valid_from, ifnull(starts_at, 0))) FROM user_states"
    "  WHERE user_id = u.id AND state = 'active') > now() - ?3)");
static const char owed_ending[] = OWED("s.ends_at", "", "s.ends_at <= now() + ?3");
static const char owed_full[] = OWED("?5",
    ", ?4 AS used_bytes, nullif(?5, 0) AS quota_bytes, ?6 AS used_files, nullif(?7, 0) AS quota_files",
    "u.id = ?3");
// clang-format on

static spark_status run_command(struct courier *courier, const json_t *message)
{
    spark_lab *lab = courier->lab;
    struct remote_job *job = &courier->job;
    AUTO_FREE char *text = json_dumps(message, JSON_COMPACT);

    if (!text)
        return fail_memory(&lab->error);
    remote_job_clear(job);
    job->limit_ms = 1000 * setting_number(lab->settings, "notify.timeout");
    job->output_limit = OUTPUT_LIMIT;
    job->drop_excess = true;
    buffer_add(&job->command, lab_setting(lab, "notify.command"));
    buffer_printf(&job->input, "%s\n", text);
    TRY(buffer_check(&job->command, &lab->error));
    TRY(buffer_check(&job->input, &lab->error));
    TRY(remote_pool_add(courier->pool, job, &lab->error));
    return remote_pool_next(courier->pool, &job, &lab->error);
}

static void warn_of_failure(const struct courier *courier, const json_t *message)
{
    const struct remote_job *job = &courier->job;
    const char *complaint = buffer_text(&job->err);
    AUTO_BUFFER(cause);

    if (job->outcome == REMOTE_EXITED)
        buffer_printf(&cause, "exit status %d", job->exit_status);
    else
        buffer_add(&cause, job->detail);
    if (*complaint)
        buffer_printf(&cause, ", %.*s", (int)strcspn(complaint, "\n"), complaint);
    lab_warn(courier->lab, "notify.command failed for %s of %s (%s); the next sync tries again",
             json_field(message, "event"), json_field(message, "login"), buffer_text(&cause));
}

static int64_t take_number(json_t *row, const char *key)
{
    int64_t number = json_integer_value(json_object_get(row, key));

    (void)json_object_del(row, key);
    return number;
}

static spark_status deliver(struct courier *courier, const json_t *rows)
{
    size_t index;
    json_t *row;

    json_array_foreach (rows, index, row) {
        int64_t user_id = take_number(row, "id");
        int64_t occasion = take_number(row, "occasion");
        if (courier->failures >= FAILURES_IN_A_ROW)
            break;
        TRY(run_command(courier, row));
        bool delivered = courier->job.outcome == REMOTE_EXITED && !courier->job.exit_status;
        if (!delivered)
            warn_of_failure(courier, row);
        courier->delivered += delivered;
        courier->failures = delivered ? 0 : courier->failures + 1;
        TRY(db_run(courier->lab, "REPLACE INTO notifications VALUES (?, ?, ?, ?, ?)", user_id,
                   json_field(row, "event"), occasion, date_now(), delivered));
    }
    return SPARK_OK;
}

/* A welcome waits until its user can log in, and stays owed however long that takes. */
static spark_status welcome(struct courier *courier)
{
    spark_lab *lab = courier->lab;
    json_auto_t *rows = NULL;

    TRY(db_json(lab, &rows, owed_welcome, "welcome", lab_setting(lab, "lab.prefix"),
                (int64_t)WELCOME_DAYS * MS_PER_DAY));
    for (size_t i = json_array_size(rows); i-- > 0;) {
        int64_t user_id = json_integer_value(json_object_get(json_array_get(rows, i), "id"));
        bool can_log_in;
        TRY(user_has_credentials(lab, user_id, 0, &can_log_in));
        if (can_log_in)
            continue;
        TRY(db_run(lab,
                   "INSERT OR IGNORE INTO notifications VALUES (?, 'welcome', 0, now(), false)",
                   user_id));
        (void)json_array_remove(rows, i);
    }
    return deliver(courier, rows);
}

static spark_status tell(struct courier *courier, const char *event, const char *query,
                         int64_t days)
{
    json_auto_t *rows = NULL;

    TRY(db_json(courier->lab, &rows, query, event, lab_setting(courier->lab, "lab.prefix"),
                days * MS_PER_DAY));
    return deliver(courier, rows);
}

static bool reaches(int64_t used, int64_t limit, int64_t percent)
{
    return limit && (double)used * 100 >= (double)limit * (double)percent;
}

static bool is_filled_to(const struct usage *home, int64_t percent)
{
    return reaches(home->used_bytes, home->limit_bytes, percent) ||
           reaches(home->used_files, home->limit_files, percent);
}

static spark_status tell_if_full(struct courier *courier, const struct usage *home, int64_t percent)
{
    spark_lab *lab = courier->lab;
    json_auto_t *rows = NULL;

    if (!is_filled_to(home, percent - SLACK_PERCENT))
        return db_run(lab, "DELETE FROM notifications WHERE user_id = ? AND event = 'nearly-full'",
                      home->user->id);
    if (!is_filled_to(home, percent))
        return SPARK_OK;
    TRY(db_json(lab, &rows, owed_full, "nearly-full", lab_setting(lab, "lab.prefix"),
                home->user->id, home->used_bytes, home->limit_bytes, home->used_files,
                home->limit_files));
    return deliver(courier, rows);
}

static spark_status tell_of_full_homes(struct courier *courier)
{
    spark_lab *lab = courier->lab;
    int64_t percent = setting_number(lab->settings, "notify.full_percent");
    AUTO_MODEL(model);
    AUTO_USAGE(report);

    if (!percent)
        return SPARK_OK;
    TRY(model_load_now(lab, &model));
    TRY(usage_measure(lab, &model, &report));
    EACH (folder, &report.folders)
        if (folder->user && folder->measured)
            TRY(tell_if_full(courier, folder, percent));
    return SPARK_OK;
}

static spark_status notify(spark_lab *lab, bool measure)
{
    AUTO_CLOSE int lock = -1;
    CLEANUP(courier_free) struct courier courier = {.lab = lab};

    /* Another command that is at it would send the same messages. */
    TRY(lock_try(lab, "notify.lock", &lock));
    if (lock < 0)
        return SPARK_OK;
    TRY(clock_read(lab));
    TRY(remote_pool_new(1, 1000 * setting_number(lab->settings, "notify.timeout"), &courier.pool,
                        &lab->error));
    TRY(welcome(&courier));
    TRY(tell(&courier, "access-ending", owed_ending,
             setting_number(lab->settings, "notify.ending_days")));
    if (measure)
        TRY(tell_of_full_homes(&courier));
    if (courier.delivered)
        lab_note(lab, "sent %zu notification%s", courier.delivered,
                 courier.delivered == 1 ? "" : "s");
    return SPARK_OK;
}

void notify_people(spark_lab *lab, bool measure)
{
    if (*lab_setting(lab, "notify.command") && notify(lab, measure) != SPARK_OK)
        lab_warn(lab, "not all notifications were sent: %s", lab->error.message);
}
