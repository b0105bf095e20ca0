#include "base/abridge.h"

#include "base/buffer.h"

void strings_abridge(const strings *list, const char *separator, size_t shown, struct buffer *out)
{
    const strings first = {.items = list->items,
                           .count = list->count < shown ? list->count : shown};

    strings_join(&first, separator, out);
    if (list->count > shown)
        buffer_printf(out, " and %zu more", list->count - shown);
}
