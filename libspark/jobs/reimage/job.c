#include "jobs/reimage/job.h"

#include <inttypes.h>

#include "apply/commit.h"
#include "apply/converge.h"
#include "apply/model.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "jobs/reimage/file_server.h"
#include "jobs/reimage/seed.h"
#include "store/lock.h"
#include "store/lookup.h"

const char *const step_names[] = {"check",   "drain",    "withdraw",  "reset",  "arm",     "reboot",
                                  "install", "host-key", "configure", "verify", "service", "done"};

void run_free(struct run *run)
{
    file_server_close(TAKE(run->file_server));
    EACH (job, &run->jobs) {
        close_descriptor(&job->lock);
        reimage_row_free(&job->row);
        image_row_free(&job->image);
        buffer_free(&job->folder);
        buffer_free(&job->failure);
        buffer_free(&job->boot_id);
        buffer_free(&job->news);
        buffer_free(&job->new_key);
    }
    free(run->jobs.items);
    desired_free(&run->desired);
}

bool job_uses(const struct job *job, const char *method)
{
    return streq(job->row.method, method);
}

const struct node *job_node(const struct run *run, const struct job *job)
{
    return model_find(&run->desired.model.nodes, job->node_id);
}

struct job *run_job_of(const struct run *run, const struct host *host)
{
    EACH (job, &run->jobs)
        if (job->node_id == host->id)
            return job;
    return NULL;
}

bool job_has_failed(const struct job *job)
{
    return job->failure.length || job->failure.failed;
}

void job_fail(struct job *job, const char *format, ...)
{
    va_list arguments;

    job->failed_step = job->step;
    buffer_truncate(&job->failure, 0);
    va_start(arguments, format);
    buffer_vprintf(&job->failure, format, arguments);
    va_end(arguments);
}

static spark_status read_job(struct run *run, struct job *job)
{
    spark_lab *lab = run->lab;
    bool was_open = job->step != STEP_CHECK;

    TRY(db_reimage_of(lab, job->node_id, &job->row));
    TRY(db_image(lab, job->row.image_id, &job->image));
    if (!job_node(run, job))
        job_fail(job, "it has been removed");
    if (!job->row.id) {
        job->step = was_open ? STEP_DONE : STEP_CHECK;
        return SPARK_OK;
    }
    job->step = STEP_DRAIN;
    while (job->step < STEP_SERVICE && !streq(step_names[job->step], job->row.step))
        job->step++;
    buffer_truncate(&job->folder, 0);
    TRY(lab_state_path(lab, STATE_SECRETS "/reimage/", &job->folder));
    buffer_printf(&job->folder, "%s-%" PRId64, job->row.name, job->row.id);
    return buffer_check(&job->folder, &lab->error);
}

spark_status run_read(struct run *run)
{
    desired_free(&run->desired);
    TRY(model_load_now(run->lab, &run->desired.model));
    EACH (job, &run->jobs)
        TRY(read_job(run, job));
    return SPARK_OK;
}

spark_status run_open(struct run *run, const char *hosts)
{
    spark_lab *lab = run->lab;
    const char *timeout = option_or(run->options, "timeout", lab_setting(lab, "reimage.timeout"));
    AUTO_INTEGERS(ids);

    if (change_is_open(lab) || lab->asked.no_apply)
        return lab_fail(
            lab, BAD_USAGE,
            "this works on the hosts step by step, so it cannot wait for a later apply or commit");
    TRY(change_check_writable(lab));
    TRY(parse_number("timeout", timeout, 1, 604800, &run->timeout_ms, &lab->error));
    run->timeout_ms *= 1000;
    TRY(find_nodes(lab, hosts, &ids));
    EACH (id, &ids)
        TRY(vector_add(&run->jobs, &lab->error, (struct job){.node_id = *id, .lock = -1}));
    EACH (job, &run->jobs) {
        AUTO_BUFFER(name);
        buffer_printf(&name, "reimage-%" PRId64 ".lock", job->node_id);
        TRY(buffer_check(&name, &lab->error));
        TRY(lock_try(lab, name.data, &job->lock));
        TRY(db_reimage_of(lab, job->node_id, &job->row));
        if (job->lock < 0)
            return lab_fail(lab, BUSY, "another sparklab is reimaging %s; wait for it, or stop it",
                            job->row.name);
    }
    return run_read(run);
}

