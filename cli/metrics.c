#include <stdlib.h>

#include "command.h"
#include "terminal.h"

static spark_status print_metrics(struct call *call, char **json)
{
    char *text = NULL;

    (void)json;
    if (call->format != FORMAT_TEXT)
        return usage_error("metrics prints only Prometheus's text format");

    spark_status status = spark_metrics(call->lab, call->options, &text);
    clear_progress();
    /* The library has escaped each label. */
    if (text)
        put(stdout, "%s", text);
    free(text);
    return status;
}

// clang-format off
const struct noun metrics_noun = {"metrics", NULL, COMMANDS({
    .summary = "Print the lab's metrics for Prometheus",
    .details = "It asks the hosts for their counters and the servers for their quotas. A host that does not answer shows in sparklab_host_up, and the exit status stays 0. Doctor's results are those of its last run.",
    .example = "metrics --output /var/lib/prometheus/node-exporter/sparklab.prom",
    .options = OPTIONS({"output", "FILE", "replace this file in one step, as the textfile collector needs"},
                       {"offline", NULL, "ask no host, and print what the records hold"}),
    .query_call = print_metrics,
})};
// clang-format on
