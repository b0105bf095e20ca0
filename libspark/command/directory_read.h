/* The directory is read before the transaction, so its answer may be overtaken by a newer one. */
#pragma once

#include "directory/directory.h"
#include "store/lab.h"

/* Opens the directory, and tells it what is on record. `version` is for answer_start(). */
MUST_USE spark_status answer_open(spark_lab *lab, struct directory **directory, int64_t *version);
/*
 * Starts the change that records the answer. It is SPARK_REFUSED if another has been recorded
 * since answer_open(), unless a `census` is given that would change no user. Without a directory,
 * it only starts the change.
 */
MUST_USE spark_status answer_start(spark_lab *lab, int64_t version,
                                   const struct search_result *census);

/* Appends the directory ids of those who are disabled. */
MUST_USE spark_status answer_list_disabled(spark_lab *lab, const struct search_result *census,
                                           strings *ids);
MUST_USE spark_status answer_suspend(spark_lab *lab, const strings *ids);
