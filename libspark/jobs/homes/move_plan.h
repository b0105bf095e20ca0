/*
 * Planners for the stages of moving a home between two servers. Each can be run again.
 *
 * One server, the caller, runs rsync over SSH with a key made for this move. On the other, the
 * listener, that key can do nothing but reach the one folder.
 */
#pragma once

#include "steps/plan.h"
#include "store/model.h"

struct room {
    int64_t used, free; /* by the home or its copy, and beside it */
};

/* The data of each. */
struct move_task {
    const struct user *user;
    const struct server *from, *to, *caller, *listener;
    const struct server *here; /* one of the two: where the planner runs */
    const char *via;           /* the listener's address, or NULL for its usual one */

    /* What earlier stages have found. */
    struct room source, target;
    struct buffer caller_key;
    bool is_placed; /* the server with the home vouches that it is the verified copy */
};

/* In this order: on both, on the listener, the caller, the source, the caller and the target. */
planner plan_move_prepare, plan_move_admit, plan_move_copy, plan_move_mark_original,
    plan_move_finish, plan_move_place;
/* On the server that has the home, on the one that does not, and on the first again. */
planner plan_move_vouch, plan_move_clear, plan_move_tidy;
