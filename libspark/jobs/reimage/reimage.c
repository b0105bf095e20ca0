/* `node reimage`: begins or resumes the jobs, and drives them through their steps. */
#include <poll.h>

#include "apply/commit.h"
#include "apply/results.h"
#include "base/hostlist.h"
#include "jobs/commands.h"
#include "jobs/reimage/netboot.h"
#include "jobs/reimage/seed.h"
#include "jobs/reimage/steps.h"

enum {
    PAUSE_MS = 500,
    LONGEST_PAUSE_MS = 3000,
};

static const struct {
    spark_status (*take)(struct run *run);
    const char *doing;
} takers[STEP_FINISHED] = {
    [STEP_DRAIN] = {step_drain, "closing logins and ending work"},
    [STEP_WITHDRAW] = {step_withdraw, "withdrawing the exports"},
    [STEP_RESET] = {step_reset, "clearing what users left"},
    [STEP_ARM] = {step_arm, "arming the install"},
    [STEP_REBOOT] = {step_reboot, "starting the install"},
    [STEP_INSTALL] = {step_install, NULL},
    [STEP_HOST_KEY] = {step_host_key, "checking the new system"},
    [STEP_CONFIGURE] = {step_configure, "configuring"},
    [STEP_VERIFY] = {step_verify, "verifying"},
    [STEP_SERVICE] = {step_service, "returning to service"},
};

/* At once, so that the node has neither exports nor a boot entry while the others go on. */
static spark_status record_failures(struct run *run)
{
    spark_lab *lab = run->lab;
    bool was_held = false;

    EACH (job, &run->jobs) {
        if (!job_has_failed(job) || job->is_given_up)
            continue;
        job->is_given_up = true;
        TRY(netboot_disarm(lab, job));
        TRY(change_start(lab));
        TRY(db_reimage_fail(lab, job->row.id, step_names[job->failed_step],
                            buffer_text(&job->failure)));
        /* Work that a drain could not end still needs its exports. */
        if (job->step == STEP_VERIFY) {
            TRY(job_hold(run, job, false));
            was_held = true;
        }
    }
    return was_held ? run_apply(run, STEP_CHECK) : run_commit(run);
}

static spark_status take_step(struct run *run, enum job_step step)
{
    AUTO_BUFFER(names);

    TRY(run_name_nodes(run, step, &names));
    if (!names.length)
        return SPARK_OK;
    if (takers[step].doing)
        lab_note(run->lab, "%s: %s", buffer_text(&names), takers[step].doing);
    TRY(takers[step].take(run));
    TRY(run_commit(run));
    return record_failures(run);
}

static spark_status report_failures(struct run *run)
{
    spark_lab *lab = run->lab;
    AUTO_STRINGS(failed);
    AUTO_BUFFER(folded);

    /* The steps have made the checks that enrolment asked for. */
    integers_free(&run->effects->hosts_to_check);
    EACH (job, &run->jobs) {
        AUTO_BUFFER(detail);
        if (!job_has_failed(job))
            continue;
        buffer_printf(&detail, "step %s: %s", step_names[job->failed_step],
                      buffer_text(&job->failure));
        TRY(report_host(lab, run->effects, job->row.name, false, "failed", buffer_text(&detail),
                        NULL));
        TRY(strings_add(&failed, job->row.name, &lab->error));
        lab_warn(lab, "%s: %s", job->row.name, buffer_text(&detail));
        /* Or the commit would contact it, and report that instead. */
        TRY(change_start(lab));
        TRY(db_reimage_mark_host_stopped(lab, job->node_id));
    }
    hostlist_fold(&failed, &folded);
    if (failed.count)
        effects_fail(run->effects, HOST_FAILED,
                     "%s stay%s out of service; the same command%s resumes", buffer_text(&folded),
                     failed.count == 1 ? "s" : "",
                     option_flag(run->options, "restart") ? " without --restart" : "");
    return SPARK_OK;
}

spark_status run_steps(struct run *run)
{
    for (int pause = PAUSE_MS;; pause += pause < LONGEST_PAUSE_MS ? PAUSE_MS / 4 : 0) {
        size_t open = 0;
        size_t done = 0;
        for (enum job_step step = STEP_DRAIN; step < STEP_FINISHED; step++)
            TRY(take_step(run, step));
        EACH (job, &run->jobs) {
            open += job->step != STEP_FINISHED && !job_has_failed(job);
            done += job->step;
        }
        if (!open)
            return report_failures(run);
        lab_progress(run->lab, "reimaging", done, run->jobs.count * STEP_FINISHED);
        (void)poll(NULL, 0, pause);
        if (run->lab->interrupted)
            return lab_fail(run->lab, INTERRUPTED, "interrupted; the same command resumes");
        TRY(run_read(run));
    }
}

