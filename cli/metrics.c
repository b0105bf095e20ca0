#include "command.h"

// clang-format off
const struct noun metrics_noun = {"metrics", NULL, COMMANDS({
    .summary = "Print the lab's metrics for Prometheus",
    .details = "It asks the hosts for their counters and the servers for their quotas. A host that does not answer shows in sparklab_host_up, and the exit status stays 0. Doctor's results are those of its last run.",
    .example = "metrics --output /var/lib/prometheus/node-exporter/sparklab.prom",
    .options = OPTIONS({"output", "FILE", "replace this file in one step, as the textfile collector needs"},
                       {"offline", NULL, "ask no host, and print what the records hold"}),
    .query_text = spark_metrics,
})};
// clang-format on
