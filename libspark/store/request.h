/* One call of a command: what the registry has checked and hands to its function. */
#pragma once

#include "base/options.h"
#include "store/change.h"

struct spark_request {
    const struct caller *caller;
    const char *const *operands; /* as many as the command declares, ended by NULL */
    const spark_option *options;

    /* What the function gives back. */
    char *answer;           /* JSON, for the caller to free */
    struct effects effects; /* of a change */
};

typedef spark_status command_fn(spark_lab *lab, struct spark_request *request);
