/* Runs the administrator's command on many nodes. */
#include "apply/fleet.h"
#include "apply/host_task.h"
#include "apply/model.h"
#include "base/options.h"
#include "base/quote.h"
#include "base/text.h"
#include "command/command.h"
#include "store/lookup.h"

enum {
    /* Each stream keeps up to the first, and all hosts together up to the second. */
    STREAM_LIMIT = 16 << 20,
    TOTAL_LIMIT = 512 << 20,
};

static spark_status add_job(struct fleet *fleet, const struct host *host, const char *command,
                            bool as_root, host_tasks *list)
{
    struct host_task *task = vector_push(list);

    if (!task)
        return fail_memory(&fleet->lab->error);

    struct remote_job *job = &task->job;
    task->host = host;
    fleet_address_job(fleet, host, job);
    job->silence_ms = 0;
    job->drop_excess = true;
    if (as_root && host->address && !streq(host->ssh_user, "root"))
        buffer_add(&job->command, "sudo -n ");
    buffer_add(&job->command, "bash --norc -c ");
    quote_shell(&job->command, command);
    return buffer_check(&job->command, &fleet->lab->error);
}

static json_t *outcome_of(const struct host *host, const struct remote_job *job)
{
    bool exited = host->enrolled && job->outcome == REMOTE_EXITED;
    const char *result = exited                               ? (job->exit_status ? "failed" : "ok")
                         : job->outcome == REMOTE_UNREACHABLE ? "unreachable"
                         : job->outcome == REMOTE_KEY_MISMATCH ? "refused"
                                                               : "failed";

    return json_pack("{ss ss so so so so sb}", "host", host->name, "result", result, "status",
                     exited ? json_integer(job->exit_status) : json_null(), "detail",
                     json_text(!host->enrolled ? "not enrolled"
                               : exited        ? ""
                                               : job->detail),
                     "stdout", json_bytes(buffer_text(&job->out), job->out.length), "stderr",
                     json_bytes(buffer_text(&job->err), job->err.length), "truncated",
                     job->truncated);
}

static spark_status run_jobs(struct fleet *fleet, host_tasks *list, int64_t seconds)
{
    spark_lab *lab = fleet->lab;
    size_t share = TOTAL_LIMIT / 2 / (list->count ? list->count : 1);
    size_t total = 0;
    struct remote_job *finished;

    EACH (task, list) {
        task->job.limit_ms = seconds * 1000;
        task->job.output_limit = share < STREAM_LIMIT ? share : STREAM_LIMIT;
        if (task->host->enrolled) {
            TRY(remote_pool_add(fleet->pool, &task->job, &lab->error));
            total++;
        }
    }
    for (size_t done = 0; done < total; done++) {
        lab_progress(lab, "running", done, total);
        TRY(remote_pool_next(fleet->pool, &finished, &lab->error));
    }
    lab_progress(lab, "running", total, total);
    return SPARK_OK;
}

static spark_status give_outcomes(spark_lab *lab, const host_tasks *list, char **json)
{
    json_auto_t *outcomes = json_array();
    size_t failed = 0;

    EACH (task, list) {
        json_t *outcome = outcome_of(task->host, &task->job);
        failed += !streq(json_field(outcome, "result"), "ok");
        TRY(json_push(outcomes, outcome, &lab->error));
    }
    TRY(json_give(outcomes, json, &lab->error));
    if (failed)
        return lab_fail(lab, HOST_FAILED, "the command failed on %zu of %zu hosts", failed,
                        list->count);
    return SPARK_OK;
}

/* Before it runs, so that neither a kill nor the command itself can keep it out. */
static spark_status journal_jobs(spark_lab *lab, const host_tasks *list, const char *command,
                                 bool as_root)
{
    TRY(change_start_note(lab));
    EACH (task, list) {
        const struct host *host = task->host;
        if (host->enrolled)
            TRY(journal_add(lab, "node.run", host->name, "as %s: %s",
                            as_root ? "root" : host->ssh_user, command));
    }
    return commit_step(lab, NULL);
}

spark_status cmd_node_run(spark_lab *lab, struct spark_request *request)
{
    const char *hosts = request->operands[0];
    AUTO_BUFFER(joined);
    const spark_option *options = request->options;
    AUTO_INTEGERS(ids);
    AUTO(model, model);
    AUTO_HOST_TASKS(list);
    AUTO_FLEET(fleet);
    int64_t seconds;

    for (size_t i = 1; request->operands[i]; i++)
        buffer_printf(&joined, "%s%s", i > 1 ? " " : "", request->operands[i]);
    TRY(buffer_check(&joined, &lab->error));

    const char *command = buffer_text(&joined);
    TRY(parse_number("timeout", option_or(options, "timeout", "0"), 0, 10000000, &seconds,
                     &lab->error));
    if (is_blank(command))
        return lab_fail(lab, BAD_USAGE, "the command is empty");
    TRY(find_hosts(lab, hosts, &ids));
    TRY(model_load_now(lab, &model));
    TRY(fleet_open(lab, &fleet));
    EACH (id, &ids) {
        const struct host *host = model_find_host(&model, *id);
        if (!host)
            return lab_fail(lab, UNKNOWN_NODE, "a node of '%s' has just been removed", hosts);
        TRY(add_job(&fleet, host, command, !option_flag(options, "no-sudo"), &list));
    }

    spark_status status = journal_jobs(lab, &list, command, !option_flag(options, "no-sudo"));
    spark_rollback(lab);
    TRY(status);
    TRY(run_jobs(&fleet, &list, seconds));
    return give_outcomes(lab, &list, &request->answer);
}
