/* The write transaction and its journal. Records change in no other way. */
#pragma once

#include "store/clock.h"

/* Between these two, all queries see the records of one moment. The end passes its status on. */
MUST_USE spark_status snapshot_begin(spark_lab *lab);
MUST_USE spark_status snapshot_end(spark_lab *lab, spark_status status);

/*
 * Begins the write transaction unless it is open, and closes the facts whose end date has passed.
 * Other writers wait from here on, so slow work on the network comes before it.
 */
MUST_USE spark_status change_start(spark_lab *lab);
/* Begins a transaction that only adds to the journal: nothing expires, so nothing need be applied.
 */
MUST_USE spark_status change_start_note(spark_lab *lab);
MUST_USE spark_status change_check_writable(spark_lab *lab);
/* Opens the lab for a change, and checks the clock. It takes no lock. */
MUST_USE spark_status change_prepare(spark_lab *lab);
/* A call has failed. If it was a change, the transaction can only be rolled back. */
void change_note_failure(spark_lab *lab);
/* The command has said all. What is recorded from here on follows from it. */
void change_end_command(spark_lab *lab);
/* After that: whether the command itself made such an entry. A NULL subject is any. */
bool change_has_entry(const spark_lab *lab, const char *action, const char *subject);
/* Whether the open transaction has anything for the journal. */
bool journal_is_behind(const spark_lab *lab);
/* Writes the journal and the changed settings, and commits: all of that, or none. */
MUST_USE spark_status change_finish(spark_lab *lab);
/* Rolls the transaction back, and keeps what was asked for and listed. */
void change_undo(spark_lab *lab);

MUST_USE spark_status journal_add(spark_lab *lab, const char *action, const char *subject,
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
MUST_USE spark_status record_set_value(spark_lab *lab, const struct record *record,
                                       const char *column, struct sql_value value);

/* For the details of journal entries. */
#define USER_LOGIN "(SELECT login FROM users WHERE id = user_id)"
#define GROUP_NAME "(SELECT name FROM groups WHERE id = group_id)"
#define NODE_NAME "(SELECT name FROM hosts WHERE id = node_id)"
#define POOL_NAME "(SELECT name FROM pools WHERE id = pool_id)"
#define EXPORT_NAME "(SELECT name FROM exports WHERE id = export_id)"
#define GRANTEE "coalesce('group ' || " GROUP_NAME ", 'user ' || " USER_LOGIN ")"
#define UNTIL_TEXT "coalesce(' until ' || time_text(ends_at), '')"
#define QUOTA_HOLDER                                                                               \
    "CASE holder WHEN 'user' THEN (SELECT login FROM users WHERE id = holder_id)"                  \
    " WHEN 'group' THEN (SELECT name FROM groups WHERE id = holder_id)"                            \
    " ELSE (SELECT name FROM exports WHERE id = holder_id) END"
