/* Runs the administrator's command on many nodes. */
#include "apply/fleet.h"
#include "apply/model.h"
#include "base/quote.h"
#include "base/text.h"
#include "command/command.h"
#include "policy/hosts.h"
#include "store/lookup.h"

enum {
    /* Each stream keeps up to the first, and all hosts together up to the second. */
    STREAM_LIMIT = 16 << 20,
    TOTAL_LIMIT = 512 << 20,
};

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

/* Before it runs, so that neither a kill nor the command itself can keep it out. */
static spark_status journal_jobs(spark_lab *lab, const host_jobs *list, const char *command,
                                 bool as_root)
{
    TRY(change_start_note(lab));
    EACH (task, list)
        if (task->host->enrolled)
            TRY(journal_add(lab, "node.run", task->host->name, "as %s: %s",
                            as_root ? "root" : host_login(task->host), command));
    return commit_step(lab, NULL);
}

static spark_status run_jobs(struct fleet *fleet, host_jobs *list, const char *command,
                             bool as_root, int64_t seconds)
{
    spark_lab *lab = fleet->lab;
    size_t share = TOTAL_LIMIT / 2 / (list->count ? list->count : 1);
    size_t total = 0;
    struct remote_job *finished;

    EACH (task, list) {
        const struct host *host = task->host;
        struct remote_job *job = &task->job;
        fleet_address_job(fleet, host, job);
        job->silence_ms = 0;
        job->limit_ms = seconds * 1000;
        job->output_limit = share < STREAM_LIMIT ? share : STREAM_LIMIT;
        job->drop_excess = true;
        if (as_root && host->address && !streq(host_login(host), "root"))
            buffer_add(&job->command, "sudo -n ");
        buffer_add(&job->command, "bash --norc -c ");
        quote_shell(&job->command, command);
        TRY(buffer_check(&job->command, &lab->error));
        TRY(host->enrolled ? remote_pool_add(fleet->pool, job, &lab->error) : SPARK_OK);
        total += host->enrolled;
    }
    for (size_t done = 0; done < total; done++) {
        lab_progress(lab, "running", done, total);
        TRY(remote_pool_next(fleet->pool, &finished, &lab->error));
    }
    lab_progress(lab, "running", total, total);
    return SPARK_OK;
}

static spark_status give_outcomes(spark_lab *lab, const host_jobs *list, char **json)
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

spark_status cmd_node_run(spark_lab *lab, struct spark_request *request)
{
    const char *hosts = request->operands[0];
    bool as_root = !option_flag(request->options, "no-sudo");
    AUTO_BUFFER(joined);
    AUTO_INTEGERS(ids);
    AUTO(model, model);
    AUTO_HOST_JOBS(list);
    AUTO_FLEET(fleet);
    int64_t seconds;

    for (size_t i = 1; request->operands[i]; i++)
        buffer_printf(&joined, "%s%s", i > 1 ? " " : "", request->operands[i]);
    TRY(buffer_check(&joined, &lab->error));

    const char *command = buffer_text(&joined);
    TRY(parse_number("timeout", option_or(request->options, "timeout", "0"), 0, 10000000, &seconds,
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
        TRY(vector_add(&list, &lab->error, (struct host_job){.host = host}));
    }

    spark_status status = journal_jobs(lab, &list, command, as_root);
    spark_rollback(lab);
    TRY(status);
    TRY(run_jobs(&fleet, &list, command, as_root, seconds));
    return give_outcomes(lab, &list, &request->answer);
}