static bool is_asked_otherwise(const struct run *run, const char *option, const char *present)
{
    const char *asked = option_text(run->options, option);

    return asked && strcasecmp(asked, present) != 0;
}

/*
 * Running the command for a row again must not wipe those of the row that it has finished. Any
 * other mix of unfinished and fresh nodes could mean either, so it is refused.
 */
static spark_status pass_over_finished(struct run *run, struct job *job)
{
    const struct job *unfinished = NULL;
    AUTO(last_reimage_row, last);

    TRY(db_reimage_last(run->lab, job->node_id, &last));
    EACH (other, &run->jobs) {
        if (!other->row.id)
            continue;
        unfinished = other;
        if (last.batch && last.batch == other->row.batch && streq(last.outcome, "done") &&
            !last.is_assigned_since && !option_flag(run->options, "restart")) {
            lab_note(run->lab, "%s was finished by an earlier run, and is left alone",
                     job->row.name);
            job->step = STEP_FINISHED;
            return SPARK_OK;
        }
    }
    if (!unfinished)
        return SPARK_OK;
    return lab_fail(
        run->lab, WRONG_STATE,
        "%s has an unfinished reimage, and %s would begin a new one: name them in separate commands",
        unfinished->row.name, job->row.name);
}

static spark_status sort_jobs(struct run *run)
{
    spark_lab *lab = run->lab;

    EACH (job, &run->jobs) {
        job->had_failed = *job->row.failure;
        if (job->step == STEP_CHECK) {
            TRY(pass_over_finished(run, job));
        } else if (option_flag(run->options, "restart")) {
            job->step = STEP_CHECK;
        } else if (is_asked_otherwise(run, "method", job->row.method) ||
                   is_asked_otherwise(run, "image", job->row.image)) {
            return lab_fail(
                lab, WRONG_STATE,
                "%s is in a reimage by %s%s%s: resume that without --method and --image, or begin anew with --restart",
                job->row.name, job->row.method, *job->row.image ? " with " : "", job->row.image);
        } else {
            lab_note(lab, "%s: resuming at the step %s", job->row.name, step_names[job->step]);
        }
    }
    return SPARK_OK;
}

static spark_status vet_cancel(struct run *run, const struct job *job,
                               const struct execution *cancel)
{
    const char *name = job->row.name;

    if (job_uses(job, "pxe") && seed_has(job, MARK_FETCHED) && cancel->failure)
        return lab_fail(
            run->lab, WRONG_STATE,
            "%s has fetched its installer, so its old system may be gone: resume the reimage, or pass --restart",
            name);
    if (cancel->host->enrolled && (cancel->failure || !job->node.has_old_system))
        return lab_fail(
            run->lab, WRONG_STATE,
            "the old system of %s does not answer, so it cannot go back to service: resume the reimage, or pass --restart",
            name);
    if (job_uses(job, "hook"))
        lab_warn(run->lab, "the site's installer may still be set to wipe %s", name);
    return SPARK_OK;
}

static spark_status cancel_jobs(struct run *run)
{
    AUTO_EXECUTIONS(list);

    EACH (job, &run->jobs) {
        if (job->step < STEP_ARM || job->step > STEP_CONFIGURE || run->lab->asked.dry_run)
            continue;
        if (job->step == STEP_CONFIGURE)
            return lab_fail(run->lab, WRONG_STATE,
                            "%s is not configured yet: resume the reimage, or pass --restart",
                            job->row.name);
        TRY(netboot_disarm(run->lab, job));
        TRY(job_add_planner(run, job, plan_usual_boot, &list));
    }
    TRY(executions_run(run->lab, "cancelling", &list));
    EACH (cancel, &list)
        TRY(vet_cancel(run, run_job_of(run, (*cancel)->host), *cancel));
    EACH (job, &run->jobs) {
        if (job->step == STEP_CHECK)
            continue;
        TRY(job_finish(run, job, "cancelled"));
        TRY(integers_add(&run->effects->hosts_to_check, job->node_id, &run->lab->error));
    }
    return SPARK_OK;
}

spark_status cmd_node_reimage(spark_lab *lab, struct spark_request *request)
{
    AUTO_RUN(run, lab, request);
    bool cancels = option_flag(request->options, "cancel");

    if (cancels)
        TRY(options_only(request->options, "cancel", (const char *const[]){NULL}, &lab->error));
    TRY(run_open(&run, request->operands[0]));
    if (cancels)
        return cancel_jobs(&run);
    TRY(sort_jobs(&run));
    TRY(step_check(&run));
    if (lab->asked.dry_run)
        return SPARK_OK;
    TRY(netboot_serve(&run));
    return run_steps(&run);
}
