/* The commands of `bench`. */
#include "command/command.h"

#define ONLY(chosen, ...)                                                                          \
    options_only(request->options, chosen, (const char *const[]){"verbose", __VA_ARGS__},          \
                 &lab->error)

static spark_status cmd_bench_any(spark_lab *lab, struct spark_request *request)
{
    bool history = option_flag(request->options, "history");
    bool clean = option_flag(request->options, "clean");
    bool show = option_flag(request->options, "show");

    if (history + clean + show + (request->operands[0] != NULL) != 1)
        return lab_fail(lab, BAD_USAGE,
                        "give the nodes to measure, or one of --history, --show and --clean");
    if (history) {
        TRY(ONLY("history", NULL));
        return cmd_bench_list(lab, request);
    }
    if (show) {
        TRY(ONLY("show", "html", NULL));
        return cmd_bench_show(lab, request);
    }
    if (!clean)
        return cmd_bench(lab, request);
    TRY(ONLY("clean", "force", NULL));

    spark_status status = cmd_bench_clean(lab, request);
    json_auto_t *answer = json_pack("{sb}", "cleaned", status == SPARK_OK);
    TRY(json_give(answer, &request->answer, &lab->error));
    return status;
}

// clang-format off
static const struct spark_column history_columns[] = {
    {"id", "RUN", SPARK_NUMBER},
    {"started_at", "STARTED", SPARK_TEXT},
    {"server", "SERVER", SPARK_TEXT},
    {"nodes", "NODES", SPARK_TEXT},
    {"transport", "TRANSPORT", SPARK_TEXT},
    {"read_bytes_per_second", "READ/S", SPARK_SIZE},
    {"judged", "JUDGED", SPARK_TEXT},
    {"passed", "PASSED", SPARK_TEXT},
    {0},
};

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
    .run = cmd_bench_any, .kind = SPARK_ACTS, .who = ADMINS,
    .columns = history_columns,
})};
// clang-format on
