#include "store/change.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdio.h>

#include "store/auditors.h"
#include "store/journal.h"
#include "store/redo.h"

spark_status snapshot_begin(spark_lab *lab)
{
    if (change_is_open(lab))
        return SPARK_OK;
    TRY(sql_script(lab, "BEGIN"));
    spark_status status = clock_read(lab);
    return status == SPARK_OK ? status : snapshot_end(lab, status);
}

spark_status snapshot_end(spark_lab *lab, spark_status status)
{
    if (!change_is_open(lab))
        change_undo(lab);
    return status;
}

#define EXPIRED " SET valid_to = now() WHERE " OPEN " AND ends_at <= now() RETURNING "

static spark_status close_expired(spark_lab *lab)
{
    TRY(db_record(lab, "group.expire-member",
                  "UPDATE memberships" EXPIRED USER_LOGIN ", 'from ' || " GROUP_NAME));
    TRY(db_record(lab, "export.expire-grant",
                  "UPDATE grants" EXPIRED EXPORT_NAME ", 'of ' || " GRANTEE));
    TRY(db_record(lab, "node.expire-owner",
                  "UPDATE assignments" EXPIRED NODE_NAME ", " USER_LOGIN));
    return db_record(lab, "quota.expire",
                     "DELETE FROM quotas WHERE ends_at <= now() RETURNING " QUOTA_HOLDER
                     ", size_text(bytes)");
}

spark_status change_check_writable(spark_lab *lab)
{
    if (lab->writable)
        return SPARK_OK;
    return lab_fail(lab, SPARK_FAILED,
                    "you may read the records in %s but not change them; try with sudo",
                    lab_setting(lab, "lab.state_dir"));
}

spark_status change_start_note(spark_lab *lab)
{
    TRY(change_check_writable(lab));
    TRY(clock_confirm(lab));
    TRY(journal_watch(lab));
    redo_free(&lab->change.redo);
    TRY(sql_script(lab, "BEGIN IMMEDIATE"));
    lab->change.open = lab->call_is_change = true;
    /* No two transactions share a time, so a time identifies one. */
    TRY(db_integer(lab, &lab->now, "SELECT max(clock + 1, ?) FROM lab", clock_now(lab)));
    return journal_note_first_facts(lab);
}

spark_status change_start(spark_lab *lab)
{
    struct change *change = &lab->change;

    if (change->failed_step.reason)
        return lab_fail(lab, BAD_USAGE, "nothing was recorded, since a step failed: %s",
                        change->failed_step.message);
    lab->call_is_change = true;
    if (change->open)
        return SPARK_OK;
    TRY(change_start_note(lab));
    change->redo.first_expiry = json_array_size(change->entries);
    TRY(close_expired(lab));
    change->redo.first_own = json_array_size(change->entries);
    change->redo.is_keeping = !lab->effects.checks_all_hosts;
    return SPARK_OK;
}

spark_status change_prepare(spark_lab *lab)
{
    TRY(lab_open(lab));
    if (change_is_open(lab))
        return SPARK_OK;
    /* Dates such as +14d count from here. */
    TRY(clock_confirm(lab));
    return clock_read(lab);
}

void change_note_failure(spark_lab *lab)
{
    struct change *change = &lab->change;

    /* After some faults of the disk SQLite rolls back by itself, even in a query. */
    if (change->open && !change->failed_step.reason &&
        (lab->call_is_change || sqlite3_get_autocommit(lab->db)))
        change->failed_step = lab->error;
}

void change_end_command(spark_lab *lab)
{
    lab->change.redo.is_keeping = false;
    lab->change.redo.own_end = json_array_size(lab->change.entries);
}

bool change_has_entry(const spark_lab *lab, const char *action, const char *subject)
{
    const struct change *change = &lab->change;

    for (size_t i = change->redo.first_own; i < change->redo.own_end; i++) {
        const json_t *entry = json_array_get(change->entries, i);
        if (streq(json_field(entry, "action"), action) &&
            (!subject || streq(json_field(entry, "subject"), subject)))
            return true;
    }
    return false;
}

bool journal_is_behind(const spark_lab *lab)
{
    return lab->change.journalled < json_array_size(lab->change.entries);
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
        return lab_fail(lab, SPARK_FAILED, "cannot read %s: %s", lab->config_path, strerror(errno));
    buffer_printf(&old, "%s.%d", path, getpid());
    TRY(buffer_check(&old, &lab->error));
    if ((unlink(old.data) != 0 && errno != ENOENT) || link(path, old.data) != 0)
        return lab_fail(lab, SPARK_FAILED, "cannot write %s: %s", path, strerror(errno));

    spark_status status = save_and_commit(lab);
    if (status == SPARK_OK)
        strings_free(&lab->change.saved_keys);
    else if (rename(old.data, path) != 0)
        return lab_fail(lab, status, "%s; and %s cannot be put back as %s: %s", lab->error.message,
                        old.data, path, strerror(errno));
    /* Renaming a file onto itself leaves both names. */
    if (unlink(old.data) != 0 && errno != ENOENT)
        lab_warn(lab, "cannot remove %s: %s", old.data, strerror(errno));
    return status;
}

spark_status change_finish(spark_lab *lab)
{
    int64_t first;
    int64_t has_new_auditors;

    redo_free(&lab->change.redo);
    TRY(journal_write(lab, &first));
    TRY(db_integer(lab, &has_new_auditors,
                   "SELECT 1 FROM journal WHERE time = now()"
                   " AND (action, subject) = ('config.set', 'audit.group')"));
    TRY(lab->change.saved_keys.count ? commit_with_settings(lab) : sql_script(lab, "COMMIT"));
    lab->change.open = false;
    if (first)
        TRY(journal_announce(lab, first));
    return has_new_auditors ? auditors_admit(lab) : SPARK_OK;
}

void change_undo(spark_lab *lab)
{
    /* A failed rollback leaves nothing committed either. */
    if (lab->db && !sqlite3_get_autocommit(lab->db))
        (void)sqlite3_exec(lab->db, "ROLLBACK", NULL, NULL, NULL);
    lab->change.open = false;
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
    json_decref(change->host_results);
    strings_free(&change->saved_keys);
    redo_free(&change->redo);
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
    const struct sql_value end = {.type = SQL_END};

    buffer_printf(
        &compare,
        "SELECT ?3, '%s: ' || coalesce(nullif(%s, ''), 'none') || ' -> ' || coalesce(nullif(?1, ''), 'none')"
        " FROM %s WHERE id = ?2 AND %s IS NOT ?1",
        column, column, record->table, column);
    buffer_printf(&update, "UPDATE %s SET %s = ?1 WHERE id = ?2 AND %s IS NOT ?1", record->table,
                  column, column);
    TRY(buffer_check(&compare, &lab->error));
    TRY(buffer_check(&update, &lab->error));
    TRY(sql_journal(lab, record->action,
                    (const struct sql_value[]){SQL_1(buffer_text(&compare)), value,
                                               SQL_1(record->id), SQL_1(record->subject), end}));
    return sql_run(lab, (const struct sql_value[]){SQL_1(buffer_text(&update)), value,
                                                   SQL_1(record->id), end});
}
