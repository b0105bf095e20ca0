/* The commands of `bench`. */
#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>

#include "apply/observations.h"
#include "base/text.h"
#include "command/command.h"
#include "jobs/bench/bench.h"
#include "store/bench.sql.h"

#define ONLY(chosen, ...)                                                                          \
    options_only(request->options, chosen, (const char *const[]){"verbose", __VA_ARGS__},          \
                 &lab->error)

static json_t *published_reference(void)
{
    static const char *const figures[][2] = {
        {"iperf3, each node", "99 Gb/s"},
        {"1M sequential read, one node", "10.0 to 11.2 GiB/s"},
        {"1M sequential read on 1, 2, 4, 8 nodes", "10.8, 21.3, 24.6, 24.9 GiB/s"},
        {"1M sequential read, each of 8 nodes", "3.09 to 3.13 GiB/s"},
        {"4K random read on 1 and 8 nodes", "32,500 and 81,000 IOPS"},
        {"78 GB model, local disk and NFS", "239.6 and 269.6 s"},
        {"78 GB model, 8 nodes at once", "232.8 to 326.5 s"},
    };
    json_auto_t *list = json_array();

    for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
        if (json_array_append_new(
                list, json_pack("{ss ss}", "name", figures[i][0], "value", figures[i][1])) != 0)
            return NULL;
    return json_pack("{ss sO}", "source",
                     "Published by StorageReview for its own lab: eight Sparks at 100 GbE, and "
                     "Tuxera Fusion NFS over RDMA. Not measured here, and no threshold.",
                     "figures", list);
}

static spark_status give_report(spark_lab *lab, struct spark_request *request, json_t *report)
{
    const char *sheet = option_text(request->options, "html");
    AUTO_BUFFER(failed);

    TRY(json_put(report, "reference", published_reference(), &lab->error));
    TRY(json_give(report, &request->answer, &lab->error));
    if (sheet)
        TRY(bench_write_sheet(lab, report, sheet));
    EACH_JSON (check, json_object_get(report, "verdicts"))
        if (streq(json_field(check, "status"), "fail"))
            buffer_add_item(&failed, ", ", json_field(check, "check"));
    if (!json_is_false(json_object_get(report, "passed")))
        return SPARK_OK;
    return lab_fail(lab, CHECK_FAILED, "the benchmark failed on: %s", buffer_text(&failed));
}

/* The last with this id or setup. Without one, the report stays NULL. */
static spark_status load_run(spark_lab *lab, int64_t id, const char *setup, json_t **report)
{
    AUTO(bench_run_row, run);

    TRY(db_bench_last(lab, id, setup, &run));
    if (run.found && !(*report = json_loads(run.report, 0, NULL)))
        return lab_fail(lab, DATABASE_ERROR, "the stored run is damaged");
    return run.found ? json_put(*report, "id", json_integer(run.id), &lab->error) : SPARK_OK;
}

static spark_status show_run(spark_lab *lab, struct spark_request *request)
{
    const char *run = option_text(request->options, "show");
    json_auto_t *report = NULL;
    int64_t id = 0;

    TRY(ONLY("show", "html", NULL));
    if (!streq(run, "last"))
        TRY(parse_number("run", run, 1, INT64_MAX, &id, &lab->error));
    TRY(load_run(lab, id, NULL, &report));
    if (!report)
        return lab_fail(lab, UNKNOWN_RECORD,
                        "there is no such run; `sparklab bench --history` lists them");
    return give_report(lab, request, report);
}

static spark_status measure(struct bench *bench, struct spark_request *request)
{
    spark_lab *lab = bench->lab;
    json_auto_t *last = NULL;
    int64_t id = 0;

    TRY(bench_run(bench, request->operands[0], request->options));

    AUTO_FREE char *setup =
        json_dumps(json_object_get(bench->report, "setup"), JSON_COMPACT | JSON_SORT_KEYS);
    if (!setup)
        return fail_memory(&lab->error);
    if (load_run(lab, 0, setup, &last) != SPARK_OK) {
        lab_warn(lab, "this run is not compared with the last: %s", lab->error.message);
        json_decref(TAKE(last));
    }
    TRY(bench_judge(bench, last));

    AUTO_FREE char *report = json_dumps(bench->report, JSON_COMPACT);
    if (!report)
        return fail_memory(&lab->error);
    if (observations_keep(lab, db_bench_add(lab, bench->started_at, setup, report, &id)) ==
        SPARK_OK)
        TRY(json_put(bench->report, "id", json_integer(id), &lab->error));
    else
        lab_warn(lab, "this run is not stored: %s", lab->error.message);
    return give_report(lab, request, bench->report);
}

