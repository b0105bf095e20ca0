/* One visit to a set of hosts, side by side, with one wanted state. */
#pragma once

#include "apply/desired.h"
#include "apply/fleet.h"
#include "remote/reply.h"

struct visit {
    const struct host *host;
    struct remote_job job;
    struct remote_job early_login; /* while the node waits for a server */
    struct reply reply;
    const char *failure; /* NULL when the host is as wanted; else a result, explained in `detail` */
    struct buffer detail;
    bool is_logging_in;
    bool is_held_back;            /* by a server that still has its old exports */
    bool had_nothing_to_withdraw; /* a server's word, given before its visit is over */
    bool started;
    bool finished;
    bool is_recorded;
    bool must_reload; /* the running server was found to differ from its files */
    struct round *round;
};

struct round {
    spark_lab *lab;
    const struct desired *desired;
    const char *action;  /* "apply", "plan", "diff" or "undo" */
    struct fleet *fleet; /* opened when first needed; it may serve further rounds */
    bool checks_everything;
    bool after_restore;
    bool is_over;
    VECTOR(struct visit) visits;
};

void round_free(struct round *round);
/* Adds a host once. Ids that the model does not have are passed over. */
MUST_USE spark_status round_add(struct round *round, int64_t host_id);
/* Changes no record. Fails only for trouble on this machine; each visit has its own outcome. */
MUST_USE spark_status round_run(struct round *round);
/* The same in two halves. Rounds of "undo" may be under way together in one fleet. */
MUST_USE spark_status round_start(struct round *round);
/* Returns when the round is over, or no host has finished for `quiet_ms`, unless that is 0. */
MUST_USE spark_status round_wait(struct round *round, int64_t quiet_ms);
