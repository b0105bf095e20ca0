/* Is the audit trail intact? */
#pragma once

#include "store/chain.h"

struct verification {
    spark_lab *lab;
    json_t *findings; /* the first few, each with check and detail */
    int64_t finding_count;
    int64_t entries, facts, events, pruned;
};

void verification_free(struct verification *run);
spark_status add_finding(struct verification *run, const char *check, const char *format, ...)
    PRINTF(3);

/* These fail only when they cannot look. Call them inside a snapshot. */
spark_status verify_schema(struct verification *run, bool has_events);
/* The schema, the journal, the watched rows and the events. */
spark_status verify_chains(struct verification *run, bool has_events);

/* The heads of both chains at one time, from a line of text that was kept elsewhere. */
struct anchor {
    char lab_id[DIGEST_TEXT_SIZE];
    struct chain_head journal, events;
};

struct anchors {
    VECTOR(struct anchor) list;
    integers accepted; /* the entries of prunings that were meant */
};

void anchors_free(struct anchors *kept);
/* Reads --accept, and every anchor in the file of --anchor, whatever text surrounds them. */
spark_status anchors_read(spark_lab *lab, const spark_option *options, struct anchors *kept);
spark_status verify_anchors(struct verification *run, const struct anchors *kept, bool has_events);
