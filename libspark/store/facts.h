/*
 * Opens and closes the facts that give access. Each function journals what it changed, and changes
 * nothing when the fact already stands so. facts.sql has those that are a single query.
 */
#pragma once

#include "store/facts.sql.h"

/* For an end date: 0 is none, and KEEP_END leaves that of an existing fact as it is. */
enum {
    KEEP_END = -1
};

struct membership {
    int64_t group_id;
    int64_t user_id;
    const char
        *source;      /* "directory", "roster", "term" (its file's staff), "deadline" or "manual" */
    const char *role; /* "member" or "staff"; NULL keeps the role there is */
    int64_t ends_at;
};

spark_status membership_open(spark_lab *lab, const struct membership *membership);
/* 0 stands for any group or user, and NULL for any source. */
spark_status memberships_close(spark_lab *lab, int64_t group_id, int64_t user_id,
                               const char *source);

struct grant_fact {
    int64_t export_id;
    int64_t group_id; /* one of these two is 0 */
    int64_t user_id;
    bool writable;
    bool staff_only; /* stands beside a grant to the whole group */
    int64_t ends_at;
};

spark_status grant_open(spark_lab *lab, const struct grant_fact *grant);
spark_status assignment_open(spark_lab *lab, int64_t node_id, int64_t user_id, bool sudo,
                             int64_t ends_at);

/* The ids of the named pools, which are made where they do not exist. */
spark_status pools_ensure(spark_lab *lab, const strings *names, integers *ids);
/* Puts the node or group on these pools, and with `only` takes it off all others. */
spark_status node_join_pools(spark_lab *lab, int64_t node_id, const integers *pools, bool only);
spark_status group_join_pools(spark_lab *lab, int64_t group_id, const integers *pools, bool only);
