#include "store/open.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <linux/magic.h>
#include <poll.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <sys/vfs.h>

#include "base/date.h"
#include "base/embedded.h"
#include "base/size.h"
#include "store/backup.h"
#include "store/change.h"
#include "store/journal.h"

enum {
    BUSY_TIMEOUT_MS = 10 * 60 * 1000,
    LOCK_WAIT_MS = 10 * 1000,
    LOCK_RETRY_MS = 20,
    FIRST_CHAINED_SCHEMA = 4,
};

/* Constant while a statement runs, which is all that SQLite needs to use an index with it. */
static void sql_now(sqlite3_context *context, int count, sqlite3_value **values)
{
    const spark_lab *lab = sqlite3_user_data(context);

    (void)count;
    (void)values;
    sqlite3_result_int64(context, lab->now);
}

static void give_text(sqlite3_context *context, sqlite3_value *value, const char *text)
{
    if (sqlite3_value_type(value) != SQLITE_NULL)
        sqlite3_result_text(context, text, -1,
                            SQLITE_TRANSIENT); // NOLINT(performance-no-int-to-ptr)
}

static void sql_time_text(sqlite3_context *context, int count, sqlite3_value **values)
{
    char text[DATE_TEXT_SIZE];

    (void)count;
    give_text(context, values[0], date_format(sqlite3_value_int64(values[0]), text));
}

static void sql_size_text(sqlite3_context *context, int count, sqlite3_value **values)
{
    char text[SIZE_TEXT_SIZE];

    (void)count;
    give_text(context, values[0], size_format(sqlite3_value_int64(values[0]), text));
}

static spark_status configure(spark_lab *lab)
{
    /* With the WAL files left in place, someone who cannot write can still read. */
    int persist = 1;

    if (sqlite3_busy_timeout(lab->db, BUSY_TIMEOUT_MS) ||
        sqlite3_file_control(lab->db, "main", SQLITE_FCNTL_PERSIST_WAL, &persist) ||
        sqlite3_create_function(lab->db, "now", 0, SQLITE_UTF8 | SQLITE_DETERMINISTIC, lab, sql_now,
                                NULL, NULL) ||
        sqlite3_create_function(lab->db, "time_text", 1, SQLITE_UTF8, NULL, sql_time_text, NULL,
                                NULL) ||
        sqlite3_create_function(lab->db, "size_text", 1, SQLITE_UTF8, NULL, sql_size_text, NULL,
                                NULL))
        return sql_failure(lab);
    return sql_script(lab, "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL;"
                           "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 0");
}

int64_t migration_number(const struct embedded_file *file)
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
    TRY(db_integer(lab, version, "PRAGMA user_version"));
    if (*version > newest)
        return lab_fail(lab, SPARK_FAILED,
                        "the records in %s come from a newer sparklab (schema %" PRId64
                        "; this one knows up to %" PRId64 "): upgrade sparklab",
                        lab_setting(lab, "lab.state_dir"), *version, newest);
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
    return lab_fail(lab, SPARK_FAILED, "the records are not upgraded without a backup: %s",
                    lab->error.message);
}

/* Entries from before there was a chain become its start. */
static spark_status chain_old_entries(spark_lab *lab)
{
    struct chain_head head = {0};
    AUTO_INTEGERS(entries);

    TRY(db_integers(lab, &entries, "SELECT seq FROM journal ORDER BY seq"));
    EACH (seq, &entries) {
        head.number = *seq;
        TRY(journal_hash(lab, *seq, head.hash, head.hash));
        TRY(db_run(lab, "UPDATE journal SET hash = ? WHERE seq = ?", head.hash, *seq));
    }
    return db_run(lab, "UPDATE journal_head SET seq = ?, hash = ?", head.number, head.hash);
}

