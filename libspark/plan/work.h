/* Who has work on a node. */
#pragma once

#include "steps/plan.h"

struct work {
    const char *scratch; /* the caller sets it, or leaves it NULL to ask only about processes */
    integers with_processes, with_scratch; /* uids, sorted */
};

void work_free(struct work *work);
/* A planner for a `struct work`. It changes nothing. */
void observe_work(struct plan *plan, void *data);
