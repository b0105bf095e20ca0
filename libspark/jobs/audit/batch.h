/* Events on their way into the table: they are gathered, then hashed, then stored. */
#pragma once

#include "jobs/audit/trail.h"

struct batch_row {
    int64_t id;
    struct event event; /* with a detail of its own */
    unsigned char hash[DIGEST_TEXT_SIZE / 2];
};

MUST_USE spark_status batch_add(event_batch *batch, int64_t id, const struct event *event,
                                struct error *error);
/* Chains the events to `hash`, which becomes the last one's. Any thread may do this. */
MUST_USE spark_status batch_hash(event_batch *batch, char hash[DIGEST_TEXT_SIZE],
                                 struct error *error);
/* Inserts the events, and leaves the batch empty. */
MUST_USE spark_status batch_store(spark_lab *lab, event_batch *batch, struct inserts *inserts);
void batch_free(event_batch *batch);
