#include "store/change.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/date.h"
#include "store/auditors.h"
#include "store/change.sql.h"
#include "store/journal.h"
#include "store/redo.h"
#include "store/sql.h"

bool clock_is_checked(const spark_lab *lab)
{
    return llabs(date_now() - lab->clock.checked_at) < MS_PER_DAY / 24;
}

static spark_status read_time(spark_lab *lab, int64_t after_last_commit)
{
    int64_t now = date_now() - (clock_is_checked(lab) ? lab->clock.lead : 0);
    AUTO(lab_row, row);

    TRY(db_lab(lab, &row));
    lab->now = MAX(now, row.clock + after_last_commit);
    return SPARK_OK;
}

spark_status clock_read(spark_lab *lab)
{
    return read_time(lab, 0);
}

spark_status read_transaction_begin(spark_lab *lab)
{
    if (change_is_open(lab))
        return SPARK_OK;
    TRY(sql_script(lab, "BEGIN"));
    spark_status status = clock_read(lab);
    return status == SPARK_OK ? status : read_transaction_end(lab, status);
}

spark_status read_transaction_end(spark_lab *lab, spark_status status)
{
    if (!change_is_open(lab))
        change_undo(lab);
    return status;
}

void change_enter_call(spark_lab *lab, bool is_change)
{
    lab->change.call_is_change = is_change;
    /* The call that said so may have failed before it began anything. */
    lab->change.is_never_redone &= change_is_open(lab);
}

void change_fail_call(spark_lab *lab)
{
    struct change *change = &lab->change;

    if (change->state == CHANGE_NONE || change->state == CHANGE_FAILED)
        return;
    /* After some faults of the disk SQLite rolls back by itself, even in a query. */
    if (change->call_is_change || sqlite3_get_autocommit(lab->db)) {
        change->state = CHANGE_FAILED;
        change->failure = lab->error;
    }
}

spark_status change_check_writable(spark_lab *lab)
{
    if (lab->writable)
        return SPARK_OK;
    return lab_fail(lab, NO_PERMISSION,
                    "you may read the records in %s but not change them; try with sudo",
                    lab_setting(lab, "lab.state_dir"));
}

spark_status change_begin_note(spark_lab *lab)
{
    struct change *change = &lab->change;

    if (change->state == CHANGE_FAILED)
        return lab_fail(lab, BAD_USAGE, "nothing was recorded, since a step failed: %s",
                        change->failure.message);
    change->call_is_change = true;
    if (change->state != CHANGE_NONE)
        return SPARK_OK;
    TRY(change_check_writable(lab));
    TRY(journal_watch(lab));
    redo_free(change);
    TRY(sql_script(lab, "BEGIN IMMEDIATE"));
    change->state = CHANGE_NOTE;
    change->first_entry = change->first_own_entry = change_entry_count(lab);
    change->first_derived_entry = SIZE_MAX;
    /* No two transactions share a time, so a time identifies one. */
    TRY(read_time(lab, 1));
    return journal_note_first_facts(lab);
}

spark_status change_expire(spark_lab *lab)
{
    TRY(db_memberships_expire(lab));
    TRY(db_grants_expire(lab));
    TRY(db_assignments_expire(lab));
    return db_quotas_expire(lab);
}

spark_status change_begin(spark_lab *lab)
{
    TRY(change_begin_note(lab));
    if (!change_is_note(lab))
        return SPARK_OK;
    TRY(change_expire(lab));
    lab->change.first_own_entry = change_entry_count(lab);
    lab->change.state = CHANGE_OPEN;
    return SPARK_OK;
}

bool change_is_note(const spark_lab *lab)
{
    return lab->change.state == CHANGE_NOTE;
}

void change_end_command(spark_lab *lab)
{
    lab->change.first_derived_entry = change_entry_count(lab);
}

void change_never_redo(spark_lab *lab)
{
    lab->change.is_never_redone = true;
}

spark_status change_save_setting(spark_lab *lab, const char *key)
{
    return strings_add(&lab->change.saved_keys, key, &lab->error);
}

bool change_saves_settings(const spark_lab *lab)
{
    return lab->change.saved_keys.count;
}

json_t *change_entries(const spark_lab *lab)
{
    return lab->change.entries;
}

size_t change_entry_count(const spark_lab *lab)
{
    return json_array_size(lab->change.entries);
}

struct entries change_own_entries(const spark_lab *lab)
{
    return (struct entries){lab->change.entries, lab->change.first_own_entry,
                            MIN(lab->change.first_derived_entry, change_entry_count(lab))};
}

bool journal_is_behind(const spark_lab *lab)
{
    return lab->change.journalled < change_entry_count(lab);
}

static spark_status save_and_commit(spark_lab *lab)
{
    EACH (key, &lab->change.saved_keys)
        TRY(settings_save(lab->settings, *key, lab->config_path, &lab->error));
    return sql_script(lab, "COMMIT");
}

