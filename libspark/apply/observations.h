/* What was last seen of the lab. It gives no access, so it is kept without the journal. */
#pragma once

#include "apply/usage.h"

/* Runs `write` in a transaction of its own. Does nothing for a caller who may only read. */
MUST_USE spark_status observations_keep(spark_lab *lab,
                                        spark_status (*write)(spark_lab *lab, const void *data),
                                        const void *data);
/* A `write` for the above: which of these surveys' hosts did not answer. */
MUST_USE spark_status observations_write_answers(spark_lab *lab, const void *answers);
/* Keeps each server's room, and its folders that are close to a limit, for `status`. */
MUST_USE spark_status observations_keep_usage(spark_lab *lab, const struct usage_report *report);
