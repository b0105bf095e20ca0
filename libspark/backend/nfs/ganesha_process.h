/* Finds the Ganesha that runs on a host. */
#pragma once

#include "steps/facts.h"

/* Prints its pid, or fails. One that runs in a container is not this host's. */
#define GANESHA_SEARCH                                                                             \
    WORDS("sh", "-c", "exec pgrep -ox -r DRSTt --ns $$ --nslist mnt,net ganesha.nfsd")

struct ganesha_process {
    bool is_known;           /* false while its facts have not come, and if they cannot be had */
    int64_t pid;             /* 0 if none runs */
    const char *config_file; /* the one that it was given, else the usual one */
    const char *identity;    /* its pid and the time of its start, or "" */
};

/* It takes two round trips, and one more where Ganesha has left no pid file. */
struct ganesha_process fact_ganesha(struct plan *plan);
