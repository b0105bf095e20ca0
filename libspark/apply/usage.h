/* How full the homes and exports are, from one quota report for each filesystem. */
#pragma once

#include "store/lab.h"
#include "store/model.h"

struct usage {
    const struct user *user; /* one of these two is NULL */
    const struct export *export;
    const struct server *server;
    bool measured; /* false where no quotas are kept, or the server did not answer */
    int64_t used_bytes;
    int64_t used_files;
    int64_t limit_bytes; /* by the records; 0 is no limit */
    int64_t limit_files;
};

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
    VECTOR(struct usage) folders;
    VECTOR(struct capacity) servers;
};

/* Asks all servers side by side, and warns of those that fail. It points into the model. */
MUST_USE spark_status usage_measure(spark_lab *lab, const struct model *model,
                                    struct usage_report *report);
void usage_report_free(struct usage_report *report);
#define AUTO_USAGE(name) CLEANUP(usage_report_free) struct usage_report name = {0}
