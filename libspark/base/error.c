#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/quote.h"

const char *reason_code(enum reason reason)
{
    static const char *const codes[] = {
        "",
#define REASON(name, code, status, meaning) code,
#include "base/reasons.inc"
    };

    return codes[reason >> 3];
}

void error_set(struct error *error, enum reason reason, const char *format, ...)
{
    char raw[sizeof(error->message)];
    va_list arguments;

    va_start(arguments, format);
    if (vsnprintf(raw, sizeof(raw), format, arguments) < 0)
        raw[0] = '\0';
    va_end(arguments);
    error->reason = reason;
    quote_terminal_into(error->message, sizeof(error->message), raw);
}
