/* A failure: its reason, which scripts can rely on, and a message for a person. */
#pragma once

#include "base/macro.h"

enum {
#define REASON(name, code, status, meaning) name##_NUMBER,
#include "base/reasons.inc"
#undef REASON
};

/* The low bits of a reason are its status. */
enum reason {
    NO_FAILURE,
#define REASON(name, code, status, meaning) name = (name##_NUMBER + 1) << 3 | (status),
#include "base/reasons.inc"
#undef REASON
};
#define reason_status(reason) ((spark_status)((reason)&7))

struct error {
    enum reason reason;
    char message[2048];
};

/* The arguments may include the old message. Control characters are escaped. */
void error_set(struct error *error, enum reason reason, const char *format, ...) PRINTF(3);
/* Such as "unknown-user", and "" for NO_FAILURE. */
const char *reason_code(enum reason reason);

/* Sets the error and gives its status: return fail(error, BAD_VALUE, "...", ...). */
#define fail(error, reason, ...) (error_set((error), (reason), __VA_ARGS__), reason_status(reason))
/* Rewords the error of a call that has just failed, and keeps its reason. */
#define fail_again(error, ...) fail((error), (error)->reason, __VA_ARGS__)
#define fail_memory(error) fail((error), NO_MEMORY, "out of memory")
