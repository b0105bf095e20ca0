/* The planners that a reimage runs on the controller, as the caller. */
#pragma once

#include "steps/plan.h"

struct hook_call {
    const char *action, *command;
    const char *folder; /* the seed's */
    struct {
        const char *name, *value;
    } environment[8];
};

/*
 * Runs a site's hook, which outlives a sparklab that is killed. The next one waits for it, and does
 * not run a hook again that went well.
 */
planner plan_hook;
/* Packs the seed in the folder that `data` names as the volume that a Spark looks for. */
planner plan_volume;
