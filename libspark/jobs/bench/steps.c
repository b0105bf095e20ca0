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
    TRY(host_tasks_add(lab, list, host, "host/common.sh host/packages.sh health/facts.sh", script));
    script_set(*script, "role", host->is_server ? "server" : "node");
    script_set(*script, "scratch", lab_setting(lab, "lab.scratch"));
    script_include(*script, "health/bench.sh");
    return SPARK_OK;
}

spark_status step_try(spark_lab *lab, const char *step, host_tasks *list)
{
    EACH (task, list)
        buffer_printf(&task->script.text, "bench %s\n", step);
    return host_tasks_run(lab, NULL, list);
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
    return cause ? lab_fail(lab, HOST_FAILED, "%s: %s", buffer_text(&folded), cause) : SPARK_OK;
}

/* An answer takes time, so each gives a lower bound of the offset. Returns the step's lead time. */
static double learn_offset(struct member *member, int64_t asked_at, int64_t answered_at)
{
    double ended = fact_number(fact_named(&member->facts, "clock_end"), "ended");

    if (ended < 0 || ended > 1e15)
        return 0;
    if (!member->has_offset || (int64_t)ended - answered_at > member->clock_offset)
        member->clock_offset = (int64_t)ended - answered_at;
    member->has_offset = true;
    return fact_number(fact_named(&member->facts, "clock"), "began") -
           (double)(member->clock_offset + asked_at);
}

spark_status step_run(struct bench *bench, const char *step, host_tasks *list)
{
    int64_t asked_at = date_now();
    double latest_start = 0;

    TRY(step_try(bench->lab, step, list));
    TRY(fail_for_hosts(bench->lab, list));
    EACH (task, list) {
        EACH (member, &bench->members) {
            if (&member->node->host != task->host)
                continue;
            TRY(host_facts_read(&member->facts, task, &bench->lab->error));
            latest_start = fmax(latest_start, learn_offset(member, asked_at, task->finished_at));
        }
    }

    int64_t lead = (int64_t)fmin(LONGEST_LEAD_MS, 1.5 * latest_start + SHORTEST_LEAD_MS);
    if (list->count == bench->members.count || lead > bench->lead_ms)
        bench->lead_ms = lead;
    return SPARK_OK;
}

spark_status step_result(const struct bench *bench, const struct host_task *task, const char *id,
                         json_t **result)
{
    const char *text = strstr(buffer_text(&task->job.out), RESULT_MARK);
    json_error_t progress;
    AUTO_BUFFER(path);
    AUTO_BUFFER(copy);

    /* Both tools may put warnings before their JSON. */
    text = text ? strstr(text, "\n{") : NULL;
    *result = text ? json_loads(++text, JSON_DISABLE_EOF_CHECK, &progress) : NULL;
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
