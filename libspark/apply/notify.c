#include "apply/notify.h"

#include "apply/credentials.h"
#include "apply/model.h"
#include "apply/usage.h"
#include "base/date.h"
#include "remote/remote.h"
#include "store/change.h"
#include "store/job_results.sql.h"
#include "store/lock.h"
#include "store/notifications.sql.h"

enum {
    /* A command that is set up later does not greet those who have long been here. */
    WELCOME_DAYS = 14,
    /* A home must empty by this much before it can be nearly full anew. */
    SLACK_PERCENT = 10,
    FAILURES_IN_A_ROW = 3,
    OUTPUT_LIMIT = 300,
};

struct notifier {
    spark_lab *lab;
    struct remote_pool *pool;
    struct remote_job job;
    int failures;
    size_t delivered;
};

static void notifier_free(struct notifier *notifier)
{
    remote_pool_free(&notifier->pool);
    remote_job_clear(&notifier->job);
}

static spark_status run_command(struct notifier *notifier, const json_t *message)
{
    spark_lab *lab = notifier->lab;
    struct remote_job *job = &notifier->job;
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
    TRY(remote_pool_add(notifier->pool, job, &lab->error));
    return remote_pool_next(notifier->pool, &job, &lab->error);
}

static void warn_of_failure(const struct notifier *notifier, const json_t *message)
{
    const struct remote_job *job = &notifier->job;
    const char *complaint = buffer_text(&job->err);
    AUTO_BUFFER(cause);

    if (job->outcome == REMOTE_EXITED)
        buffer_printf(&cause, "exit status %d", job->exit_status);
    else
        buffer_add(&cause, job->detail);
    if (*complaint)
        buffer_printf(&cause, ", %.*s", (int)strcspn(complaint, "\n"), complaint);
    lab_warn(notifier->lab, "notify.command failed for %s of %s (%s); the next sync tries again",
             json_field(message, "event"), json_field(message, "login"), buffer_text(&cause));
}

static int64_t take_number(json_t *row, const char *key)
{
    int64_t number = json_integer_value(json_object_get(row, key));

    (void)json_object_del(row, key);
    return number;
}

static spark_status send_one(struct notifier *notifier, const json_t *message, bool *delivered)
{
    TRY(run_command(notifier, message));
    *delivered = notifier->job.outcome == REMOTE_EXITED && !notifier->job.exit_status;
    if (!*delivered)
        warn_of_failure(notifier, message);
    notifier->delivered += *delivered;
    notifier->failures = *delivered ? 0 : notifier->failures + 1;
    return SPARK_OK;
}

static spark_status deliver(struct notifier *notifier, const json_t *rows)
{
    EACH_JSON (row, rows) {
        int64_t user_id = take_number(row, "id");
        int64_t occasion = take_number(row, "occasion");
        bool delivered;
        if (notifier->failures >= FAILURES_IN_A_ROW)
            break;
        TRY(send_one(notifier, row, &delivered));
        TRY(db_notification_record(notifier->lab, user_id, json_field(row, "event"), occasion,
                                   date_now(), delivered));
    }
    return SPARK_OK;
}

static spark_status tell_administrator(struct notifier *notifier)
{
    spark_lab *lab = notifier->lab;
    json_auto_t *rows = NULL;

    TRY(db_job_notices_due(lab, lab_setting(lab, "notify.administrator"), &rows));
    EACH_JSON (row, rows) {
        int64_t server_id = take_number(row, "id");
        json_auto_t *news = json_incref(json_object_get(row, "news"));
        bool delivered;
        if (notifier->failures >= FAILURES_IN_A_ROW)
            break;
        (void)json_object_del(row, "news");
        TRY(send_one(notifier, row, &delivered));
        if (delivered)
            TRY(db_job_told(lab, server_id, json_field(row, "job"), json_string_value(news)));
    }
    return SPARK_OK;
}

/* A welcome waits until its user can log in, and stays due however long that takes. */
static spark_status welcome(struct notifier *notifier)
{
    spark_lab *lab = notifier->lab;
    json_auto_t *rows = NULL;

    TRY(db_welcomes_due(lab, lab_setting(lab, "lab.prefix"), (int64_t)WELCOME_DAYS * MS_PER_DAY,
                        &rows));
    for (size_t i = json_array_size(rows); i-- > 0;) {
        int64_t user_id = json_integer_value(json_object_get(json_array_get(rows, i), "id"));
        bool can_log_in;
        TRY(user_has_credentials(lab, user_id, 0, &can_log_in));
        if (can_log_in)
            continue;
        TRY(db_welcome_postpone(lab, user_id));
        (void)json_array_remove(rows, i);
    }
    return deliver(notifier, rows);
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

static json_t *limit_json(int64_t limit)
{
    return limit ? json_integer(limit) : json_null();
}

static spark_status tell_if_full(struct notifier *notifier, const struct usage *home,
                                 int64_t percent)
{
    spark_lab *lab = notifier->lab;
    json_auto_t *rows = NULL;

    if (!is_filled_to(home, percent - SLACK_PERCENT))
        return db_full_home_forget(lab, home->user->id);
    if (!is_filled_to(home, percent))
        return SPARK_OK;
    TRY(db_full_home_due(lab, lab_setting(lab, "lab.prefix"), home->user->id, home->limit_bytes,
                         &rows));
    if (json_array_size(rows) &&
        json_object_update_new(
            json_array_get(rows, 0),
            json_pack("{sI so sI so}", "used_bytes", (json_int_t)home->used_bytes, "quota_bytes",
                      limit_json(home->limit_bytes), "used_files", (json_int_t)home->used_files,
                      "quota_files", limit_json(home->limit_files))) != 0)
        return fail_memory(&lab->error);
    return deliver(notifier, rows);
}

static spark_status notify(spark_lab *lab, bool measure)
{
    int64_t percent = setting_number(lab->settings, "notify.full_percent");
    AUTO_CLOSE int lock = -1;
    AUTO(model, model);
    AUTO(usage_report, report);
    json_auto_t *endings = NULL;
    CLEANUP(notifier_free) struct notifier notifier = {.lab = lab};

    /* Another command that is at it would send the same messages. */
    TRY(lock_try(lab, "notify.lock", &lock));
    if (lock < 0)
        return SPARK_OK;
    TRY(clock_read(lab));
    TRY(remote_pool_new(1, 1000 * setting_number(lab->settings, "notify.timeout"), &notifier.pool,
                        &lab->error));
    TRY(welcome(&notifier));
    TRY(db_endings_due(lab, lab_setting(lab, "lab.prefix"),
                       setting_number(lab->settings, "notify.ending_days") * MS_PER_DAY, &endings));
    TRY(deliver(&notifier, endings));
    if (measure && percent) {
        TRY(model_load_now(lab, &model));
        TRY(usage_measure(lab, &model, &report));
    }
    EACH (folder, &report.folders)
        if (folder->user && folder->measured)
            TRY(tell_if_full(&notifier, folder, percent));
    TRY(tell_administrator(&notifier));
    if (notifier.delivered)
        lab_note(lab, "sent %zu notification%s", notifier.delivered,
                 notifier.delivered == 1 ? "" : "s");
    return SPARK_OK;
}

void notify_people(spark_lab *lab, bool measure)
{
    if (*lab_setting(lab, "notify.command") && notify(lab, measure) != SPARK_OK)
        lab_warn(lab, "not all notifications were sent: %s", lab->error.message);
}
