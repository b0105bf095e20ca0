/* Appends to the chain of collected events. The events' file must be attached. */
#pragma once

#include "base/thread.h"
#include "store/chain.h"

/* What an event's hash covers, in this order. */
#define EVENT_COLUMNS                                                                              \
    "id, time, until, source, host, action, uid, login, node, client, export, path, detail"
#define EVENTS_HEAD "SELECT id, hash FROM events_head"
/* An event's hash as the chain spells it. */
#define EVENT_HASH "lower(hex(hash))"

enum {
    EVENT_COLUMN_COUNT = 13,
    NO_UID = -1,
    BLOCK_BITS = 15, /* as in db/events.sql */
};

/* The actions that each kind of witness can report, between spaces. */
#define LOGIN_ACTIONS " login login-refused sudo sudo-refused manage "
#define MOUNT_ACTIONS " attach detach mount mount-refused "
#define FILE_ACTIONS " open read write list create delete move-from move-to change deny "

bool action_is_among(const char *action, const char *actions);

/* NULL is what the witness could not know. */
struct event {
    int64_t time;
    int64_t until; /* 0 unless it is a gap */
    const char *source;
    const char *host;
    const char *action;
    int64_t uid;
    const char *login;
    const char *node;
    const char *client;
    const char *export;
    const char *path;
    const char *detail;
};

typedef VECTOR(struct batch_row) event_batch;

struct inserts {
    struct sqlite3_stmt *one, *many;
};

/* Hashes one batch while the one before it is stored. While it runs, all of this is its own. */
struct hasher {
    event_batch batch;
    char hash[DIGEST_TEXT_SIZE];
    spark_status status;
    struct error error;
};

struct trail {
    spark_lab *lab;
    int64_t last_id;
    event_batch gathered;
    struct hasher hasher;
    pthread_t thread;
    bool is_hashing;
    struct inserts inserts;
    int64_t earliest, latest; /* of the new events in the last one's block; 0 without any */
};

void trail_free(struct trail *trail);

/* Begins a transaction that writes to the events alone, and so holds up no change. */
MUST_USE spark_status trail_begin(spark_lab *lab, struct trail *trail);
/* The event's texts, except its detail, must last until the trail is freed. */
MUST_USE spark_status trail_append(struct trail *trail, const struct event *event);
/* Writes all that was appended. The transaction stays open. */
MUST_USE spark_status trail_finish(struct trail *trail);

/* snapshot_begin() for both files. The journal then has the entry of every pruning that shows. */
MUST_USE spark_status trail_snapshot(spark_lab *lab);

/* From the journal's entry j: a pruning's cutoff in seconds, and the days that a setting gave. */
#define PRUNED_UNTIL "unixepoch(substr(j.detail, instr(j.detail, 'before ') + 7, 20))"
#define RETENTION_SET "(0 + substr(j.detail, instr(j.detail, '-> ') + 3))"
/* The retention that the journal has up to its entry ?1. */
#define RETENTION_AT                                                                               \
    "SELECT " RETENTION_SET                                                                        \
    " FROM journal j WHERE seq <= ?1 AND subject = 'audit.retention_days' AND action IN ('config.set', 'audit.retention') ORDER BY seq DESC LIMIT 1"

/* The digest of the runs that `query` gives as first, last, hash_before and hash_after. */
MUST_USE spark_status pruned_digest(spark_lab *lab, const char *query, int64_t seq,
                                    char digest[DIGEST_TEXT_SIZE]);
/* Removes the events that are past retention and under no hold. */
MUST_USE spark_status trail_prune(spark_lab *lab, int64_t *count);
