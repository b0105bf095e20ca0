#include "jobs/reimage/job.h"

#include <inttypes.h>

#include "apply/checkpoint.h"
#include "apply/converge.h"
#include "base/hostlist.h"
#include "base/options.h"
#include "base/text.h"
#include "jobs/reimage/file_server.h"
#include "jobs/reimage/seed.h"
#include "store/change.h"
#include "store/lock.h"
#include "store/lookup.h"

const char *const step_names[] = {"check",   "drain",    "withdraw",  "reset",  "arm",     "reboot",
                                  "install", "host-key", "configure", "verify", "service", "done"};

void run_free(struct run *run)
{
    depot_close(TAKE(run->depot));
    EACH (job, &run->jobs) {
        close_descriptor(&job->lock);
        json_decref(job->row);
        buffer_free(&job->folder);
        buffer_free(&job->failure);
        buffer_free(&job->boot_id);
        buffer_free(&job->news);
        buffer_free(&job->new_key);
    }
    free(run->jobs.items);
    desired_free(&run->desired);
}

const char *job_text(const struct job *job, const char *field)
{
    return json_field(job->row, field);
}

int64_t job_number(const struct job *job, const char *field)
{
    return json_integer_value(json_object_get(job->row, field));
}

bool job_uses(const struct job *job, const char *method)
{
    return streq(job_text(job, "method"), method);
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
    json_auto_t *rows = NULL;

    TRY(db_json(
        lab, &rows,
        "SELECT h.name, h.address, h.peer_address, h.machine, h.host_key, h.removed_at, h.trouble,"
        " h.applied_generation < h.wanted_generation AS pending, n.mac, n.serial, n.vendor,"
        " r.id, r.method, r.image, r.image_id, r.step, r.boot_id, r.batch, r.enrolled, r.failure,"
        " i.kind, i.path, i.sha256, i.kernel, i.initrd FROM hosts h JOIN nodes n USING (id)"
        " LEFT JOIN reimages r ON r.node_id = h.id AND finished_at IS NULL"
        " LEFT JOIN images i ON i.id = image_id WHERE h.id = ?",
        job->node_id));
    json_decref(job->row);
    job->row = json_incref(json_array_get(rows, 0));
    if (job_number(job, "removed_at") || !job_node(run, job))
        job_fail(job, "it has been removed");
    if (!job_number(job, "id")) {
        job->step = was_open ? STEP_DONE : STEP_CHECK;
        return SPARK_OK;
    }
    job->step = STEP_DRAIN;
    while (job->step < STEP_SERVICE && !streq(step_names[job->step], job_text(job, "step")))
        job->step++;
    buffer_truncate(&job->folder, 0);
    TRY(lab_state_path(lab, STATE_SECRETS "/reimage/", &job->folder));
    buffer_printf(&job->folder, "%s-%" PRId64, job_text(job, "name"), job_number(job, "id"));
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

static spark_status lock_node(struct run *run, int64_t id)
{
    spark_lab *lab = run->lab;
    struct job *job = vector_push(&run->jobs);
    AUTO_BUFFER(name);

    if (!job)
        return fail_memory(&lab->error);
    job->node_id = id;
    job->lock = -1;
    buffer_printf(&name, "reimage-%" PRId64 ".lock", id);
    TRY(buffer_check(&name, &lab->error));
    TRY(lock_try(lab, name.data, &job->lock));
    if (job->lock >= 0)
        return SPARK_OK;
    buffer_truncate(&name, 0);
    TRY(db_text(lab, &name, "SELECT name FROM hosts WHERE id = ?", id));
    return lab_fail(lab, SPARK_REFUSED, "another sparklab is reimaging %s; wait for it, or stop it",
                    buffer_text(&name));
}

spark_status run_open(struct run *run, const char *hosts)
{
    spark_lab *lab = run->lab;
    const char *timeout = option_or(run->options, "timeout", lab_setting(lab, "reimage.timeout"));
    AUTO_INTEGERS(ids);

    if (change_is_open(lab) || lab->asked.no_apply)
        return lab_fail(
            lab, SPARK_INVALID,
            "this works on the hosts step by step, so it cannot wait for a later apply or commit");
    TRY(change_check_writable(lab));
    TRY(parse_number("timeout", timeout, 1, 604800, &run->timeout_ms, &lab->error));
    run->timeout_ms *= 1000;
    TRY(find_nodes(lab, hosts, &ids));
    EACH (id, &ids)
        TRY(lock_node(run, *id));
    return run_read(run);
}

spark_status run_commit(struct run *run)
{
    if (!change_is_open(run->lab))
        return SPARK_OK;
    TRY(checkpoint_into(run->lab, &run->desired));
    EACH (job, &run->jobs)
        TRY(read_job(run, job));
    return SPARK_OK;
}

spark_status run_apply(struct run *run, enum step step)
{
    AUTO_INTEGERS(ids);

    TRY(checkpoint_into(run->lab, &run->desired));
    /* An old system that did not answer would only cost a timeout. */
    EACH_AT (job, run, step)
        if (step >= STEP_CONFIGURE || *job_text(job, "boot_id"))
            TRY(integers_add(&ids, job->node_id, &run->lab->error));
    TRY(converge(run->lab, &run->desired, &ids, false));
    return run_read(run);
}

spark_status run_name_nodes(const struct run *run, enum step step, struct buffer *names)
{
    AUTO_STRINGS(list);

    EACH_AT (job, run, step)
        TRY(strings_add(&list, job_text(job, "name"), &run->lab->error));
    hostlist_fold(&list, names);
    return buffer_check(names, &run->lab->error);
}

spark_status job_move(struct run *run, struct job *job, enum step step)
{
    TRY(change_start(run->lab));
    return db_record(run->lab, "node.reimage-step",
                     "UPDATE reimages SET step = ?2, failure = NULL WHERE id = ?1 AND step = ?3"
                     " AND finished_at IS NULL RETURNING " NODE_NAME ", ?3 || ' -> ' || ?2",
                     job_number(job, "id"), step_names[step], job_text(job, "step"));
}

spark_status job_finish(struct run *run, struct job *job, const char *outcome)
{
    if (job->folder.length && !run->lab->asked.dry_run)
        TRY(seed_remove(run->lab, job));
    TRY(change_start(run->lab));
    TRY(job_hold(run, job, false));
    return db_record(
        run->lab, streq(outcome, "done") ? "node.reimaged" : "node.reimage-cancel",
        "UPDATE reimages SET finished_at = now(), outcome = ?2, failure = NULL WHERE id = ?1"
        " AND finished_at IS NULL RETURNING " NODE_NAME
        ", method || coalesce(', image ' || image, '')"
        " || iif(?2 = 'done', '', ', ' || ?2 || ' at the step ' || step)",
        job_number(job, "id"), outcome);
}

spark_status job_hold(struct run *run, const struct job *job, bool held)
{
    TRY(change_start(run->lab));
    if (held)
        return db_record(
            run->lab, "node.hold",
            "INSERT INTO node_holds (node_id, kind, valid_from) VALUES (?, 'maintenance', now())"
            " ON CONFLICT DO NOTHING RETURNING " NODE_NAME ", 'exports, but no logins'",
            job->node_id);
    return db_record(
        run->lab, "node.unhold",
        "UPDATE node_holds SET valid_to = now() WHERE node_id = ? AND kind = 'maintenance'"
        " AND " OPEN " RETURNING " NODE_NAME ", 'maintenance ends'",
        job->node_id);
}

spark_status job_add_errand(struct run *run, const struct job *job, errands *list,
                            const char *templates, struct script **script)
{
    const struct node *node = job_node(run, job);

    TRY(host_tasks_add(run->lab, list, &node->host, script));
    script_include_common(*script);
    script_include(*script, "reimage/serial.sh reimage/unit.sh");
    script_include(*script, templates);
    script_set(*script, "action", "apply");
    script_set(*script, "method", job_text(job, "method"));
    script_set(*script, "mac", job_text(job, "mac"));
    script_set(*script, "ssh_user", node->host.ssh_user);
    script_set(*script, "prefix", lab_setting(run->lab, "lab.prefix"));
    script_set(*script, "scratch", lab_setting(run->lab, "lab.scratch"));
    return SPARK_OK;
}

void job_compare_unit(const struct job *job, const struct reply *reply, struct buffer *difference)
{
    const char *serial = reply_fact(reply, "serial");
    bool has_port = !*job_text(job, "mac");

    EACH (fact, &reply->facts)
        has_port |= streq(after_prefix(*fact, "port "), job_text(job, "mac"));
    if (*job_text(job, "serial") && !streq(serial, job_text(job, "serial")))
        buffer_printf(difference, "its serial is %.64s, not %s", serial ? serial : "unknown",
                      job_text(job, "serial"));
    else if (!has_port)
        buffer_printf(difference, "it has no port with the MAC %s", job_text(job, "mac"));
}
