/* Runs fio on several nodes at once. */
#include <inttypes.h>
#include <math.h>

#include "jobs/bench/bench.h"

enum {
    TOLERATED_SPREAD_MS = 250
};

void parts_free(struct parts *list)
{
    EACH (part, list)
        json_decref(part->answer);
    free(list->items);
}

spark_status parts_spread(const struct bench *bench, struct parts *list, const struct load *load,
                          size_t first, size_t count, int64_t jobs)
{
    int64_t members = (int64_t)count;
    int64_t next = 0;

    EACH (part, list)
        next = part->first_job + part->jobs;
    jobs = jobs < members ? members : jobs;
    for (int64_t i = 0; i < members; i++) {
        int64_t share = jobs / members + (i < jobs % members);
        TRY(vector_add(
            list, &bench->lab->error,
            (struct part){&bench->members.items[first + (size_t)i], load, next, .jobs = share}));
        next += share;
    }
    return SPARK_OK;
}

void fio_describe_job(const struct bench *bench, const struct part *part, struct buffer *job)
{
    const struct load *load = part->load;

    buffer_printf(job,
                  "[global]\nthread\ngroup_reporting\nlat_percentiles=1\nclat_percentiles=0\n"
                  "disk_util=0\nfallocate=none\ninvalidate=1\nnorandommap\nrandrepeat=0\n"
                  "end_fsync=1\nrw=%s\nbs=%s\nsize=%" PRId64 "\n",
                  load->pattern, load->block,
                  load->on_model ? bench->plan.model_bytes : bench->plan.file_bytes);
    if (load->depth)
        buffer_printf(job, "direct=1\nioengine=%s\niodepth=%" PRId64 "\n",
                      load->depth > 1 ? "libaio" : "psync", load->depth);
    else
        buffer_add(job, "ioengine=psync\n");
    if (load->seconds)
        buffer_printf(job, "time_based\nruntime=%" PRId64 "\nallow_file_create=0\n", load->seconds);
    for (int64_t i = part->first_job; i < part->first_job + part->jobs; i++) {
        buffer_printf(job, "[job%" PRId64 "]\n", i);
        if (load->on_model)
            buffer_add(job, "filename=bench-model\n");
        else
            buffer_printf(job, "filename=bench-data.%" PRId64 "\n", i);
    }
}

static spark_status take_answers(const struct bench *bench, const char *id, struct parts *list,
                                 const struct bench_tasks *tasks)
{
    for (size_t i = 0; i < list->count; i++) {
        json_auto_t *whole = NULL;
        TRY(task_result(&tasks->items[i], id, &whole));
        json_t *job = json_array_get(json_object_get(whole, "jobs"), 0);
        json_int_t error = json_integer_value(json_object_get(job, "error"));
        if (!job || error)
            return lab_fail(bench->lab, HOST_FAILED, "%s: fio failed in %s: %s",
                            tasks->items[i].host->name, id,
                            job ? strerror((int)error) : "it reports no job");
        json_decref(list->items[i].answer);
        list->items[i].answer = json_incref(job);
        list->items[i].launched_at = tasks->items[i].launched_at;
    }
    return SPARK_OK;
}

spark_status fio_step(struct bench *bench, bench_planner *make, const char *id, struct parts *list)
{
    AUTO(bench_tasks, tasks);

    EACH (part, list)
        TRY(tasks_add(bench, &tasks, (struct bench_task){.member = part->member, .part = part}));
    TRY(tasks_run(bench->lab, make, &tasks));
    return id ? take_answers(bench, id, list, &tasks) : SPARK_OK;
}

/* The milliseconds between the first start and the last. */
static double start_spread(const struct parts *list)
{
    double first = INFINITY;
    double last = -INFINITY;

    EACH (part, list) {
        first = fmin(first, (double)part->launched_at);
        last = fmax(last, (double)part->launched_at);
    }
    return last - first;
}

/* Nodes that do not run together have the server to themselves, and their sum would be too high. */
spark_status fio_run(struct bench *bench, const char *id, struct parts *list)
{
    double seconds = (double)list->items[0].load->seconds;
    double tolerated = fmax(TOLERATED_SPREAD_MS, seconds * 1000 / 20);
    json_t *worst = json_object_get(bench->report, "start_spread_ms");

    TRY(fio_step(bench, plan_fio, id, list));
    if (seconds == 0)
        return SPARK_OK;
    if (start_spread(list) > tolerated)
        TRY(fio_step(bench, plan_fio, id, list));

    double spread = start_spread(list);
    if (spread > tolerated)
        TRY(check_add(bench, "start", "warn", NULL,
                      "in %s the nodes started %.1f s apart, so its total may be too high", id,
                      spread / 1000));
    if (spread > (double)json_integer_value(worst))
        (void)json_integer_set(worst, (json_int_t)spread);
    return SPARK_OK;
}
