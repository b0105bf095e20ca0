/* Stored runs of the benchmark. */
#include "apply/observations.h"
#include "base/options.h"
#include "base/text.h"
#include "jobs/bench/bench.h"
#include "report/commands.h"
#include "store/db.h"

#define REFERENCE_SOURCE                                                                           \
    "Published by StorageReview for its own lab: eight Sparks at 100 GbE, and Tuxera Fusion NFS over RDMA. Not measured here, and no threshold."

static const char *const reference[][2] = {
    {"iperf3, each node", "99 Gb/s"},
    {"1M sequential read, one node", "10.0 to 11.2 GiB/s"},
    {"1M sequential read on 1, 2, 4, 8 nodes", "10.8, 21.3, 24.6, 24.9 GiB/s"},
    {"1M sequential read, each of 8 nodes", "3.09 to 3.13 GiB/s"},
    {"4K random read on 1 and 8 nodes", "32,500 and 81,000 IOPS"},
    {"78 GB model, local disk and NFS", "239.6 and 269.6 s"},
    {"78 GB model, 8 nodes at once", "232.8 to 326.5 s"},
};

struct stored_run {
    int64_t started_at;
    const char *setup;
    const char *report;
    int64_t *id;
};

static char *setup_of(const struct bench *bench)
{
    return json_dumps(json_object_get(bench->report, "setup"), JSON_COMPACT | JSON_SORT_KEYS);
}

static spark_status load_run(spark_lab *lab, int64_t id, json_t **report)
{
    AUTO_BUFFER(text);

    TRY(db_text(lab, &text, "SELECT report FROM bench_runs WHERE id = ?", id));
    if (!text.length)
        return lab_fail(lab, SPARK_INVALID,
                        "there is no such run; `sparklab bench --history` lists them");
    if (!(*report = json_loads(buffer_text(&text), 0, NULL)))
        return lab_fail(lab, SPARK_FAILED, "the stored run is damaged");
    return json_put(*report, "id", json_integer(id), &lab->error);
}

spark_status history_compare(struct bench *bench)
{
    struct error *error = &bench->lab->error;
    AUTO_FREE char *setup = setup_of(bench);
    json_auto_t *last = NULL;
    int64_t id;

    if (!setup)
        return fail_memory(error);
    TRY(db_integer(bench->lab, &id, "SELECT max(id) FROM bench_runs WHERE setup = ?", setup));
    if (id && load_run(bench->lab, id, &last) != SPARK_OK) {
        lab_warn(bench->lab, "this run is not compared with the last: %s", error->message);
        id = 0;
    }
    EACH_JSON (row, bench->results) {
        const json_t *then = result_find(json_object_get(last, "results"), json_field(row, "id"));
        double before = result_number(then, "bytes_per_second");
        /* The rate during a failover says only how long the outage was. */
        bool compares = before > 0 && !streq(json_field(row, "test"), "failover");
        TRY(json_put(
            row, "change_percent",
            compares ? json_rounded(100 * (result_number(row, "bytes_per_second") / before - 1), 1)
                     : json_null(),
            error));
    }
    return json_put(bench->report, "compared_with", id ? json_integer(id) : json_null(), error);
}

static spark_status write_run(spark_lab *lab, const void *data)
{
    const struct stored_run *run = data;

    return db_integer(
        lab, run->id,
        "INSERT INTO bench_runs (started_at, setup, report) VALUES (?, ?, ?) RETURNING id",
        run->started_at, run->setup, run->report);
}

spark_status history_keep(struct bench *bench, int64_t started_at)
{
    AUTO_FREE char *setup = setup_of(bench);
    AUTO_FREE char *report = json_dumps(bench->report, JSON_COMPACT);
    int64_t id = 0;

    if (!setup || !report)
        return fail_memory(&bench->lab->error);
    TRY(observations_keep(bench->lab, write_run,
                          &(struct stored_run){started_at, setup, report, &id}));
    return json_put(bench->report, "id", json_integer(id), &bench->lab->error);
}

static spark_status add_reference(json_t *report, struct error *error)
{
    json_t *published = json_pack("{ss s[]}", "source", REFERENCE_SOURCE, "figures");

    TRY(json_put(report, "reference", published, error));
    for (size_t i = 0; i < ARRAY_SIZE(reference); i++)
        TRY(json_push(json_object_get(published, "figures"),
                      json_pack("{ss ss}", "name", reference[i][0], "value", reference[i][1]),
                      error));
    return SPARK_OK;
}

spark_status bench_deliver(spark_lab *lab, json_t *report, const spark_option *options, char **json)
{
    AUTO_BUFFER(failed);

    TRY(add_reference(report, &lab->error));
    TRY(json_give(report, json, &lab->error));
    if (option_text(options, "html"))
        TRY(bench_write_sheet(lab, report, option_text(options, "html")));
    EACH_JSON (verdict, json_object_get(report, "verdicts"))
        if (streq(json_field(verdict, "status"), "fail"))
            buffer_add_item(&failed, ", ", json_field(verdict, "check"));
    return !json_is_false(json_object_get(report, "passed"))
               ? SPARK_OK
               : lab_fail(lab, SPARK_MISMATCH, "the benchmark failed on: %s", buffer_text(&failed));
}

spark_status cmd_bench_show(spark_lab *lab, struct spark_request *request)
{
    const char *run = option_text(request->options, "show");
    json_auto_t *report = NULL;
    int64_t id;

    if (streq(run, "last"))
        TRY(db_integer(lab, &id, "SELECT max(id) FROM bench_runs"));
    else
        TRY(parse_number("run", run, 1, INT64_MAX, &id, &lab->error));
    TRY(load_run(lab, id, &report));
    return bench_deliver(lab, report, request->options, &request->answer);
}

spark_status cmd_bench_list(spark_lab *lab, struct spark_request *request)
{
    return db_give_list(
        lab, &request->answer,
        "SELECT id, started_at AS \"started_at@\", setup ->> 'server' AS server,"
        " setup ->> 'nodes' AS nodes, setup ->> 'transport' AS transport,"
        " (SELECT max(value ->> 'bytes_per_second') FROM json_each(report, '$.results')"
        " WHERE value ->> 'id' LIKE '1m-read-%') AS read_bytes_per_second,"
        " report ->> 'passed' AS \"passed?\","
        " report ->> 'passed' IS NOT NULL AS \"judged?\" FROM bench_runs ORDER BY id");
}
