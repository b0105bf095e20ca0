/* The journal's chain, and its account of the rows that decide access. */
#pragma once

#include "store/chain.h"
#include "store/journal.sql.h"

/*
 * From here on, this connection notes what it does to the watched columns. Another program's
 * changes are not noted, and that is how they show. Call it outside a transaction.
 */
spark_status journal_watch(spark_lab *lab);
/* Makes the view present_facts of every watched row. It lasts as long as the snapshot. */
spark_status journal_view_facts(spark_lab *lab);
/* In a new lab, notes the rows that the schema brought with it. */
spark_status journal_note_first_facts(spark_lab *lab);

/* Writes the change's new entries and the noted rows. Gives the first new number, or 0. */
spark_status journal_write(spark_lab *lab, int64_t *first);
/* The hash that an entry must have, when the one before it has `previous`. */
spark_status journal_hash(spark_lab *lab, int64_t seq, const char *previous,
                          char hash[DIGEST_TEXT_SIZE]);
/* Sends the entries from `first` to the last of their transaction to syslog, if that is wanted. */
spark_status journal_announce(spark_lab *lab, int64_t first);
/* Sends one line to syslog, whatever the settings say. */
void syslog_line(const char *text);
