/* A batch: one run on each of a set of hosts, side by side, with one wanted state. */
#pragma once

#include "apply/desired.h"
#include "apply/execution.h"

struct host_run {
    const struct host *host;
    struct execution execution;
    struct plan_log log; /* of its executions that are over */
    struct findings findings;
    const char *failure; /* NULL when the host is as wanted; else a result, explained in `detail` */
    struct buffer detail;
    enum {
        RUN_QUEUED,
        RUN_HELD, /* its executor is started while it waits for a server */
        RUN_STARTED,
        RUN_FINISHED,
    } state;
    bool is_held_back;            /* by a server that still has its old exports */
    bool had_nothing_to_withdraw; /* as a server has shown before its run is over */
    bool was_read_back;
    bool is_recorded;
    bool must_reload; /* the running server was found to differ from its files */
    struct batch *batch;
    /* Made when the run begins, so that those which wait take no memory. */
    struct wanted_server *server;
    struct wanted_node *node;
};

enum batch_purpose {
    BATCH_APPLY,
    BATCH_PLAN,
    BATCH_DIFF,
    BATCH_REMOVAL,
};

struct batch {
    spark_lab *lab;
    const struct desired *desired;
    enum batch_purpose purpose;
    struct fleet *fleet; /* opened when first needed; it may serve further batches */
    bool checks_everything;
    bool after_restore;
    bool is_over;
    int64_t head_start_ends; /* of the servers, or 0 */
    VECTOR(struct host_run) runs;
};

/* The hold that waits for this host's confirmation, or 0. */
#define run_hand_over(run)                                                                         \
    ((run)->host->is_server ? 0 : ((const struct node *)(run)->host)->handover)
#define run_has_reached(run, milestone) plan_has_reached(&(run)->execution.talk.plan, (milestone))
/* Whether it came to its end, though perhaps with problems, and had no newer records. */
bool run_is_complete(const struct host_run *run);

void batch_free(struct batch *batch);
/* Adds each host once. Ids that the model does not have are passed over. */
spark_status batch_add(struct batch *batch, const integers *host_ids);
/* The same, after every pending server. */
spark_status batch_add_with_servers(struct batch *batch, const integers *host_ids);
/*
 * These two change no record, and fail only for an error on this machine; each run has its own
 * outcome. Batches of removals may be under way together in one fleet.
 */
spark_status batch_start(struct batch *batch);
/* Returns when the batch is over, or no host has answered for `quiet_ms`, unless that is 0. */
spark_status batch_wait(struct batch *batch, int64_t quiet_ms);
