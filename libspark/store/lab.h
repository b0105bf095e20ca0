/* The handle behind spark_lab: settings, database, the open change, and the caller's callbacks. */
#pragma once

#include <signal.h>

#include "base/json.h"
#include "base/settings.h"
#include "store/effects.h"

struct sqlite3;
struct sqlite3_stmt;

/* What spark_begin() was told. */
struct commit_options {
    bool dry_run, no_apply, strict;
    bool yes; /* data may be destroyed, and work ended, without asking */
    char *reason;
};

enum change_state {
    CHANGE_NONE,
    CHANGE_NOTE,   /* a transaction in which nothing expires, and from which nothing follows */
    CHANGE_OPEN,   /* any other write transaction */
    CHANGE_FAILED, /* it can only be rolled back */
};

/* The store's own account of the transactions since the last command ended. See store/change.h. */
struct change {
    enum change_state state;
    struct error failure; /* what made it CHANGE_FAILED */
    bool call_is_change;  /* and not a query, whose failure spoils nothing */
    strings saved_keys;   /* settings to write to the configuration file */

    json_t *entries;   /* for the journal: action, subject, detail */
    size_t journalled; /* how many of them are in it */
    /* The last transaction's entries begin with what expired, and end with what was derived. */
    size_t first_entry, first_own_entry, first_derived_entry;

    VECTOR(struct redo_step) redo; /* see store/redo.h */
    bool is_never_redone;
};

/* Who is asking. */
struct caller {
    char *name; /* NULL for the Unix user */
    spark_role role;
};

struct spark_lab {
    char *config_path;
    struct settings *settings;
    struct sqlite3 *db;
    VECTOR(struct sqlite3_stmt *) statements;
    bool writable;
    int state_lock; /* see store_lock(); -1 when it is not held */
    volatile sig_atomic_t interrupted;
    struct {
        int64_t checked_at;
        int64_t lead; /* by which the machine's clock is ahead of what the hosts confirm */
        struct error fault;
    } clock;     /* see apply/clock.h */
    int64_t now; /* stands still within a transaction; now() in SQL */
    struct caller caller;
    struct {
        const void *bytes; /* NULL when spark_set_input() has given this call none */
        size_t size;
    } input;
    struct commit_options asked;
    struct change change;
    struct effects effects; /* the sum of those that the calls since the last commit returned */
    struct error error;
    struct {
        void *data;
        void (*end)(void *data);
    } watch; /* the connections that `top --watch` keeps between calls */
    spark_notice_fn notice;
    void *notice_data;
    spark_progress_fn progress;
    void *progress_data;
    spark_question_fn question;
    void *question_data;
};

#define lab_fail(lab, reason, ...) fail(&(lab)->error, (reason), __VA_ARGS__)

static inline bool change_is_open(const spark_lab *lab)
{
    return lab->change.state != CHANGE_NONE;
}

/* Reads the settings and opens the records, unless that is done. */
spark_status lab_open(spark_lab *lab);
/* Appends a file that the caller has named. "-" is the caller's bytes, or else standard input. */
spark_status lab_read_input(spark_lab *lab, const char *path, size_t limit, struct buffer *bytes);
/* For work that needs transactions of its own. */
spark_status lab_refuse_open_change(spark_lab *lab);
spark_status lab_load_settings(spark_lab *lab);
const char *lab_setting(const spark_lab *lab, const char *key);
bool lab_has_directory(const spark_lab *lab);
/* Appends the path of a file in the state folder. */
spark_status lab_state_path(spark_lab *lab, const char *name, struct buffer *path);

void lab_tell(spark_lab *lab, spark_notice level, const char *format, ...) PRINTF(3);
#define lab_note(lab, ...) lab_tell((lab), SPARK_NOTE, __VA_ARGS__)
#define lab_warn(lab, ...) lab_tell((lab), SPARK_WARNING, __VA_ARGS__)
void lab_progress(spark_lab *lab, const char *task, size_t done, size_t total);
/* Both are false when nobody can be asked. */
bool lab_confirm(spark_lab *lab, const char *format, ...) PRINTF(2);
bool lab_ask_secret(spark_lab *lab, struct buffer *secret, const char *format, ...) PRINTF(3);

#define DEFAULT_CONFIG "/etc/sparklab/sparklab.conf"
#define STATE_RECORDS "records.db"
#define STATE_SECRETS "secrets"
#define STATE_PASSWORDS STATE_SECRETS "/passwords.db"
#define STATE_SSH_KEY STATE_SECRETS "/id_ed25519"
