/* Compares restored records with what the hosts have. */
#pragma once

#include "policy/restore.h"
#include "store/lab.h"

struct hosts_seen {
    struct stamp highest; /* that any host has seen */
    strings ahead;        /* hosts that have seen newer records */
    strings silent;       /* hosts that did not say what they have seen */
    bool ids_unknown;     /* a server is among those */
    struct differences differences;
};

void hosts_seen_free(struct hosts_seen *seen);

/* Changes neither records nor hosts. Fails only for an error on this machine. */
spark_status compare_with_hosts(spark_lab *lab, struct hosts_seen *seen);
