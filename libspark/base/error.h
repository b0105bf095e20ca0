/* A failure: its class, which tells the remedy, and a message for a person. */
#pragma once

#include "base/macro.h"

struct error {
    char message[2048];
};

/* Sets the message, whose arguments may include the old one. Control characters are escaped. */
void error_set(struct error *error, const char *format, ...) PRINTF(2);

/* Sets the message and gives the status: return fail(error, SPARK_INVALID, "...", ...). */
#define fail(error, status, ...) (error_set((error), __VA_ARGS__), (spark_status)(status))
#define fail_memory(error) fail((error), SPARK_FAILED, "out of memory")
