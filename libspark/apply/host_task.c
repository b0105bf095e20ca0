#include "apply/host_task.h"

#include "apply/fleet.h"
#include "base/date.h"

enum {
    LOCAL_OUTPUT_LIMIT = 1 << 20
};

void host_tasks_free(errands *list)
{
    EACH (errand, list) {
        script_free(&errand->script);
        remote_job_clear(&errand->job);
        reply_free(&errand->reply);
        buffer_free(&errand->detail);
    }
    free(list->items);
    *list = (errands){0};
}

spark_status host_tasks_add(spark_lab *lab, errands *list, const struct host *host,
                            struct script **script)
{
    struct host_task *errand = vector_push(list);

    if (!errand)
        return fail_memory(&lab->error);
    errand->host = host;
    errand->script.lab = lab;
    *script = &errand->script;
    return SPARK_OK;
}

spark_status host_task_prepare(const struct fleet *fleet, struct host_task *errand)
{
    TRY(script_check(&errand->script));
    remote_job_clear(&errand->job);
    fleet_address_job(fleet, errand->host, &errand->job);
    errand->job.data = errand;
    buffer_add_buffer(&errand->job.input, &errand->script.text);
    return job_run_input_as_root(&errand->job, NULL, &fleet->lab->error);
}

spark_status host_task_take_answer(spark_lab *lab, struct host_task *errand)
{
    errand->finished_at = date_now();
    TRY(reply_parse(&errand->job, &errand->reply, &lab->error));
    errand->failure = reply_failure(&errand->job, &errand->reply, &errand->detail);
    return SPARK_OK;
}

static spark_status take_answers(const struct fleet *fleet, const char *task, size_t total)
{
    spark_lab *lab = fleet->lab;

    for (size_t done = 0; done < total; done++) {
        struct remote_job *job;
        if (task)
            lab_progress(lab, task, done, total);
        TRY(remote_pool_next(fleet->pool, &job, &lab->error));
        TRY(host_task_take_answer(lab, job->data));
    }
    if (task)
        lab_progress(lab, task, total, total);
    return SPARK_OK;
}

static spark_status run_all(spark_lab *lab, const char *task, errands *list, bool is_long)
{
    AUTO_FLEET(fleet);
    size_t total = 0;

    TRY(fleet_open(lab, &fleet));
    EACH (errand, list) {
        if (!errand->host->enrolled) {
            errand->failure = "failed";
            buffer_add(&errand->detail, "not enrolled");
            continue;
        }
        TRY(host_task_prepare(&fleet, errand));
        if (is_long)
            errand->job.limit_ms = 0;
        TRY(remote_pool_add(fleet.pool, &errand->job, &lab->error));
        total++;
    }
    return take_answers(&fleet, task, total);
}

spark_status host_tasks_run(spark_lab *lab, const char *task, errands *list)
{
    return run_all(lab, task, list, false);
}

spark_status host_tasks_run_here(spark_lab *lab, const char *task, int64_t limit_ms, errands *list)
{
    AUTO_FLEET(fleet);

    TRY(fleet_open(lab, &fleet));
    EACH (errand, list) {
        struct remote_job *job = &errand->job;
        TRY(script_check(&errand->script));
        *job = (struct remote_job){
            .limit_ms = limit_ms, .output_limit = LOCAL_OUTPUT_LIMIT, .data = errand};
        buffer_add_buffer(&job->input, &errand->script.text);
        buffer_add(&job->command, "exec ");
        job_run_input(job);
        TRY(remote_pool_add(fleet.pool, job, &lab->error));
    }
    return take_answers(&fleet, task, list->count);
}

static spark_status run_one(const struct host *host, const struct script *script, bool is_long,
                            struct reply *reply)
{
    spark_lab *lab = script->lab;
    AUTO_HOST_TASKS(list);
    struct script *copy;

    TRY(script_check(script));
    TRY(host_tasks_add(lab, &list, host, &copy));
    buffer_add_buffer(&copy->text, &script->text);
    TRY(run_all(lab, NULL, &list, is_long));
    reply_free(reply);
    *reply = list.items->reply;
    list.items->reply = (struct reply){0};
    if (list.items->failure)
        return lab_fail(lab, SPARK_FAILED, "%s: %s", host->name, buffer_text(&list.items->detail));
    return SPARK_OK;
}

spark_status run_errand(const struct host *host, const struct script *script, struct reply *reply)
{
    return run_one(host, script, false, reply);
}

spark_status run_long_errand(const struct host *host, const char *name, const struct script *script,
                             struct reply *reply)
{
    AUTO_SCRIPT(runner, script->lab);

    TRY(script_check(script));
    script_include(&runner, "host/common.sh");
    script_set(&runner, "job_name", name);
    script_set_buffer(&runner, "job_script", &script->text);
    script_include(&runner, "host/detach.sh");
    return run_one(host, &runner, true, reply);
}