static spark_status journal_upgrade(spark_lab *lab, int64_t version, const char *backup)
{
    int64_t first;

    TRY(journal_watch(lab));
    TRY(db_integer(lab, &lab->now, "SELECT max(clock + 1, ?) FROM lab", date_now()));
    TRY(journal_note_first_facts(lab));
    if (version < FIRST_CHAINED_SCHEMA)
        TRY(chain_old_entries(lab));
    TRY(db_record(
        lab, "db.migrate",
        "SELECT 'records', format('schema %d -> %d; the backup is %s', ?, user_version, ?)"
        " FROM pragma_user_version",
        version, backup));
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
static spark_status migrate(spark_lab *lab)
{
    AUTO_BUFFER(backup);
    int64_t version = 0;
    bool current = false;

    TRY(read_version(lab, &version, &current));
    if (current)
        return SPARK_OK;
    if (!lab->writable)
        return lab_fail(
            lab, SPARK_FAILED,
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

/* SQLite would choose its own mode for a new file. */
static spark_status create_file(spark_lab *lab, const char *path, mode_t mode)
{
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

    if (file < 0 && errno != EEXIST)
        return lab_fail(lab, SPARK_FAILED, "cannot create %s: %s", path, strerror(errno));
    return SPARK_OK;
}

const char *schema_text(const char *name)
{
    const struct embedded_file *schema = embedded_files;

    while (!streq(schema->name, name))
        schema++;
    return schema->text;
}

static spark_status attach_secrets(spark_lab *lab)
{
    AUTO_BUFFER(path);

    TRY(lab_state_path(lab, STATE_PASSWORDS, &path));
    TRY(create_file(lab, buffer_text(&path), 0600));
    TRY(db_run(lab, "ATTACH ? AS secrets", buffer_text(&path)));
    return sql_script(lab, schema_text("db/secrets.sql"));
}

static spark_status prepare_events(spark_lab *lab, const char *path, bool create)
{
    int persist = 1;
    int64_t version;

    if (sqlite3_file_control(lab->db, "trail", SQLITE_FCNTL_PERSIST_WAL, &persist))
        return sql_failure(lab);
    TRY(sql_script(lab, "PRAGMA trail.journal_size_limit = 0; PRAGMA trail.synchronous = FULL"));
    TRY(db_integer(lab, &version, "PRAGMA trail.user_version"));
    if (version == 1)
        return SPARK_OK;
    if (version || !create)
        return lab_fail(lab, SPARK_FAILED, "%s %s", path,
                        version ? "comes from a newer sparklab: upgrade sparklab"
                                : "is empty; `sparklab init` starts it anew");
    TRY(sql_script(lab, "PRAGMA trail.page_size = 8192; PRAGMA trail.journal_mode = WAL; BEGIN"));
    TRY(sql_script(lab, schema_text("db/events.sql")));
    return sql_script(lab, "COMMIT");
}

spark_status events_attach(spark_lab *lab, bool create)
{
    AUTO_BUFFER(path);

    TRY(lab_refuse_open_change(lab));
    TRY(lab_state_path(lab, STATE_EVENTS, &path));
    if (create)
        TRY(create_file(lab, buffer_text(&path), 0640));
    if (access(buffer_text(&path), R_OK) != 0)
        return lab_fail(lab, SPARK_FAILED, "cannot open %s: %s; %s", buffer_text(&path),
                        strerror(errno),
                        errno == ENOENT ? "restore it, or start it anew with `sparklab init`"
                                        : "try with sudo");
    TRY(db_run(lab, "ATTACH ? AS trail", buffer_text(&path)));

    spark_status status = prepare_events(lab, buffer_text(&path), create);
    return status == SPARK_OK ? status : events_detach(lab, status);
}

spark_status events_detach(spark_lab *lab, spark_status status)
{
    change_undo(lab);
    if (sqlite3_exec(lab->db, "DETACH trail", NULL, NULL, NULL) != SQLITE_OK && status == SPARK_OK)
        return sql_failure(lab);
    return status;
}

spark_status store_check_local(spark_lab *lab)
{
    AUTO_BUFFER(path);
    struct statfs filesystem = {0};

    TRY(lab_state_path(lab, STATE_RECORDS, &path));
    char *nearest = path.data;
    while (statfs(nearest, &filesystem) != 0 && errno == ENOENT && strlen(nearest) > 1)
        nearest = dirname(nearest);
    if (filesystem.f_type != NFS_SUPER_MAGIC)
        return SPARK_OK;
    return lab_fail(lab, SPARK_REFUSED,
                    "%s is on NFS, where SQLite is not safe: put lab.state_dir on a local disk",
                    nearest);
}

static bool lock_alone(int descriptor)
{
    int64_t deadline = monotonic_ms() + LOCK_WAIT_MS;

    while (flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || monotonic_ms() > deadline)
            return false;
        (void)poll(NULL, 0, LOCK_RETRY_MS);
    }
    return true;
}

spark_status store_lock(spark_lab *lab, bool alone)
{
    AUTO_BUFFER(path);

    if (lab->state_lock >= 0 && !alone)
        return SPARK_OK;
    store_unlock(lab);
    /* An auditor cannot open this file, and so cannot hold anyone up. */
    TRY(lab_state_path(lab, STATE_SECRETS "/state.lock", &path));
    lab->state_lock = open(buffer_text(&path), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lab->state_lock < 0 && !alone && (errno == EACCES || errno == ENOENT || errno == EROFS))
        return SPARK_OK;
    if (lab->state_lock >= 0 &&
        (alone ? lock_alone(lab->state_lock) : flock(lab->state_lock, LOCK_SH) == 0))
        return SPARK_OK;

    int cause = errno;
    store_unlock(lab);
    if (cause == EWOULDBLOCK)
        return lab_fail(lab, SPARK_REFUSED,
                        "another sparklab is using the records in %s; wait for it to end",
                        lab_setting(lab, "lab.state_dir"));
    return lab_fail(lab, SPARK_FAILED, "cannot lock %s: %s", buffer_text(&path), strerror(cause));
}

void store_unlock(spark_lab *lab)
{
    close_descriptor(&lab->state_lock);
    lab->state_lock = -1;
}

void database_close(sqlite3 **database)
{
    (void)sqlite3_close(*database);
}

static spark_status check_whole(spark_lab *lab)
{
    AUTO_BUFFER(mark);

    TRY(lab_state_path(lab, STATE_HALF_RESTORED, &mark));
    if (access(mark.data, F_OK) != 0)
        return SPARK_OK;
    return lab_fail(lab, SPARK_FAILED,
                    "a restore into %s was cut off; run `sparklab db restore` again",
                    lab_setting(lab, "lab.state_dir"));
}

static spark_status open_records(spark_lab *lab, bool create)
{
    AUTO_BUFFER(path);

    TRY(store_check_local(lab));
    TRY(store_lock(lab, false));
    TRY(check_whole(lab));
    TRY(lab_state_path(lab, STATE_RECORDS, &path));
    if (create)
        TRY(create_file(lab, buffer_text(&path), 0640));
    if (access(buffer_text(&path), R_OK) != 0)
        return lab_fail(
            lab, SPARK_FAILED, "cannot open %s: %s; %s", buffer_text(&path), strerror(errno),
            errno == ENOENT ? "run `sparklab init`, or `sparklab db restore`" : "try with sudo");
    if (sqlite3_open_v2(buffer_text(&path), &lab->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK)
        return sql_failure(lab);
    lab->writable = sqlite3_db_readonly(lab->db, "main") == 0;
    TRY(configure(lab));
    TRY(migrate(lab));
    return lab->writable ? attach_secrets(lab) : SPARK_OK;
}

spark_status store_open(spark_lab *lab, bool create)
{
    spark_status status = open_records(lab, create);

    if (status != SPARK_OK)
        store_close(lab);
    return status;
}

void store_close(spark_lab *lab)
{
    /* All that was committed is on disk, so there is nothing left for these to report. */
    EACH (statement, &lab->statements)
        (void)sqlite3_finalize(*statement);
    free(lab->statements.items);
    memset(&lab->statements, 0, sizeof(lab->statements));
    (void)sqlite3_close(TAKE(lab->db));
}
