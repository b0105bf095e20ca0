/* People of the directory whose login or uid disagrees with the records. */
#pragma once

#include "directory/directory.h"
#include "store/lab.h"

/* Records a conflict, or that it still stands, and appends a sentence on it and the way out. */
MUST_USE spark_status conflict_record(spark_lab *lab, const struct person *person, const char *kind,
                                      int64_t user_id, struct buffer *sentence);
/* Passes the sentence on, unless the administrator has accepted the person's conflicts. */
MUST_USE spark_status conflict_warn(spark_lab *lab, const struct person *person,
                                    const struct buffer *sentence);
/* Ends the person's conflicts other than those of these two kinds, which may be "". */
MUST_USE spark_status conflicts_end(spark_lab *lab, const char *directory_id, const char *kept,
                                    const char *also_kept);
/* After a complete sync: ends those that it did not meet. */
MUST_USE spark_status conflicts_end_unseen(spark_lab *lab);
