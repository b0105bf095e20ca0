#include "store/schema.h"

#include <ctype.h>
#include <inttypes.h>
#include <sqlite3.h>

#include "base/date.h"
#include "base/embedded.h"
#include "store/backup.h"
#include "store/change.h"
#include "store/journal.h"
#include "store/open.h"
#include "store/schema.sql.h"
#include "store/sql.h"

enum {
    FIRST_SCHEMA = 9
};

const char *schema_text(const char *name)
{
    const struct embedded_file *schema = embedded_files;

    while (!streq(schema->name, name))
        schema++;
    return schema->text;
}

/* The number of a file db/NNN-name.sql, or 0. */
static int64_t migration_number(const struct embedded_file *file)
{
    const char *name = after_prefix(file->name, "db/");

    return name && isdigit((unsigned char)*name) ? strtoll(name, NULL, 10) : 0;
}

static spark_status read_version(spark_lab *lab, int64_t *version, bool *current)
{
    int64_t newest = 0;

    for (const struct embedded_file *file = embedded_files; file->name; file++)
        if (migration_number(file) > newest)
            newest = migration_number(file);
    TRY(db_schema_version(lab, version));
    if (*version > newest)
        return lab_fail(lab, DATABASE_ERROR,
                        "the records in %s come from a newer sparklab (schema %" PRId64
                        "; this one knows up to %" PRId64 "): upgrade sparklab",
                        lab_setting(lab, "lab.state_dir"), *version, newest);
    if (*version && *version < FIRST_SCHEMA)
        return lab_fail(lab, DATABASE_ERROR,
                        "the records in %s come from before the first release (schema %" PRId64
                        "), and cannot be upgraded: move them away and run `sparklab init`",
                        lab_setting(lab, "lab.state_dir"), *version);
    *current = *version == newest;
    return SPARK_OK;
}

static spark_status run_migration(spark_lab *lab, const struct embedded_file *file)
{
    AUTO_BUFFER(stamp);

    buffer_printf(&stamp, "PRAGMA user_version = %" PRId64, migration_number(file));
    TRY(buffer_check(&stamp, &lab->error));
    TRY(sql_script(lab, file->text));
    return sql_script(lab, buffer_text(&stamp));
}

static spark_status back_up_schema(spark_lab *lab, int64_t version, struct buffer *path)
{
    AUTO_BUFFER(label);

    buffer_printf(&label, "schema-%" PRId64, version);
    TRY(buffer_check(&label, &lab->error));
    TRY(backup_own_path(lab, buffer_text(&label), path));
    buffer_add(path, ".zip");
    TRY(buffer_check(path, &lab->error));
    if (backup_write(lab, buffer_text(path), false, NULL) == SPARK_OK)
        return SPARK_OK;
    return lab_fail(lab, DATABASE_ERROR, "the records are not upgraded without a backup: %s",
                    lab->error.message);
}

static spark_status journal_upgrade(spark_lab *lab, int64_t version, const char *backup)
{
    int64_t first;

    TRY(journal_watch(lab));
    TRY(db_schema_upgrade_time(lab, date_now(), &lab->now));
    TRY(journal_note_first_facts(lab));
    TRY(db_schema_journal_upgrade(lab, version, backup));
    return journal_write(lab, &first);
}

/* The upgrade is no part of the change that the caller may have begun. */
static spark_status journal_upgrade_apart(spark_lab *lab, int64_t version, const char *backup)
{
    struct change callers = lab->change;
    char *reason = TAKE(lab->asked.reason);

    lab->change = (struct change){0};
    spark_status status = journal_upgrade(lab, version, backup);
    json_decref(lab->change.entries);
    lab->change = callers;
    lab->asked.reason = reason;
    return status;
}

