/* The tests of a benchmark, in the order in which they run. */
#include <math.h>
#include <poll.h>
#include <sys/param.h>

#include "base/date.h"
#include "jobs/bench/bench.h"

enum {
    LONGEST_LINK_SECONDS = 10,
    LONGEST_OUTAGE_SECONDS = 20,
    FAILOVER_LIMIT_SECONDS = 1200,
};

static const struct workload {
    const char *key; /* in --workloads, and as fio's block size */
    const char *title;
    bool is_random;
} workloads[] = {
    {"1m", "1M sequential", false},
    {"64k", "64K random", true},
    {"16k", "16K sequential", false},
    {"4k", "4K random", true},
};

/* Runs a load on the first `count` members. Without a test in the heading, no row is added. */
static spark_status measure(struct bench *bench, const struct heading *heading,
                            const struct load *load, size_t count, int64_t jobs)
{
    AUTO(parts, list);

    TRY(parts_spread(bench, &list, load, 0, count, jobs));
    TRY(fio_run(bench, heading->id, &list));
    return heading->test ? result_add_fio(bench, heading, &list, load) : SPARK_OK;
}

static spark_status run_on_server(struct bench *bench, bench_planner *make, int64_t seconds)
{
    AUTO(bench_tasks, task);

    TRY(tasks_add(bench, &task, (struct bench_task){.seconds = seconds}));
    return tasks_run(bench->lab, make, &task);
}

static spark_status measure_link(struct bench *bench, const struct member *member, int64_t seconds,
                                 json_t *per_node)
{
    const char *name = member->node->host.name;
    json_auto_t *answer = NULL;
    AUTO(bench_tasks, task);

    TRY(tasks_add(bench, &task, (struct bench_task){.member = member, .seconds = seconds}));
    TRY(tasks_run(bench->lab, plan_iperf, &task));
    TRY(task_result(task.items, "link", &answer));

    const json_t *sum = json_object_get(json_object_get(answer, "end"), "sum_received");
    double rate = result_number(sum, "bits_per_second") / 8;
    if (!sum)
        return lab_fail(bench->lab, HOST_FAILED, "%s: iperf3 failed: %s", name,
                        json_field(answer, "error"));
    return json_push(
        per_node,
        json_pack("{ss so so so so}", "node", name, "bytes",
                  json_rounded(result_number(sum, "bytes"), 0), "seconds",
                  json_rounded(result_number(sum, "seconds"), 3), "bytes_per_second",
                  json_rounded(rate, 0), "line_percent",
                  json_rounded(member->line_rate > 0 ? 100 * rate / member->line_rate : NAN, 1)),
        &bench->lab->error);
}

static spark_status test_link(struct bench *bench)
{
    int64_t seconds = MIN(bench->plan.seconds, bench->plan.quick ? 1 : LONGEST_LINK_SECONDS);
    spark_lab *lab = bench->lab;
    json_auto_t *per_node = json_array();
    bool is_served = run_on_server(bench, plan_serve_iperf, seconds) == SPARK_OK;
    struct error cause = lab->error; /* of the first failure */
    AUTO_STRINGS(failed);

    for (size_t i = 0; is_served && !lab->interrupted && i < bench->members.count; i++) {
        lab_progress(lab, "links", i, bench->members.count);
        if (measure_link(bench, &bench->members.items[i], seconds, per_node) == SPARK_OK)
            continue;
        if (!failed.count)
            cause = lab->error;
        TRY(strings_add(&failed, bench->members.items[i].node->host.name, &lab->error));
    }
    if (lab->interrupted)
        return lab_fail(lab, INTERRUPTED, "interrupted");
    TRY(run_on_server(bench, plan_stop_work, 0));
    /* A firewall, or a server without iperf3, need not cost the other tests. */
    if (!json_array_size(per_node))
        return bench->plan.names_tests
                   ? lab_fail(lab, HOST_FAILED, "the test link cannot run: %s", cause.message)
                   : check_add(bench, "link", "skip", NULL, "%s", cause.message);
    if (failed.count)
        TRY(check_add(bench, "iperf3", "fail", &failed, "not measured, while others were (%s)",
                      cause.message));
    return result_add_link(bench, per_node);
}

/* A read of a hole would never reach the disks. */
static spark_status write_data(struct bench *bench)
{
    const struct load load = {.pattern = "write", .block = "1m", .depth = bench->plan.depth};

    lab_progress(bench->lab, "writing the data", 0, 1);
    return measure(bench, &(struct heading){.id = "data"}, &load, bench->members.count,
                   bench_data_files(bench));
}

/* 1, 2, 4, 8 and so on, and then all; 0 after that. A quick run goes from 1 to all. */
static size_t next_width(const struct bench *bench, size_t width)
{
    size_t all = bench->members.count;

    return width == all ? 0 : bench->plan.quick || 2 * width > all ? all : 2 * width;
}

static spark_status sweep_workload(struct bench *bench, const struct workload *workload,
                                   bool writes)
{
    static const char *const patterns[2][2] = {{"read", "write"}, {"randread", "randwrite"}};
    const struct load load = {.pattern = patterns[workload->is_random][writes],
                              .block = workload->key,
                              .depth = bench->plan.depth,
                              .seconds = bench->plan.seconds};
    char name[64];
    char id[64];

    (void)snprintf(name, sizeof(name), "%s %s", workload->title, patterns[0][writes]);
    for (size_t width = 1; width; width = next_width(bench, width)) {
        (void)snprintf(id, sizeof(id), "%s-%s-%zu", workload->key, patterns[0][writes], width);
        lab_progress(bench->lab, name, width - 1, bench->members.count);
        TRY(measure(bench, &(struct heading){"sweep", id, name}, &load, width, bench->plan.jobs));
    }
    return SPARK_OK;
}

