/* Runs the benchmark's planners on hosts. */
#include "apply/execution.h"
#include "base/file.h"
#include "base/hostlist.h"
#include "jobs/bench/bench.h"

void bench_tasks_free(struct bench_tasks *list)
{
    EACH (task, list) {
        buffer_free(&task->output);
        buffer_free(&task->failure);
    }
    free(list->items);
}

spark_status tasks_add(const struct bench *bench, struct bench_tasks *list, struct bench_task task)
{
    task.bench = bench;
    task.host = task.host     ? task.host
                : task.member ? &task.member->node->host
                              : &bench->server->host;
    return vector_add(list, &bench->lab->error, task);
}

/* All of a task's steps are one group, so none is run again after a failure. */
static void plan_task(struct plan *plan, void *data)
{
    struct bench_task *task = data;

    if (plan_group(plan, "bench", NULL))
        task->make(plan, task);
}

spark_status tasks_try(spark_lab *lab, bench_planner *make, struct bench_tasks *list)
{
    AUTO_EXECUTIONS(runs);

    EACH (task, list) {
        struct execution *run;
        task->make = make;
        TRY(executions_add(lab, &runs, task->host, plan_task, task, &run));
        run->is_held = task->part && list->count > 1;
    }
    TRY(executions_run(lab, NULL, &runs));
    EACH (task, list) {
        const struct execution *run = runs.items[position_in(list, task)];
        if (run->failure)
            buffer_add_buffer(&task->failure, &run->detail);
        TRY(buffer_check(&task->failure, &lab->error));
        TRY(buffer_check(&task->output, &lab->error));
    }
    return SPARK_OK;
}

spark_status tasks_run(spark_lab *lab, bench_planner *make, struct bench_tasks *list)
{
    const char *cause = NULL;
    AUTO_STRINGS(names);
    AUTO_BUFFER(folded);

    TRY(tasks_try(lab, make, list));
    EACH (task, list) {
        if (task->failure.length && !cause)
            cause = task->failure.data;
        if (streq(cause, buffer_text(&task->failure)))
            TRY(strings_add(&names, task->host->name, &lab->error));
    }
    hostlist_fold(&names, &folded);
    return cause ? lab_fail(lab, HOST_FAILED, "%s: %s", buffer_text(&folded), cause) : SPARK_OK;
}

spark_status task_result(const struct bench_task *task, const char *id, json_t **result)
{
    const struct bench *bench = task->bench;
    const char *text = buffer_text(&task->output);
    json_error_t progress;
    AUTO_BUFFER(path);
    AUTO_BUFFER(copy);

    /* Both tools may put warnings before their JSON. */
    if (*text != '{' && (text = strstr(text, "\n{")))
        text++;
    *result = text ? json_loads(text, JSON_DISABLE_EOF_CHECK, &progress) : NULL;
    if (!*result)
        return lab_fail(bench->lab, HOST_FAILED, "%s: the tool's answer for %s is not JSON",
                        task->host->name, id);
    if (!bench->plan.raw_folder)
        return SPARK_OK;
    buffer_printf(&path, "%s/%s.%s.json", bench->plan.raw_folder, id, task->host->name);
    buffer_printf(&copy, "%.*s\n", progress.position, text);
    TRY(buffer_check(&path, &bench->lab->error));
    return file_replace(buffer_text(&path), &copy, 0644, &bench->lab->error);
}
