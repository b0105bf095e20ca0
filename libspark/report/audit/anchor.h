/* The heads of both chains at one time, as a line of text that is kept elsewhere. */
#pragma once

#include "store/chain.h"

struct anchor {
    char lab_id[DIGEST_TEXT_SIZE];
    struct chain_head journal, events;
};

typedef VECTOR(struct anchor) anchors;

static inline void anchors_free(anchors *list)
{
    free(list->items);
}

/* The present line. The events must be attached. */
MUST_USE spark_status anchor_describe(spark_lab *lab, struct buffer *line);
/* Every anchor in a file, whatever text surrounds them. A file without one is SPARK_INVALID. */
MUST_USE spark_status anchors_read(const char *path, anchors *list, struct error *error);
