#include "command.h"

// clang-format off
const struct noun inventory_noun = {"inventory", NULL, COMMANDS({
    .summary = "Describe the lab to Ansible, SSH, dnsmasq, Prometheus, Slurm or Kubernetes",
    .details = "It reads only the records, and asks no host.",
    .example = "inventory --format ansible --output hosts.ini",
    .options = OPTIONS({"format", "ansible|ssh-config|known-hosts|dnsmasq|prometheus|slurm|kubernetes", "the tool that will read it"},
                       {"port", "PORT", "for prometheus, the exporter's port (9100)"},
                       {"output", "FILE", "replace this file in one step"}),
    .query_text = spark_inventory,
})};
// clang-format on
