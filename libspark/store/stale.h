/* Records that may be older than the lab, as those of a backup are. */
#pragma once

#include "store/stale.sql.h"

/* Appends why the records must not reach a host, and what to do; nothing if they may. */
spark_status stale_describe(spark_lab *lab, struct buffer *text);
/* SPARK_REFUSED while the records are stale. */
spark_status stale_check(spark_lab *lab);
