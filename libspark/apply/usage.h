/* How full the homes and exports are, from one quota report for each filesystem. */
#pragma once

#include "plan/input.h"
#include "store/lab.h"

/* The filesystem that holds a server's homes. */
struct capacity {
    const struct server *server;
    bool measured;
    int64_t size_bytes;
    int64_t free_bytes;
    int64_t promised_bytes; /* the sum of the limits on this server */
    int64_t unlimited;      /* how many of its homes and exports have none */
};

struct usage_report {
    usages folders;
    VECTOR(struct capacity) servers;
};

/* Appends all homes and exports, with their limits and no use yet. */
spark_status limits_load(spark_lab *lab, const struct model *model, usages *folders);
/* Asks all servers side by side, and warns of those that fail. It points into the model. */
spark_status usage_measure(spark_lab *lab, const struct model *model, struct usage_report *report);
void usage_report_free(struct usage_report *report);
