/*
 * Lets a change give up the write lock while it waits for a host or a person. Its statements are
 * kept with a digest of their rows. If they give the same rows when they run again, the command
 * would have done the same on the records as they are by then.
 */
#pragma once

#include "store/rows.h"

/* Gives the number of the statement's step, or 0 if it is not kept. */
spark_status redo_keep(spark_lab *lab, const struct sql_value *statement, bool only_reads,
                       size_t *step);
/* Notes the row that a kept statement has just given, or that it has no more. */
void redo_note_row(const struct rows *rows, bool is_end);
void redo_free(struct change *change);

/*
 * Begins the transaction again after change_undo(), at a new time, and repeats the command's
 * statements and journal entries. SPARK_REFUSED if another command has changed what they rest on.
 */
spark_status change_redo(spark_lab *lab);
