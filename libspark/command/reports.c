/* The reports that are one word: status, why, doctor, metrics and inventory. */
#include "command/command.h"

// clang-format off
const struct spark_noun doctor_noun = {"doctor", NULL, COMMANDS({
    .operands = "[HOSTS]",
    .summary = "Check the directory, the servers, the network and the nodes",
    .details = "HOSTS chooses the nodes; the directory and the servers are always checked. It changes nothing, but has each node mount one folder as a login would. A check that cannot run is skipped, with the reason. The exit status is 3 if one fails.",
    .example = "doctor spark[001-008]",
    .options = OPTIONS({"verbose", NULL, "list the checks that passed or were skipped too"}),
    .run = cmd_doctor, .kind = SPARK_READS, .who = OPERATORS,
    .columns = COLUMNS({"host", "HOST", SPARK_TEXT}, {"check", "CHECK", SPARK_TEXT}, {"status", "STATUS", SPARK_TEXT},
                       {"detail", "DETAIL", SPARK_TEXT}, {"fix", "FIX", SPARK_TEXT}),
})};

const struct spark_noun inventory_noun = {"inventory", NULL, COMMANDS({
    .summary = "Describe the lab to Ansible, SSH, dnsmasq, Prometheus, Slurm or Kubernetes",
    .details = "It reads only the records, and asks no host.",
    .example = "inventory --format ansible --output hosts.ini",
    .options = OPTIONS({"format", INVENTORY_FORMATS, "the tool that will read it"},
                       {"port", "PORT", "for prometheus, the exporter's port (9100)"},
                       {"output", "FILE", "replace this file in one step"}),
    .run = cmd_inventory, .kind = SPARK_READS, .who = ADMINS, .flags = SPARK_NOT_JSON,
})};

const struct spark_noun top_noun = {"top", NULL, COMMANDS(
    {
        .operands = "[HOSTS]",
        .summary = "Show who is on which node, with the GPU's load, memory and storage traffic",
        .details = "A node is frozen if it is on and lets nobody in, and off if nothing answers at its address.",
        .example = "top @teaching --watch",
        .options = OPTIONS({"watch", NULL, "keep the connections open, and show it anew every two seconds"}),
        .run = cmd_top, .kind = SPARK_READS, .who = OPERATORS,
        .columns = COLUMNS(USE_COLUMNS),
    })};

const struct spark_noun why_noun = {"why", NULL, COMMANDS({
    .operands = "LOGIN",
    .summary = "Explain what a person may reach, and why",
    .details = "The exit status is 0 for allowed and 3 for not.",
    .example = "why ada --node spark007 --export imagenet",
    .options = OPTIONS({"node", "NODE", "may they log in here?"}, {"export", "NAME", "may they use this export?"}),
    .run = cmd_why, .kind = SPARK_READS, .who = ALL_ROLES,
})};

const struct spark_noun metrics_noun = {"metrics", NULL, COMMANDS({
    .summary = "Print the lab's metrics for Prometheus",
    .details = "It asks the hosts for their counters and the servers for their quotas. A host that does not answer shows in sparklab_host_up, and the exit status stays 0. Doctor's results are those of its last run.",
    .example = "metrics --output /var/lib/prometheus/node-exporter/sparklab.prom",
    .options = OPTIONS({"output", "FILE", "replace this file in one step, as the textfile collector needs"},
                       {"offline", NULL, "ask no host, and print what the records hold"}),
    .run = cmd_metrics, .kind = SPARK_READS, .who = ADMINS, .flags = SPARK_NOT_JSON,
})};

const struct spark_noun status_noun = {"status", NULL, COMMANDS({
    .summary = "Show the lab on one screen, with all that needs attention",
    .details = "It reads the records alone, with what `doctor` and `metrics` last saw; `plan --check` asks the hosts. The exit status is 3 while hosts are pending.",
    .example = "status",
    .run = cmd_lab_status, .kind = SPARK_READS, .who = ALL_ROLES,
})};
// clang-format on