/* The old file waits under a second name, since putting that back needs no room on the disk. */
static spark_status commit_with_settings(spark_lab *lab)
{
    AUTO_FREE char *path = realpath(lab->config_path, NULL);
    AUTO_BUFFER(old);

    if (!path)
        return lab_fail(lab, SYSTEM_ERROR, "cannot read %s: %s", lab->config_path, strerror(errno));
    buffer_printf(&old, "%s.%d", path, getpid());
    TRY(buffer_check(&old, &lab->error));
    if ((unlink(old.data) != 0 && errno != ENOENT) || link(path, old.data) != 0)
        return lab_fail(lab, SYSTEM_ERROR, "cannot write %s: %s", path, strerror(errno));

    spark_status status = save_and_commit(lab);
    if (status == SPARK_OK)
        strings_free(&lab->change.saved_keys);
    else if (rename(old.data, path) != 0)
        return fail_again(&lab->error, "%s; and %s cannot be put back as %s: %s",
                          lab->error.message, old.data, path, strerror(errno));
    /* Renaming a file onto itself leaves both names. */
    if (unlink(old.data) != 0 && errno != ENOENT)
        lab_warn(lab, "cannot remove %s: %s", old.data, strerror(errno));
    return status;
}

spark_status change_finish(spark_lab *lab)
{
    int64_t first;
    bool has_new_auditors;

    change_end_command(lab);
    TRY(journal_write(lab, &first));
    TRY(db_change_sets_auditors(lab, &has_new_auditors));
    TRY(change_saves_settings(lab) ? commit_with_settings(lab) : sql_script(lab, "COMMIT"));
    lab->change.state = CHANGE_NONE;
    lab->change.first_entry = change_entry_count(lab);
    if (first)
        TRY(journal_announce(lab, first));
    return has_new_auditors ? auditors_admit(lab) : SPARK_OK;
}

void change_undo(spark_lab *lab)
{
    /* A failed rollback leaves nothing committed either. */
    if (lab->db && !sqlite3_get_autocommit(lab->db))
        (void)sqlite3_exec(lab->db, "ROLLBACK", NULL, NULL, NULL);
    lab->change.state = CHANGE_NONE;
}

void change_discard(spark_lab *lab)
{
    change_undo(lab);
    for (size_t count = change_entry_count(lab); count > lab->change.first_entry; count--)
        (void)json_array_remove(lab->change.entries, count - 1); /* fails only for a bad index */
}

void spark_rollback(spark_lab *lab)
{
    struct change *change = &lab->change;

    change_undo(lab);
    /* Settings that were changed in memory are read again at the next call. */
    if (change->saved_keys.count)
        settings_free(TAKE(lab->settings));
    free(lab->asked.reason);
    lab->asked = (struct commit_options){0};
    effects_free(&lab->effects);
    json_decref(change->entries);
    strings_free(&change->saved_keys);
    redo_free(change);
    memset(change, 0, sizeof(*change));
    /* The next change looks at the clock again. */
    memset(&lab->clock, 0, sizeof(lab->clock));
}

spark_status journal_add(spark_lab *lab, const char *action, const char *subject,
                         const char *detail_format, ...)
{
    AUTO_BUFFER(detail);
    va_list arguments;

    va_start(arguments, detail_format);
    buffer_vprintf(&detail, detail_format, arguments);
    va_end(arguments);
    TRY(buffer_check(&detail, &lab->error));
    if (!lab->change.entries)
        lab->change.entries = json_array();
    return json_push(lab->change.entries,
                     json_pack("{ss so so}", "action", action, "subject", json_text(subject),
                               "detail", json_text(buffer_text(&detail))),
                     &lab->error);
}

spark_status record_set_value(spark_lab *lab, const struct record *record, const char *column,
                              struct sql_value value)
{
    AUTO_BUFFER(compare);
    AUTO_BUFFER(update);

    buffer_printf(
        &compare,
        "SELECT ?3, '%s: ' || coalesce(nullif(%s, ''), 'none') || ' -> ' || coalesce(nullif(?1, ''), 'none')"
        " FROM %s WHERE id = ?2 AND %s IS NOT ?1",
        column, column, record->table, column);
    buffer_printf(&update, "UPDATE %s SET %s = ?1 WHERE id = ?2 AND %s IS NOT ?1", record->table,
                  column, column);
    TRY(buffer_check(&compare, &lab->error));
    TRY(buffer_check(&update, &lab->error));

    const struct sql_value change[] = {SQL_1(update.data), value, SQL_1(record->id), {0}};
    const struct sql_value entry[] = {
        SQL_1(compare.data), value, SQL_2(record->id, record->subject), {0}};
    TRY(sql_journal(lab, record->action, entry));
    return sql_run(lab, change);
}
