/* How a server's timed jobs have ended: its snapshots, backups, checks and deadlines. */
#pragma once

#include "steps/plan.h"

struct result {
    char *job;
    int64_t tried_at, good_at;     /* by the server's clock; 0 is never */
    struct buffer problems, notes; /* of the last try, each between "; " */
};

struct results {
    struct result *items;
    size_t count, capacity;
    bool are_known;
};

void results_free(struct results *results);
/* Begins a group. */
void observe_results(struct plan *plan, struct results *results);
