/* Is the record whole? */
#pragma once

#include "store/chain.h"

struct verdict {
    spark_lab *lab;
    json_t *findings; /* the first few, each with check and detail */
    int64_t finding_count;
    int64_t entries, facts, events, pruned;
};

void verdict_free(struct verdict *verdict);
#define AUTO_VERDICT(name, owner) CLEANUP(verdict_free) struct verdict name = {.lab = (owner)}

MUST_USE spark_status add_finding(struct verdict *verdict, const char *check, const char *format,
                                  ...) PRINTF(3);
/* `noun` is "entry" or "event". */
MUST_USE spark_status add_missing(struct verdict *verdict, const char *check, const char *noun,
                                  int64_t first, int64_t last);

/* These fail only when they cannot look. Call them inside a snapshot. */
MUST_USE spark_status verify_schema(struct verdict *verdict, bool has_events);
MUST_USE spark_status verify_records(struct verdict *verdict);
MUST_USE spark_status verify_events(struct verdict *verdict);
