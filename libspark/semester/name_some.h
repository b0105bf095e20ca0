/* Keeps a list of people short enough for one message. */
#pragma once

#include "base/vector.h"

static inline void name_some(const strings *logins, struct buffer *text)
{
    const size_t shown = 20;

    for (size_t i = 0; i < logins->count && i < shown; i++)
        buffer_add_item(text, " ", logins->items[i]);
    if (logins->count > shown)
        buffer_printf(text, " and %zu more", logins->count - shown);
}
