/* Replaces host keys or a machine-id that a host shares with another, as factory images do. */
#pragma once

#include "base/digest.h"
#include "steps/plan.h"

struct renewal {
    bool renews_key;
    char new_id[RANDOM_ID_SIZE]; /* "" keeps the machine-id */

    /* Each is set once the host has been seen to have it, even if the run then fails. */
    char id_digest[DIGEST_TEXT_SIZE];
    char host_key[256];
};

planner plan_renewal;
