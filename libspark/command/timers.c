#include "command/timers.h"

#include "base/text.h"
#include "remote/remote.h"

#define TIMERS                                                                                     \
    "sparklab-sync.timer sparklab-collect.timer sparklab-metrics.timer sparklab-backup.timer"

enum {
    PATIENCE_MS = 60000,
    OUTPUT_LIMIT = 4096,
};

static spark_status run_systemctl(spark_lab *lab)
{
    CLEANUP(remote_job_clear)
    struct remote_job job = {
        .limit_ms = PATIENCE_MS, .output_limit = OUTPUT_LIMIT, .drop_excess = true};
    CLEANUP(remote_pool_free) struct remote_pool *pool = NULL;
    struct remote_job *finished;

    buffer_add(&job.command, "systemctl enable --now --quiet --no-ask-password " TIMERS);
    TRY(remote_pool_new(1, PATIENCE_MS, &pool, &lab->error));
    TRY(remote_pool_add(pool, &job, &lab->error));
    TRY(remote_pool_next(pool, &finished, &lab->error));
    if (job.outcome != REMOTE_EXITED)
        return lab_fail(lab, SPARK_FAILED, "%s", job.detail);
    if (job.exit_status != 0)
        return lab_fail(lab, SPARK_FAILED, "%s",
                        job.err.length ? text_trim(job.err.data) : "systemctl failed");
    return SPARK_OK;
}

void timers_enable(spark_lab *lab)
{
    /* The units name no configuration file, so they would not run any other lab. */
    if (!streq(lab->config_path, DEFAULT_CONFIG))
        return;
    if (access("/run/systemd/system", F_OK) != 0) {
        lab_note(
            lab,
            "systemd is not running, so no timers are on: run `sparklab sync` from cron, or end dates take no effect");
        return;
    }

    struct error before = lab->error;
    if (run_systemctl(lab) == SPARK_OK)
        lab_note(lab, "the timers for sync, audit collect, metrics and db backup are on");
    else
        lab_warn(
            lab,
            "the timers are not on (%s): mend that and run `sparklab init` again, or end dates take no effect",
            lab->error.message);
    lab->error = before;
}
