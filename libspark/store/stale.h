/* Records that may be older than the lab, as those of a backup are. */
#pragma once

#include "store/lab.h"

enum {
    /* A node, where a user may have root, is not believed to be more generations ahead than this.
     */
    CREDIBLE_LEAD = 1000000
};

/* Within a change. `cause` completes "the records may be out of date, since". */
MUST_USE spark_status stale_mark(spark_lab *lab, const char *cause, bool ids_known);
/* Appends why the records must not reach a host, and what to do; nothing if they may. */
MUST_USE spark_status stale_describe(spark_lab *lab, struct buffer *text);
/* SPARK_REFUSED while the records are in doubt. */
MUST_USE spark_status stale_check(spark_lab *lab);
/* SPARK_REFUSED while a server may know of ids that the records do not. */
MUST_USE spark_status stale_check_ids(spark_lab *lab);
/* Whether a server may still have exports from records that these have replaced. */
MUST_USE spark_status stale_rules_remain(spark_lab *lab, int64_t *lingers);
/* Within a change: the administrator wants these records to count. */
MUST_USE spark_status stale_accept(spark_lab *lab);
