/* The steps that take a node out of service, and the reset that needs no more than that. */
#include "apply/commit.h"
#include "jobs/reimage/steps.h"

#define UNFLUSHED "its users' last writes may be lost"
#define EVICTION "node/mounts.sh node/evict.sh "

/* The log goes with the disk. A collection ends its handle's change, so it gets one of its own. */
static spark_status collect_logs(struct run *run, const strings *names)
{
    spark_lab *collector = spark_new(run->lab->config_path);
    AUTO_BUFFER(hosts);

    if (!collector)
        return fail_memory(&run->lab->error);
    strings_join(names, ",", &hosts);
    if (spark_audit_collect(collector, buffer_text(&hosts), NULL, NULL) != SPARK_OK)
        lab_warn(run->lab, "%s", spark_message(collector));
    spark_free(collector);
    return SPARK_OK;
}

static spark_status add_drain(struct run *run, const struct job *job, host_tasks *list)
{
    const char *seconds = lab_setting(run->lab, "reimage.warning");
    struct script *script;
    AUTO_BUFFER(warning);

    buffer_printf(
        &warning,
        "%s is being %s. Your programs here end in %s seconds. Your home is safe, but %s and /tmp will be erased.",
        job->row.name, job_uses(job, "reset") ? "reset" : "reinstalled", seconds,
        lab_setting(run->lab, "lab.scratch"));
    TRY(job_add_task(run, job, list, EVICTION "reimage/check.sh reimage/drain.sh", &script));
    script_set_buffer(script, "warning", &warning);
    script_set_number(script, "warning_seconds",
                      setting_number(run->lab->settings, "reimage.warning"));
    script_set_flag(script, "force", option_flag(run->options, "force"));
    buffer_add(&script->text, "drain_node\n");
    return SPARK_OK;
}

spark_status step_drain(struct run *run)
{
    spark_lab *lab = run->lab;
    AUTO_HOST_TASKS(list);
    AUTO_STRINGS(drained);

    /* A system that is too broken to take this can still be drained and reinstalled. */
    TRY(run_apply(run, STEP_DRAIN));
    EACH_AT (job, run, STEP_DRAIN)
        if (*job->row.boot_id)
            TRY(add_drain(run, job, &list));
    TRY(host_tasks_run(lab, "draining", &list));
    EACH (task, &list) {
        struct job *job = run_job_of(run, task->host);
        if (!task->failure && !job_uses(job, "reset"))
            TRY(strings_add(&drained, task->host->name, &lab->error));
        else if (task->failure && !option_flag(run->options, "force"))
            job_fail(job, "%s; --force goes on", buffer_text(&task->detail));
        else if (task->failure && !reply_fact(&task->reply, "flushed") &&
                 !strstr(job->row.failure, UNFLUSHED))
            job_fail(job, "%s; " UNFLUSHED ", and only a second try with --force accepts that",
                     buffer_text(&task->detail));
        else if (task->failure)
            lab_warn(lab, "%s: %s", task->host->name, buffer_text(&task->detail));
    }
    if (drained.count)
        TRY(collect_logs(run, &drained));
    TRY(change_start(lab));
    EACH (task, &list)
        if (reply_fact(&task->reply, "ended"))
            TRY(journal_add(lab, "node.evict", task->host->name, "%s",
                            reply_fact(&task->reply, "ended")));
    EACH_AT (job, run, STEP_DRAIN) {
        TRY(job_hold(run, job, false));
        TRY(job_move(run, job, STEP_WITHDRAW));
    }
    return SPARK_OK;
}

spark_status step_withdraw(struct run *run)
{
    AUTO_BUFFER(behind);

    TRY(run_apply(run, STEP_WITHDRAW));
    TRY(db_pending_servers_with_errors(run->lab, &behind));
    EACH_AT (job, run, STEP_WITHDRAW) {
        if (behind.length)
            job_fail(job, "%s may still export to it; mend that first", buffer_text(&behind));
        else
            TRY(job_move(run, job, job_uses(job, "reset") ? STEP_RESET : STEP_ARM));
    }
    return SPARK_OK;
}

spark_status step_reset(struct run *run)
{
    AUTO_HOST_TASKS(list);

    TRY(run_on_nodes(run, STEP_RESET, "resetting", EVICTION "reimage/check.sh reimage/reset.sh",
                     "reset_node", &list));
    run_fail_jobs(run, &list);
    return run_move(run, STEP_RESET, STEP_CONFIGURE);
}
