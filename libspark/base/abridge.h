/* Keeps a list short enough for one message. */
#pragma once

#include "base/vector.h"

/* strings_join() for the first `shown` items, followed by " and N more" if there are others. */
void strings_abridge(const strings *list, const char *separator, size_t shown, struct buffer *out);
