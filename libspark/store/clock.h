/*
 * The lab's time. The records' time only grows, and what has expired stays so. So a step of more
 * than a day is taken only as far as a host's clock confirms it.
 */
#pragma once

#include "store/db.h"

/* The machine's clock, less what the hosts did not confirm. */
int64_t clock_now(const spark_lab *lab);
/* Sets the lab's time from that, but never before the last commit. */
MUST_USE spark_status clock_read(spark_lab *lab);
/* Before a change, and outside a transaction. It warns of a wrong clock, and goes on. */
MUST_USE spark_status clock_confirm(spark_lab *lab);
/* The same, but SPARK_REFUSED for a wrong clock: for work that can wait until it is right. */
MUST_USE spark_status clock_require(spark_lab *lab);

/*
 * From apply/clocks.c: the latest time on an enrolled host, or 0 if none answers. It stops at the
 * first that has reached `enough`.
 */
MUST_USE spark_status hosts_tell_time(spark_lab *lab, int64_t enough, int64_t *time);
