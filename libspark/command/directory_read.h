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

/* Where a change stood before a command added to it. */
struct answer_mark {
    bool was_open;
    size_t entries;
};

struct answer_mark answer_mark(const spark_lab *lab);
/* Undoes all since the mark. False if the change was open by then, and so is not ours to undo. */
bool answer_undo(spark_lab *lab, const struct answer_mark *mark);

/* Appends the directory ids of those who are disabled. */
MUST_USE spark_status answer_list_disabled(spark_lab *lab, const struct search_result *census,
                                           strings *ids);
MUST_USE spark_status answer_suspend(spark_lab *lab, const strings *ids);
/*
 * Passes on the status of all since the mark. After a refusal, those whom the directory has
 * disabled are suspended all the same, and then it is the commit that returns the refusal.
 */
MUST_USE spark_status answer_end(spark_lab *lab, const struct answer_mark *mark,
                                 const strings *disabled, spark_status status);
/* The same when it is the commit that refuses. SPARK_REFUSED if there is nobody to suspend. */
MUST_USE spark_status answer_outlast_refusal(spark_lab *lab);