spark_status run_commit(struct run *run)
{
    if (!change_is_open(run->lab))
        return SPARK_OK;
    TRY(commit_step(run->lab, &run->desired));
    EACH (job, &run->jobs)
        TRY(read_job(run, job));
    return SPARK_OK;
}

spark_status run_apply(struct run *run, enum step step)
{
    AUTO_INTEGERS(ids);

    TRY(commit_step(run->lab, &run->desired));
    /* An old system that did not answer would only cost a timeout. */
    EACH_AT (job, run, step)
        if (step >= STEP_CONFIGURE || *job->row.boot_id)
            TRY(integers_add(&ids, job->node_id, &run->lab->error));
    TRY(converge(run->lab, run->effects, &run->desired, &ids));
    return run_read(run);
}

spark_status run_name_nodes(const struct run *run, enum step step, struct buffer *names)
{
    AUTO_STRINGS(list);

    EACH_AT (job, run, step)
        TRY(strings_add(&list, job->row.name, &run->lab->error));
    hostlist_fold(&list, names);
    return buffer_check(names, &run->lab->error);
}

spark_status job_move(struct run *run, struct job *job, enum step step)
{
    TRY(change_start(run->lab));
    return db_reimage_move(run->lab, job->row.id, job->row.step, step_names[step]);
}

spark_status job_finish(struct run *run, struct job *job, const char *outcome)
{
    if (job->folder.length && !run->lab->asked.dry_run)
        TRY(seed_remove(run->lab, job));
    TRY(change_start(run->lab));
    TRY(db_maintenance_end(run->lab, job->node_id));
    return db_reimage_finish(run->lab, job->row.id, outcome,
                             streq(outcome, "done") ? "node.reimaged" : "node.reimage-cancel");
}

spark_status job_hold(struct run *run, const struct job *job, bool held)
{
    TRY(change_start(run->lab));
    return held ? db_maintenance_begin(run->lab, job->node_id)
                : db_maintenance_end(run->lab, job->node_id);
}

spark_status job_add_task(struct run *run, const struct job *job, host_tasks *list,
                          const char *templates, struct script **script)
{
    const struct node *node = job_node(run, job);

    TRY(host_tasks_add(run->lab, list, &node->host, "", script));
    script_include_common(*script);
    script_include(*script, "reimage/serial.sh reimage/unit.sh");
    script_include(*script, templates);
    script_set(*script, "action", "apply");
    script_set(*script, "method", job->row.method);
    script_set(*script, "mac", job->row.mac);
    script_set(*script, "ssh_user", node->host.ssh_user);
    script_set(*script, "prefix", lab_setting(run->lab, "lab.prefix"));
    script_set(*script, "scratch", lab_setting(run->lab, "lab.scratch"));
    return SPARK_OK;
}

spark_status run_on_nodes(struct run *run, enum step step, const char *title, const char *templates,
                          const char *command, host_tasks *list)
{
    EACH_AT (job, run, step) {
        struct script *script;
        TRY(job_add_task(run, job, list, templates, &script));
        buffer_printf(&script->text, "%s\n", command);
    }
    return host_tasks_run(run->lab, title, list);
}

void run_fail_jobs(const struct run *run, const host_tasks *list)
{
    EACH (task, list)
        if (task->failure)
            job_fail(run_job_of(run, task->host), "%s", buffer_text(&task->detail));
}

spark_status run_move(struct run *run, enum step step, enum step next)
{
    EACH_AT (job, run, step)
        TRY(job_move(run, job, next));
    return SPARK_OK;
}

void job_compare_unit(const struct job *job, const struct reply *reply, struct buffer *difference)
{
    const char *serial = reply_fact(reply, "serial");
    bool has_port = !*job->row.mac;

    EACH (fact, &reply->facts)
        has_port |= streq(after_prefix(*fact, "port "), job->row.mac);
    if (*job->row.serial && !streq(serial, job->row.serial))
        buffer_printf(difference, "its serial is %.64s, not %s", serial ? serial : "unknown",
                      job->row.serial);
    else if (!has_port)
        buffer_printf(difference, "it has no port with the MAC %s", job->row.mac);
}
