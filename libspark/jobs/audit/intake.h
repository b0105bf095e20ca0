/* Turns what templates/audit/fetch.pl printed into events. A host can say anything. */
#pragma once

#include "store/lab.h"
#include "store/model.h"
#include "store/names_at.h"

#define FEED_LOG "log"
#define FEED_TRACE "trace"
#define FEED_GANESHA "ganesha"

struct intake {
    int64_t events;
    int64_t gaps;
    bool has_more;
    struct buffer trouble; /* why a feed could not be read to the present */
};

/*
 * Writes the events and the cursors after them in one transaction, and adds to `intake`. If that is
 * still open, the caller commits it. `asked` is a time before the host began to read. The answer is
 * cut up in place.
 */
MUST_USE spark_status intake_answer(spark_lab *lab, const struct history *history,
                                    const struct host *host, int64_t asked, struct buffer *answer,
                                    struct intake *intake);