static spark_status load_model_locally(struct bench *bench)
{
    const struct member *member = bench->members.items;
    struct load load = {.pattern = "write", .block = "1m", .on_model = true, .is_local = true};

    if (member->local_room < 1.1 * (double)bench->plan.model_bytes)
        return check_add(bench, "model", "skip", NULL,
                         "%s has no room for the model on its own disk", member->node->host.name);
    TRY(measure(bench, &(struct heading){.id = "model-local-write"}, &load, 1, 1));
    load.pattern = "read";
    return measure(bench, &(struct heading){"model", "model-local", "model load, local disk"},
                   &load, 1, 1);
}

static spark_status test_model(struct bench *bench)
{
    const struct load write = {
        .pattern = "write", .block = "1m", .depth = bench->plan.depth, .on_model = true};
    const struct load read = {.pattern = "read", .block = "1m", .on_model = true};
    size_t all = bench->members.count;

    lab_progress(bench->lab, "model load", 0, 3);
    TRY(load_model_locally(bench));
    lab_progress(bench->lab, "model load", 1, 3);
    TRY(measure(bench, &(struct heading){.id = "model-write"}, &write, 1, 1));
    TRY(measure(bench, &(struct heading){"model", "model-nfs", "model load, NFS"}, &read, 1, 1));
    lab_progress(bench->lab, "model load", 2, 3);
    return all < 2 ? SPARK_OK
                   : measure(bench, &(struct heading){"model", "model-all", "model load, NFS, all"},
                             &read, all, 1);
}

static spark_status test_checkpoint(struct bench *bench)
{
    static const struct heading idle = {"checkpoint", "read-idle", "4K read, idle"};
    static const struct heading busy = {"checkpoint", "read-busy", "4K read, others write"};
    static const struct heading written = {"checkpoint", "checkpoint", "checkpoint write"};
    const struct bench_plan *plan = &bench->plan;
    const struct load read = {
        .pattern = "randread", .block = "4k", .depth = 1, .seconds = plan->seconds};
    const struct load write = {
        .pattern = "write", .block = "1m", .depth = plan->depth, .seconds = plan->seconds};
    AUTO(parts, list);

    lab_progress(bench->lab, "checkpoint", 0, 2);
    TRY(measure(bench, &idle, &read, 1, 1));
    lab_progress(bench->lab, "checkpoint", 1, 2);
    if (bench->members.count < 2) {
        TRY(check_add(bench, "latency", "skip", NULL, "it takes a second node to write meanwhile"));
        return measure(bench, &written, &write, 1, plan->jobs);
    }
    TRY(parts_spread(bench, &list, &read, 0, 1, 1));
    TRY(parts_spread(bench, &list, &write, 1, bench->members.count - 1, plan->jobs));
    TRY(fio_run(bench, written.id, &list));
    TRY(result_add_fio(bench, &busy, &list, &read));
    return result_add_fio(bench, &written, &list, &write);
}

static spark_status let_time_pass(spark_lab *lab, int64_t seconds)
{
    int64_t end = monotonic_ms() + seconds * 1000;

    while (!lab->interrupted && monotonic_ms() < end)
        (void)poll(NULL, 0, 50);
    return lab->interrupted ? lab_fail(lab, INTERRUPTED, "interrupted") : SPARK_OK;
}

/* With one request at a time, the longest latency is the longest pause. */
static spark_status test_failover(struct bench *bench)
{
    static const struct heading heading = {"failover", "failover", "failover, 4K mixed"};
    const struct load load = {
        .pattern = "randrw", .block = "4k", .depth = 1, .seconds = FAILOVER_LIMIT_SECONDS};
    int64_t outage = MIN(bench->plan.seconds, LONGEST_OUTAGE_SECONDS);
    AUTO(parts, list);

    lab_progress(bench->lab, "failover", 0, 1);
    TRY(parts_spread(bench, &list, &load, 0, bench->members.count, 1));
    TRY(fio_step(bench, plan_start_fio, NULL, &list));
    TRY(let_time_pass(bench->lab, 1));
    TRY(hook_take_down(bench));
    TRY(let_time_pass(bench->lab, outage));
    TRY(hook_bring_up(bench->lab));
    TRY(let_time_pass(bench->lab, outage));
    TRY(fio_step(bench, plan_finish_fio, heading.id, &list));
    return result_add_fio(bench, &heading, &list, &load);
}

spark_status bench_run_tests(struct bench *bench)
{
    if (bench_wants(bench, "link"))
        TRY(test_link(bench));
    if (bench_data_files(bench))
        TRY(write_data(bench));
    for (size_t i = 0; bench_wants(bench, "sweep") && i < ARRAY_SIZE(workloads); i++) {
        if (!strings_contain(&bench->plan.workloads, workloads[i].key))
            continue;
        TRY(sweep_workload(bench, &workloads[i], false));
        TRY(sweep_workload(bench, &workloads[i], true));
    }
    if (bench_wants(bench, "model"))
        TRY(test_model(bench));
    if (bench_wants(bench, "checkpoint"))
        TRY(test_checkpoint(bench));
    return bench_wants(bench, "failover") ? test_failover(bench) : SPARK_OK;
}
