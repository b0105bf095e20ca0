/* Lists of hosts such as spark[001-100], a,b[1-3,7] or 10.0.0.[11-110]. */
#pragma once

#include "base/vector.h"

enum {
    HOSTLIST_LIMIT = 10000
};

/* Appends the names in the order written, repeats included. Commas or spaces separate. */
spark_status hostlist_expand(const char *text, strings *names, struct error *error);
/* Appends a short list that expands to the same set of names. */
void hostlist_fold(const strings *names, struct buffer *out);
