/* What a command tells its caller about the hosts. */
#pragma once

#include "steps/plan.h"
#include "store/lab.h"

/*
 * Notes a host's result and detail, and from the log, which may be NULL, its changes, steps and
 * notes. A NULL result is "changed" or "unchanged", as they say. Of several results, the last
 * counts.
 */
spark_status report_host(spark_lab *lab, struct effects *effects, const char *name, bool is_server,
                         const char *result, const char *detail, const struct plan_log *log);
/* The object for the caller: the change's entries, the hosts' results, and those still pending. */
spark_status give_report(spark_lab *lab, const struct effects *effects, char **json);

/*
 * SPARK_MISMATCH, naming them, if a server is pending, or one of these nodes. With NULL, any node
 * and any removed host counts. One that has this generation only lacks another command's change.
 */
spark_status fail_if_behind(spark_lab *lab, int64_t generation, const integers *host_ids,
                            bool servers_only);
#define fail_if_pending(lab, host_ids, servers_only)                                               \
    fail_if_behind((lab), INT64_MAX, (host_ids), (servers_only))
