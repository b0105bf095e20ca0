/* A batch: one run on each of a set of hosts, side by side, with one wanted state. */
#pragma once

#include "apply/desired.h"
#include "apply/fleet.h"
#include "remote/reply.h"

struct host_run {
    const struct host *host;
    struct remote_job job;
    struct remote_job early_login; /* while the node waits for a server */
    struct reply reply;
    const char *failure; /* NULL when the host is as wanted; else a result, explained in `detail` */
    struct buffer detail;
    bool is_logging_in;
    bool is_held_back;            /* by a server that still has its old exports */
    bool had_nothing_to_withdraw; /* as a server has said before its run is over */
    bool started;
    bool finished;
    bool is_recorded;
    bool must_reload; /* the running server was found to differ from its files */
    struct batch *batch;
};

struct batch {
    spark_lab *lab;
    const struct desired *desired;
    const char *action;  /* "apply", "plan", "diff" or "undo" */
    struct fleet *fleet; /* opened when first needed; it may serve further batches */
    bool checks_everything;
    bool after_restore;
    bool is_over;
    VECTOR(struct host_run) runs;
};

/* The hold that waits for this host's confirmation, or 0. */
#define run_hand_over(run)                                                                         \
    ((run)->host->is_server ? 0 : ((const struct node *)(run)->host)->handover)

void batch_free(struct batch *batch);
/* Adds each host once. Ids that the model does not have are passed over. */
spark_status batch_add(struct batch *batch, const integers *host_ids);
/* The same, after every pending server. */
spark_status batch_add_with_servers(struct batch *batch, const integers *host_ids);
/*
 * These two change no record, and fail only for an error on this machine; each run has its own
 * outcome. Batches of "undo" may be under way together in one fleet.
 */
spark_status batch_start(struct batch *batch);
/* Returns when the batch is over, or no host has finished for `quiet_ms`, unless that is 0. */
spark_status batch_wait(struct batch *batch, int64_t quiet_ms);
