/* What every unit test includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The library has a fail() of its own; tests use fail_msg(), which is redefined to do without. */
#undef fail
#undef fail_msg
#define fail_msg(...)                                                                              \
    do {                                                                                           \
        print_error(__VA_ARGS__);                                                                  \
        print_error("\n");                                                                         \
        _fail(__FILE__, __LINE__);                                                                 \
        abort();                                                                                   \
    } while (0)

#include "base/error.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

/* These expect a `struct error error` in scope, which the call fills. */
#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) != SPARK_OK)                                                                    \
            fail_msg("%s", error.message);                                                         \
    } while (0)

#define assert_fails(call, status, words)                                                          \
    do {                                                                                           \
        assert_int_equal((call), (status));                                                        \
        if (!strstr(error.message, (words)))                                                       \
            fail_msg("'%s' is not in: %s", (words), error.message);                                \
    } while (0)
