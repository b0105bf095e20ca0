#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/quote.h"

void error_set(struct error *error, const char *format, ...)
{
    char raw[sizeof(error->message)];
    va_list arguments;

    va_start(arguments, format);
    if (vsnprintf(raw, sizeof(raw), format, arguments) < 0)
        raw[0] = '\0';
    va_end(arguments);
    quote_terminal_into(error->message, sizeof(error->message), raw);
}