/* One transaction for all steps. After a failure, closing the database rolls it back. */
spark_status schema_upgrade(spark_lab *lab)
{
    AUTO_BUFFER(backup);
    int64_t version = 0;
    bool current = false;

    TRY(read_version(lab, &version, &current));
    if (current)
        return SPARK_OK;
    if (!lab->writable)
        return lab_fail(
            lab, NO_PERMISSION,
            "the records in %s need an upgrade: run any sparklab command as their owner",
            lab_setting(lab, "lab.state_dir"));
    TRY(sql_script(lab, "PRAGMA journal_mode = WAL; BEGIN IMMEDIATE"));
    TRY(read_version(lab, &version, &current));
    if (version && !current)
        TRY(back_up_schema(lab, version, &backup));
    for (const struct embedded_file *file = embedded_files; file->name; file++)
        if (migration_number(file) > version)
            TRY(run_migration(lab, file));
    if (backup.length)
        TRY(journal_upgrade_apart(lab, version, buffer_text(&backup)));
    TRY(sql_script(lab, "COMMIT"));
    if (backup.length)
        lab_note(lab, "the records are upgraded; %s has them as they were", buffer_text(&backup));
    return SPARK_OK;
}

/* The length of the white space and comments at the start. */
static size_t layout_length(const char *sql)
{
    size_t length = strspn(sql, " \n");

    while (after_prefix(sql + length, "--")) {
        length += strcspn(sql + length, "\n");
        length += strspn(sql + length, " \n");
    }
    return length;
}

void schema_without_layout(const char *sql, struct buffer *out)
{
    char quote = 0;
    char last = '(';

    while (*sql) {
        size_t layout = quote ? 0 : layout_length(sql);
        if (layout) {
            sql += layout;
            if (!strchr("(,)", last) && !strchr("(,)", *sql))
                buffer_add_char(out, ' ');
            continue;
        }
        last = *sql++;
        buffer_add_char(out, last);
        if (last == quote)
            quote = 0;
        else if (!quote && strchr("'\"", last))
            quote = last;
    }
}

/* As JSON: every definition in the records with the watched columns, and those in the events. */
static const char definitions[] =
    "SELECT (SELECT json_group_array(json_array(name, sql)) FROM (SELECT name, sql FROM main.sqlite_schema"
    " UNION ALL SELECT 'the watch on ' || source || '.' || name, '' FROM main.watched_columns)),"
    " (SELECT json_group_array(json_array(name, sql)) FROM trail.sqlite_schema)";

static spark_status compare(spark_lab *lab, sqlite3_stmt *wanted, bool has_events, strings *names)
{
    if (sqlite3_step(wanted) != SQLITE_ROW)
        return fail_memory(&lab->error);
    TRY(db_schema_records_differences(lab, (const char *)sqlite3_column_text(wanted, 0), names));
    if (!has_events)
        return SPARK_OK;
    return db_schema_events_differences(lab, (const char *)sqlite3_column_text(wanted, 1), names);
}

spark_status schema_differences(spark_lab *lab, bool has_events, strings *names)
{
    AUTO_DATABASE fresh = NULL;
    sqlite3_stmt *wanted = NULL;
    int failed = sqlite3_open(":memory:", &fresh);

    for (const struct embedded_file *file = embedded_files; file->name && !failed; file++)
        if (migration_number(file))
            failed = sqlite3_exec(fresh, file->text, NULL, NULL, NULL);
    if (failed || sqlite3_exec(fresh, "ATTACH ':memory:' AS trail", NULL, NULL, NULL) ||
        sqlite3_exec(fresh, schema_text("db/events.sql"), NULL, NULL, NULL) ||
        sqlite3_prepare_v2(fresh, definitions, -1, &wanted, NULL))
        return lab_fail(lab, DATABASE_ERROR, "cannot build a schema to compare with: %s",
                        sqlite3_errmsg(fresh));

    spark_status status = compare(lab, wanted, has_events, names);
    (void)sqlite3_finalize(wanted); /* It only repeats the error of the last step. */
    return status;
}
