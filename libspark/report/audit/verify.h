/* Is the record whole? */
#pragma once

#include "store/chain.h"

struct verification {
    spark_lab *lab;
    json_t *findings; /* the first few, each with check and detail */
    int64_t finding_count;
    int64_t entries, facts, events, pruned;
};

void verification_free(struct verification *run);

MUST_USE spark_status add_finding(struct verification *run, const char *check, const char *format,
                                  ...) PRINTF(3);
/* `noun` is "entry" or "event". */
MUST_USE spark_status add_missing(struct verification *run, const char *check, const char *noun,
                                  int64_t first, int64_t last);

/* These fail only when they cannot look. Call them inside a snapshot. */
MUST_USE spark_status verify_schema(struct verification *run, bool has_events);
MUST_USE spark_status verify_records(struct verification *run);
MUST_USE spark_status verify_events(struct verification *run);