/* An hour's run must not end on a mistyped path. */
static spark_status check_sheet_path(spark_lab *lab, const char *path)
{
    AUTO_FREE char *copy = strdup(path);
    struct stat found;

    if (!copy)
        return fail_memory(&lab->error);
    if (!*path || path[strlen(path) - 1] == '/' ||
        (stat(path, &found) == 0 && !S_ISREG(found.st_mode)))
        return lab_fail(lab, BAD_FILE, "bad --html '%s': name a file", path);
    if (access(dirname(copy), W_OK | X_OK) != 0)
        return lab_fail(lab, BAD_FILE, "cannot write %s: %s", path, strerror(errno));
    return SPARK_OK;
}

static spark_status cmd_bench(spark_lab *lab, struct spark_request *request)
{
    CLEANUP(bench_free) struct bench bench = {.lab = lab, .lock = -1};
    bool history = option_flag(request->options, "history");
    bool clean = option_flag(request->options, "clean");
    bool show = option_flag(request->options, "show");

    if (history + clean + show + (request->operands[0] != NULL) != 1)
        return lab_fail(lab, BAD_USAGE,
                        "give the nodes to measure, or one of --history, --show and --clean");
    if (history) {
        TRY(ONLY("history", NULL));
        return db_bench_list(lab, &request->answer);
    }
    if (!clean && option_text(request->options, "html"))
        TRY(check_sheet_path(lab, option_text(request->options, "html")));
    if (!clean)
        return show ? show_run(lab, request) : measure(&bench, request);
    TRY(ONLY("clean", "force", NULL));

    spark_status status = bench_clean(&bench, option_flag(request->options, "force"));
    json_auto_t *answer = json_pack("{sb}", "cleaned", status == SPARK_OK);
    TRY(json_give(answer, &request->answer, &lab->error));
    return status;
}

// clang-format off
const struct spark_noun bench_noun = {"bench", NULL, COMMANDS({
    .operands = "[HOSTS]",
    .summary = "Measure the storage from these nodes, with fio and iperf3",
    .details = "It works in a scratch export, which it removes afterwards, also after Ctrl-C. A full run takes most of an hour, and slows down everyone who uses the server. The exit status is 3 if a threshold (the settings bench.*) is missed, and 4 if a node is in use.",
    .example = "bench spark[001-008] --quick --html bench.html",
    .options = OPTIONS(
        {"quick", NULL, "short steps and small files, on one node and on all"},
        {"tests", "LIST...", "some of link, sweep, model, checkpoint and failover"},
        {"workloads", "LIST...", "some of the sweep's 1M, 64K, 16K and 4K"},
        {"seconds", "N", "of each step (60; quick, 1)"},
        {"jobs", "N", "fio's jobs in all (16)"},
        {"depth", "N", "requests in flight for each job (16)"},
        {"file-size", "SIZE", "of each job's file (4G; quick, 64M)"},
        {"model-size", "SIZE", "of the model that is loaded (78G; quick, 512M)"},
        {"checkpoint-size", "SIZE", "for working out the stall (140G); it is not written"},
        {"mtbf", "HOURS", "between failures of one GPU (10000)"},
        {"gpus", "N", "in the job that takes checkpoints (one for each node)"},
        {"failover-hook", "CMD", "is run here as `CMD down` and `CMD up`"},
        {"server", "NAME", "the server to measure (the first)"},
        {"force", NULL, "even on nodes in use; with --clean, forget what cannot be undone"},
        {"html", "FILE", "write a sign-off sheet"},
        {"raw", "DIR", "keep fio's and iperf3's own JSON there"},
        {"verbose", NULL, "show each node, and the published reference"},
        {"history", NULL, "list the stored runs"},
        {"show", "RUN", "show a stored run, by its number or as `last`"},
        {"clean", NULL, "undo what earlier runs have left"}),
    .run = cmd_bench, .kind = SPARK_ACTS, .who = ADMINS,
    .columns = COLUMNS(
        {"id", "RUN", SPARK_NUMBER}, {"started_at", "STARTED", SPARK_TEXT}, {"server", "SERVER", SPARK_TEXT},
        {"nodes", "NODES", SPARK_TEXT}, {"transport", "TRANSPORT", SPARK_TEXT},
        {"read_bytes_per_second", "READ/S", SPARK_SIZE}, {"judged", "JUDGED", SPARK_TEXT},
        {"passed", "PASSED", SPARK_TEXT}),
})};
// clang-format on
