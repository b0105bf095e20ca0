/* Cleanup attributes and other small macros that the whole library uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "spark.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Returns from the calling function when a call does not give SPARK_OK. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        spark_status try_status = (call);                                                          \
        if (try_status != SPARK_OK)                                                                \
            return try_status;                                                                     \
    } while (0)

static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_descriptor(const int *descriptor)
{
    if (*descriptor >= 0)
        (void)close(*descriptor);
}

/* A zeroed struct that NAME_free() releases at the end of the scope. */
#define AUTO(type, name) CLEANUP(type##_free) struct type name = {0}
#define AUTO_FREE CLEANUP(free_pointer)
#define AUTO_CLOSE CLEANUP(close_descriptor)

/* Takes a pointer out of a variable that has a cleanup attribute. */
#define TAKE(variable)                                                                             \
    __extension__({                                                                                \
        __typeof__(variable) taken = (variable);                                                   \
        (variable) = NULL;                                                                         \
        taken;                                                                                     \
    })

/* String equality in which NULL equals only NULL. */
static inline bool streq(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static inline bool is_blank(const char *text)
{
    return !text || !*text;
}

/* What follows the prefix, or NULL when the text starts otherwise. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}
