/* Runs the steps of health/bench.sh on hosts. */
#include <math.h>

#include "base/date.h"
#include "base/file.h"
#include "base/hostlist.h"
#include "jobs/bench/bench.h"

#define RESULT_MARK "sparklab:result \n"

enum {
    SHORTEST_LEAD_MS = 200,
    LONGEST_LEAD_MS = 120000,
};

spark_status step_add(spark_lab *lab, host_tasks *list, const struct host *host,
                      struct script **script)
{
    TRY(host_tasks_add(lab, list, host, "", script));
    script_set(*script, "role", host->is_server ? "server" : "node");
    script_set(*script, "scratch", lab_setting(lab, "lab.scratch"));
    script_include(*script, "host/common.sh host/packages.sh health/survey.sh health/bench.sh");
    return SPARK_OK;
}

spark_status step_try(spark_lab *lab, const char *step, host_tasks *list)
{
    EACH (task, list)
        buffer_printf(&task->script.text, "bench %s\n", step);
    return host_tasks_run(lab, NULL, list);
}

double step_number(const struct host_task *task, const char *name, const char *key)
{
    json_auto_t *facts = NULL;
    struct error ignored;

    return facts_parse(&task->reply.facts, &facts, &ignored) == SPARK_OK
               ? fact_number(json_array_get(json_object_get(facts, name), 0), key)
               : -1;
}

static spark_status fail_for_hosts(spark_lab *lab, const host_tasks *list)
{
    const char *cause = NULL;
    AUTO_STRINGS(names);
    AUTO_BUFFER(folded);

    EACH (task, list) {
        if (task->failure && !cause)
            cause = buffer_text(&task->detail);
        if (task->failure && streq(cause, buffer_text(&task->detail)))
            TRY(strings_add(&names, task->host->name, &lab->error));
    }
    hostlist_fold(&names, &folded);
    return cause ? lab_fail(lab, SPARK_FAILED, "%s: %s", buffer_text(&folded), cause) : SPARK_OK;
}

/* An answer takes time to come, so each step gives a lower bound of a clock's offset. */
static void learn_timing(struct bench *bench, const host_tasks *list, int64_t asked_at)
{
    double slowest = 0;

    EACH (task, list) {
        EACH (member, &bench->members) {
            double ended =
                &member->node->host == task->host ? step_number(task, "clock_end", "ended") : -1;
            if (ended < 0 || ended > 1e15)
                continue;
            int64_t offset = (int64_t)ended - task->finished_at;
            if (!member->has_offset || offset > member->clock_offset)
                member->clock_offset = offset;
            member->has_offset = true;
            slowest = fmax(slowest, step_number(task, "clock", "began") -
                                        (double)(member->clock_offset + asked_at));
        }
    }

    int64_t lead = (int64_t)fmin(LONGEST_LEAD_MS, 1.5 * slowest + SHORTEST_LEAD_MS);
    if (list->count == bench->members.count || lead > bench->lead_ms)
        bench->lead_ms = lead;
}

spark_status step_run(struct bench *bench, const char *step, host_tasks *list)
{
    int64_t asked_at = date_now();

    TRY(step_try(bench->lab, step, list));
    TRY(fail_for_hosts(bench->lab, list));
    learn_timing(bench, list, asked_at);
    return SPARK_OK;
}

static spark_status keep_raw(const struct bench *bench, const char *id, const char *host,
                             const char *text, size_t length)
{
    AUTO_BUFFER(path);
    AUTO_BUFFER(content);

    buffer_printf(&path, "%s/%s.%s.json", bench->plan.raw_folder, id, host);
    buffer_add_bytes(&content, text, length);
    buffer_add_char(&content, '\n');
    TRY(buffer_check(&path, &bench->lab->error));
    return file_replace(buffer_text(&path), &content, 0644, &bench->lab->error);
}

spark_status step_result(const struct bench *bench, const struct host_task *task, const char *id,
                         json_t **result)
{
    const char *text = strstr(buffer_text(&task->job.out), RESULT_MARK);
    json_error_t progress;

    /* Both tools may put warnings before their JSON. */
    text = text ? strstr(text, "\n{") : NULL;
    *result = text ? json_loads(++text, JSON_DISABLE_EOF_CHECK, &progress) : NULL;
    if (!*result)
        return lab_fail(bench->lab, SPARK_FAILED, "%s: the tool's answer for %s is not JSON",
                        task->host->name, id);
    return bench->plan.raw_folder
               ? keep_raw(bench, id, task->host->name, text, (size_t)progress.position)
               : SPARK_OK;
}
