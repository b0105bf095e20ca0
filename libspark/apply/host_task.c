#include "apply/host_task.h"

#include "apply/fleet.h"
#include "base/date.h"

enum {
    LOCAL_OUTPUT_LIMIT = 1 << 20
};

void host_tasks_free(host_tasks *list)
{
    EACH (task, list) {
        script_free(&task->script);
        remote_job_clear(&task->job);
        reply_free(&task->reply);
        buffer_free(&task->detail);
    }
    free(list->items);
    *list = (host_tasks){0};
}

spark_status host_tasks_add(spark_lab *lab, host_tasks *list, const struct host *host,
                            const char *templates, struct script **script)
{
    TRY(vector_add(list, &lab->error, (struct host_task){.host = host, .script = SCRIPT_FOR(lab)}));
    *script = &list->items[list->count - 1].script;
    script_include(*script, templates);
    return SPARK_OK;
}

spark_status host_task_prepare(const struct fleet *fleet, struct host_task *task)
{
    TRY(script_check(&task->script));
    remote_job_clear(&task->job);
    fleet_address_job(fleet, task->host, &task->job);
    task->job.data = task;
    buffer_add_buffer(&task->job.input, &task->script.text);
    return job_run_input_as_root(&task->job, NULL, &fleet->lab->error);
}

spark_status host_task_take_answer(spark_lab *lab, struct host_task *task)
{
    task->finished_at = date_now();
    TRY(reply_parse(&task->job, &task->reply, &lab->error));
    task->failure = reply_failure(&task->job, &task->reply, &task->detail);
    return SPARK_OK;
}

static spark_status take_answers(const struct fleet *fleet, const char *title, size_t total)
{
    spark_lab *lab = fleet->lab;

    for (size_t done = 0; done < total; done++) {
        struct remote_job *job;
        if (title)
            lab_progress(lab, title, done, total);
        TRY(remote_pool_next(fleet->pool, &job, &lab->error));
        TRY(host_task_take_answer(lab, job->data));
    }
    if (title)
        lab_progress(lab, title, total, total);
    return SPARK_OK;
}

spark_status host_tasks_run(spark_lab *lab, const char *title, host_tasks *list)
{
    AUTO_FLEET(fleet);
    size_t total = 0;

    TRY(fleet_open(lab, &fleet));
    EACH (task, list) {
        if (!task->host->enrolled) {
            task->failure = "failed";
            buffer_add(&task->detail, "not enrolled");
            continue;
        }
        TRY(host_task_prepare(&fleet, task));
        if (task->is_long)
            task->job.limit_ms = 0;
        TRY(remote_pool_add(fleet.pool, &task->job, &lab->error));
        total++;
    }
    return take_answers(&fleet, title, total);
}

spark_status host_tasks_run_here(spark_lab *lab, const char *title, int64_t limit_ms,
                                 host_tasks *list)
{
    AUTO_FLEET(fleet);

    TRY(fleet_open(lab, &fleet));
    EACH (task, list) {
        struct remote_job *job = &task->job;
        TRY(script_check(&task->script));
        *job = (struct remote_job){
            .limit_ms = limit_ms, .output_limit = LOCAL_OUTPUT_LIMIT, .data = task};
        buffer_add_buffer(&job->input, &task->script.text);
        buffer_add(&job->command, "exec ");
        job_run_input(job);
        TRY(remote_pool_add(fleet.pool, job, &lab->error));
    }
    return take_answers(&fleet, title, list->count);
}

static spark_status run_one(spark_lab *lab, const struct host *host, const struct script *script,
                            bool is_long, struct reply *reply)
{
    AUTO_HOST_TASKS(list);
    struct script *copy;

    TRY(script_check(script));
    TRY(host_tasks_add(lab, &list, host, "", &copy));
    buffer_add_buffer(&copy->text, &script->text);
    list.items->is_long = is_long;
    TRY(host_tasks_run(lab, NULL, &list));
    if (reply) {
        reply_free(reply);
        *reply = list.items->reply;
        list.items->reply = (struct reply){0};
    }
    if (list.items->failure)
        return lab_fail(lab, HOST_FAILED, "%s: %s", host->name, buffer_text(&list.items->detail));
    return SPARK_OK;
}

spark_status host_task_run(spark_lab *lab, const struct host *host, const struct script *script,
                           struct reply *reply)
{
    return run_one(lab, host, script, false, reply);
}

spark_status host_task_run_detached(spark_lab *lab, const struct host *host, const char *name,
                                    const struct script *script, struct reply *reply)
{
    AUTO_SCRIPT(runner, lab);

    TRY(script_check(script));
    script_include(&runner, "host/common.sh");
    script_set(&runner, "job_name", name);
    script_set_buffer(&runner, "job_script", &script->text);
    script_include(&runner, "host/detach.sh");
    return run_one(lab, host, &runner, true, reply);
}
