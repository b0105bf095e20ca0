/* Holds restored records against what the hosts have. */
#pragma once

#include "store/lab.h"

/* The numbers of a stamp, in its order. A node's has only the first. */
enum stamp_number {
    STAMP_GENERATION,
    STAMP_ID,
    STAMP_PROJECT,
    STAMP_GANESHA,
    STAMP_SIZE,
};

struct inquiry {
    int64_t highest[STAMP_SIZE]; /* that any host has seen */
    strings ahead;               /* hosts that have seen newer records */
    strings silent;              /* hosts that did not say what they have seen */
    bool ids_unknown;            /* a server is among those */
    integers rooted;     /* nodes on which someone has root whom the records do not know as such */
    integers taken;      /* assigned nodes that let others in than their owners, or may */
    json_t *differences; /* each with host and detail */
};

void inquiry_free(struct inquiry *inquiry);

/* Raises each of the numbers to what the lab's own records have. */
MUST_USE spark_status stamp_raise_to_records(spark_lab *lab, int64_t numbers[STAMP_SIZE]);
/* Changes neither records nor hosts. Fails only for trouble on this machine. */
MUST_USE spark_status inquire(spark_lab *lab, struct inquiry *inquiry);
