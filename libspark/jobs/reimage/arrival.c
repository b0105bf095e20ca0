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

static spark_status start_look(struct fleet *fleet, struct host_task *look, const char *host_key)
{
    TRY(host_task_prepare(fleet, look));
    look->job.host_key = host_key;
    look->job.limit_ms = 3 * look->job.silence_ms;
    return remote_pool_add(fleet->pool, &look->job, &fleet->lab->error);
}

/* Leaves the key that each node showed in its job, and what it said under that key in the list. */
static spark_status look_at(struct run *run, enum step step, host_tasks *looks)
{
    spark_lab *lab = run->lab;
    AUTO_FLEET(fleet);

    EACH_AT (job, run, step) {
        struct script *script;
        TRY(host_tasks_add(lab, looks, &job_node(run, job)->host,
                           "host/common.sh reimage/serial.sh reimage/unit.sh", &script));
        buffer_add(&script->text, "report_arrival\n");
        buffer_truncate(&job->new_key, 0);
    }
    TRY(fleet_open(lab, &fleet));
    EACH (look, looks)
        TRY(start_look(&fleet, look, NULL));
    for (;;) {
        struct remote_job *finished;
        TRY(remote_pool_next(fleet.pool, &finished, &lab->error));
        if (!finished)
            return SPARK_OK;
        struct host_task *look = finished->data;
        struct job *job = run_job_of(run, look->host);
        if (finished->outcome == REMOTE_KEY_SEEN) {
            buffer_add_buffer(&job->new_key, &finished->seen_host_key);
            TRY(buffer_check(&job->new_key, &lab->error));
            TRY(start_look(&fleet, look, job->new_key.data));
            continue;
        }
        TRY(host_task_take_answer(lab, look));
    }
}

static bool has_token(const struct job *job, const struct host_task *look)
{
    return !look->failure && seed_has_token(job, reply_fact(&look->reply, "token"));
}

static bool has_old_key(const struct job *job)
{
    return streq(buffer_text(&job->new_key), job->row.host_key);
}

static bool has_old_mark(const struct job *job, const struct host_task *look)
{
    return streq(reply_fact(&look->reply, "machine"), job->row.machine);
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

static spark_status take_old_system(struct run *run, struct job *job, const struct host_task *look)
{
    tell(run, job, "the old system is running");
    if (job_uses(job, "usb") || streq(reply_fact(&look->reply, "boot"), job->row.boot_id))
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

static spark_status take_look(struct run *run, struct job *job, const struct host_task *look)
{
    const char *failure = job_uses(job, "pxe") ? netboot_follow(run, job) : NULL;

    if (has_token(job, look))
        return job_move(run, job, STEP_HOST_KEY);
    if (failure) {
        job_fail(job, "%s", failure);
        return go_back_to_arm(run, job);
    }
    if (!look->failure && has_old_key(job) && has_old_mark(job, look))
        TRY(take_old_system(run, job, look));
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
    AUTO_HOST_TASKS(looks);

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
        TRY(take_look(run, run_job_of(run, look->host), look));
    return SPARK_OK;
}

static spark_status vet(struct run *run, const struct job *job, const struct host_task *look,
                        struct buffer *objection)
{
    AUTO(key_holder_row, holder);

    TRY(db_host_key_holder(run->lab, buffer_text(&job->new_key), &holder));
    job_compare_unit(job, &look->reply, objection);
    if (objection->length)
        return SPARK_OK;
    if (has_old_mark(job, look))
        buffer_add(objection, "it still has the old system");
    else if (has_old_key(job))
        buffer_add(objection, "it has the old host key");
    else if (holder.host)
        buffer_printf(objection, "it has the host key of %s", holder.host);
    else if (holder.is_cloned)
        buffer_add(objection, "it has a factory's host key");
    return buffer_check(objection, &run->lab->error);
}

static spark_status accept_key(struct run *run, struct job *job, const struct host_task *look)
{
    spark_lab *lab = run->lab;
    AUTO_BUFFER(objection);
    AUTO_BUFFER(fingerprint);

    if (!has_token(job, look))
        return job_move(run, job, STEP_INSTALL);
    TRY(change_start(lab));
    TRY(vet(run, job, look, &objection));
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
    AUTO_HOST_TASKS(looks);

    TRY(look_at(run, STEP_HOST_KEY, &looks));
    EACH (look, &looks)
        TRY(accept_key(run, run_job_of(run, look->host), look));
    return SPARK_OK;
}
