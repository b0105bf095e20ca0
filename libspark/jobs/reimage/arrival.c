/*
 * Waits for the new system, and decides whether to trust its host key. sparklab calls the node's
 * own address and logs in; what answers there must then show the token, the serial and the MAC.
 */
#include "apply/commit.h"
#include "apply/fleet.h"
#include "base/date.h"
#include "jobs/reimage/netboot.h"
#include "jobs/reimage/seed.h"
#include "jobs/reimage/steps.h"
#include "remote/keys.h"

static spark_status start_look(struct fleet *fleet, struct execution *look, const char *host_key)
{
    remote_job_clear(&look->job);
    fleet_address_job(fleet, look->host, &look->job);
    look->job.host_key = host_key;
    look->job.limit_ms = 3 * look->job.silence_ms;
    return execution_start(look, fleet->pool);
}

/* Leaves in each job the key that its node showed, and what it said under that key. */
static spark_status look_at(struct run *run, enum job_step step, executions *looks)
{
    spark_lab *lab = run->lab;
    AUTO_FLEET(fleet);

    EACH_AT (job, run, step) {
        TRY(job_add_planner(run, job, plan_unit, looks));
        buffer_truncate(&job->new_key, 0);
    }
    TRY(fleet_open(lab, &fleet));
    EACH (look, looks)
        TRY(start_look(&fleet, *look, NULL));
    for (;;) {
        struct remote_job *given;
        TRY(remote_pool_next(fleet.pool, &given, &lab->error));
        if (!given)
            return SPARK_OK;
        struct execution *look = given->data;
        struct job *job = run_job_of(run, look->host);
        if (given->is_waiting || given->outcome != REMOTE_KEY_SEEN) {
            TRY(execution_go_on(look, fleet.pool));
            continue;
        }
        buffer_add_buffer(&job->new_key, &given->seen_host_key);
        TRY(buffer_check(&job->new_key, &lab->error));
        TRY(start_look(&fleet, look, job->new_key.data));
    }
}

static bool has_token(const struct job *job, const struct execution *look)
{
    return !look->failure && job->node.has_token;
}

static bool has_old_key(const struct job *job)
{
    return streq(buffer_text(&job->new_key), job->row.host_key);
}

static void tell(struct run *run, struct job *job, const char *news)
{
    if (streq(buffer_text(&job->news), news))
        return;
    buffer_truncate(&job->news, 0);
    buffer_add(&job->news, news);
    lab_note(run->lab, "%s: %s", job->row.name, news);
}

/* The next try gets a new token. */
static spark_status go_back_to_arm(struct run *run, struct job *job)
{
    job->deadline = 0;
    job->marks_told = 0;
    TRY(seed_remove(run->lab, job));
    return job_move(run, job, STEP_ARM);
}

static spark_status take_old_system(struct run *run, struct job *job)
{
    tell(run, job, "the old system is running");
    if (job_uses(job, "usb") || streq(job->node.boot_id, job->row.boot_id))
        return SPARK_OK;
    /* After a power cycle, or a boot while sparklab was not running, it gets a proper try. */
    if (job->was_rebooted)
        job_fail(
            job, "it came back with its old system; %s",
            job_uses(job, "hook") ? "see why the site's installer did not take it"
            : seed_has(job, MARK_FETCHED)
                ? "its installer did not start, so look at its screen"
                : "check that PXE is on and Secure Boot off, and that dnsmasq has the lines from `sparklab image dnsmasq`");
    return go_back_to_arm(run, job);
}

static spark_status take_look(struct run *run, struct job *job, const struct execution *look)
{
    const char *failure = job_uses(job, "pxe") ? netboot_follow(run, job) : NULL;

    if (has_token(job, look))
        return job_move(run, job, STEP_HOST_KEY);
    if (failure) {
        job_fail(job, "%s", failure);
        return go_back_to_arm(run, job);
    }
    if (!look->failure && has_old_key(job) && job->node.has_old_system)
        TRY(take_old_system(run, job));
    else if (!look->failure)
        tell(run, job, "a system without this reimage's token answers");
    else
        tell(run, job,
             job->new_key.length ? "a system answers, but does not let sparklab in yet"
                                 : "waiting for the new system");
    if (job->deadline && monotonic_ms() > job->deadline && !job_has_failed(job))
        job_fail(job,
                 "no new system came in time (%s); if the install is not under way, pass --restart",
                 buffer_text(&job->news));
    return SPARK_OK;
}

spark_status step_install(struct run *run)
{
    AUTO_EXECUTIONS(looks);

    EACH_AT (job, run, STEP_INSTALL) {
        if (!seed_has(job, SEED_TOKEN)) {
            TRY(go_back_to_arm(run, job));
        } else if (!job->deadline) {
            job->deadline = monotonic_ms() + run->timeout_ms;
            if (job_uses(job, "usb") || (job_uses(job, "pxe") && streq(job->image.kind, "fastos")))
                instruct_person(run, job);
            /* A run that gave up has taken the entry away. */
            if (job_uses(job, "pxe"))
                TRY(netboot_arm(run, job));
        }
    }
    TRY(run_commit(run));
    TRY(look_at(run, STEP_INSTALL, &looks));
    EACH (look, &looks)
        TRY(take_look(run, run_job_of(run, (*look)->host), *look));
    return SPARK_OK;
}

static spark_status vet(struct run *run, const struct job *job, struct buffer *objection)
{
    AUTO(key_holder_row, holder);

    TRY(db_host_key_holder(run->lab, buffer_text(&job->new_key), &holder));
    if (*job->node.difference)
        buffer_add(objection, job->node.difference);
    else if (job->node.has_old_system)
        buffer_add(objection, "it still has the old system");
    else if (has_old_key(job))
        buffer_add(objection, "it has the old host key");
    else if (holder.host)
        buffer_printf(objection, "it has the host key of %s", holder.host);
    else if (holder.is_cloned)
        buffer_add(objection, "it has a factory's host key");
    return buffer_check(objection, &run->lab->error);
}

static spark_status accept_key(struct run *run, struct job *job, const struct execution *look)
{
    spark_lab *lab = run->lab;
    AUTO_BUFFER(objection);
    AUTO_BUFFER(fingerprint);

    if (!has_token(job, look))
        return job_move(run, job, STEP_INSTALL);
    TRY(change_start(lab));
    TRY(vet(run, job, &objection));
    if (objection.length) {
        job_fail(
            job,
            "its host key is not accepted: %s; mend that, or install it again at the desk with --restart --method usb",
            buffer_text(&objection));
        return SPARK_OK;
    }
    TRY(ssh_key_fingerprint(buffer_text(&job->new_key), &fingerprint, &lab->error));
    TRY(db_reimage_accept_key(lab, job->node_id, buffer_text(&job->new_key),
                              buffer_text(&fingerprint), look->job.peer_address));
    return job_move(run, job, STEP_CONFIGURE);
}

spark_status step_host_key(struct run *run)
{
    AUTO_EXECUTIONS(looks);

    TRY(look_at(run, STEP_HOST_KEY, &looks));
    EACH (look, &looks)
        TRY(accept_key(run, run_job_of(run, (*look)->host), *look));
    return SPARK_OK;
}
