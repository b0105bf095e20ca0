/* The steps that take a node out of service, and the reset that needs no more than that. */
#include "apply/commit.h"
#include "jobs/reimage/steps.h"

#define UNFLUSHED "its users' last writes may be lost"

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

static void take_failure(struct run *run, struct job *job, const struct execution *drain)
{
    const char *why = buffer_text(&drain->detail);

    if (!option_flag(run->options, "force"))
        job_fail(job, "%s; --force goes on", why);
    else if (!plan_has_reached(&drain->talk.plan, FLUSHED) && !strstr(job->row.failure, UNFLUSHED))
        job_fail(job, "%s; " UNFLUSHED ", and only a second try with --force accepts that", why);
    else
        lab_warn(run->lab, "%s: %s", job->row.name, why);
}

spark_status step_drain(struct run *run)
{
    spark_lab *lab = run->lab;
    AUTO_EXECUTIONS(list);
    AUTO_STRINGS(drained);

    /* A system that is too broken to take this can still be drained and reinstalled. */
    TRY(run_apply(run, STEP_DRAIN));
    EACH_AT (job, run, STEP_DRAIN)
        if (*job->row.boot_id)
            TRY(job_add_planner(run, job, plan_drain, &list));
    TRY(executions_run(lab, "draining", &list));
    EACH (drain, &list) {
        struct job *job = run_job_of(run, (*drain)->host);
        if ((*drain)->failure)
            take_failure(run, job, *drain);
        else if (!job_uses(job, "reset"))
            TRY(strings_add(&drained, job->row.name, &lab->error));
    }
    if (drained.count)
        TRY(collect_logs(run, &drained));
    TRY(change_start(lab));
    EACH (drain, &list) {
        const struct job *job = run_job_of(run, (*drain)->host);
        if (*job->node.people)
            TRY(journal_add(lab, "node.evict", job->row.name, "%s", job->node.people));
    }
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
    AUTO_EXECUTIONS(list);

    TRY(run_on_nodes(run, STEP_RESET, "resetting", plan_reset, HOST_LOCK, &list));
    run_fail_jobs(run, &list);
    return run_move(run, STEP_RESET, STEP_CONFIGURE);
}
