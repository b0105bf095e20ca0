/* The write transaction and its journal. apply/commit.h begins and ends it for everyone else. */
#pragma once

#include "store/rows.h"

/* Whether apply/clock.h has checked the clock. That holds until it is set, or for an hour. */
bool clock_is_checked(const spark_lab *lab);
/* Sets the lab's time: the machine's, less what hosts did not confirm, and not before a commit. */
spark_status clock_read(spark_lab *lab);

/* Between these two, all queries see the records of one moment. The end passes its status on. */
spark_status read_transaction_begin(spark_lab *lab);
spark_status read_transaction_end(spark_lab *lab, spark_status status);

/* Around each command. A change that fails spoils the transaction, and a query does not. */
void change_enter_call(spark_lab *lab, bool is_change);
void change_fail_call(spark_lab *lab);

spark_status change_check_writable(spark_lab *lab);
/* Both join an open transaction. The second closes what has expired, and makes a note a change. */
spark_status change_begin_note(spark_lab *lab);
spark_status change_begin(spark_lab *lab);
/* Closes the facts whose end date has passed. */
spark_status change_expire(spark_lab *lab);
bool change_is_note(const spark_lab *lab);
/* The command has said all. What is recorded from here on is derived from it. */
void change_end_command(spark_lab *lab);
/* Writes the journal and the changed settings, and commits: all of that, or none. */
spark_status change_finish(spark_lab *lab);
/* Rolls the transaction back. Its entries stay, for a dry run's report or for change_redo(). */
void change_undo(spark_lab *lab);
/* Rolls it back with its entries. */
void change_discard(spark_lab *lab);
/* Spares a large change that asks no question the cost of store/redo.h. */
void change_never_redo(spark_lab *lab);

/* Has the commit write a setting to the configuration file. */
spark_status change_save_setting(spark_lab *lab, const char *key);
bool change_saves_settings(const spark_lab *lab);

/* All entries since the last command ended, or NULL. They stay the store's. */
json_t *change_entries(const spark_lab *lab);
size_t change_entry_count(const spark_lab *lab);
/* Those that the command itself has made in this transaction. */
struct entries change_own_entries(const spark_lab *lab);
#define change_has_entry(lab, action, subject)                                                     \
    entries_have(change_own_entries(lab), (action), (subject))
/* Whether the open transaction has anything for the journal. */
bool journal_is_behind(const spark_lab *lab);
spark_status journal_add(spark_lab *lab, const char *action, const char *subject,
                         const char *detail_format, ...) PRINTF(4);

/* A row whose plain columns are being set, and what the journal calls that. */
struct record {
    const char *table;
    int64_t id;
    const char *action;
    const char *subject;
};

/* Sets a column, and journals the old and new value if they differ. */
#define record_set(lab, record, column, value)                                                     \
    record_set_value((lab), (record), (column), SQL_1(value))
spark_status record_set_value(spark_lab *lab, const struct record *record, const char *column,
                              struct sql_value value);
