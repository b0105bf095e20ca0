/* The events collected from hosts: a hash chain in a file of its own, which must be attached. */
#pragma once

#include "store/chain.h"

#define LOGIN_ACTIONS "login|login-refused|sudo|sudo-refused|out-of-memory|manage"
#define MOUNT_ACTIONS "attach|detach|mount|mount-refused"
#define FILE_ACTIONS "open|read|write|list|create|delete|move-from|move-to|change|deny"
#define EVENT_ACTIONS LOGIN_ACTIONS "|" MOUNT_ACTIONS "|" FILE_ACTIONS

enum {
    NO_UID = -1,
    HASHED_COLUMNS = 13, /* those of the table before its hash, in that order */
    BLOCK_BITS = 15,     /* as in db/events.sql */
};

/* NULL is what the source does not say. */
struct event {
    int64_t time;
    int64_t until; /* 0 unless it is a gap */
    const char *source, *host, *action;
    int64_t uid;
    const char *login, *node, *client, *export, *path, *detail;
};

struct event_writer;

/* Begins a transaction that writes to the events alone, and so holds up no change. */
spark_status events_begin(spark_lab *lab, struct event_writer **writer);
/* The event's texts must last until the writer is freed. */
spark_status events_append(struct event_writer *writer, const struct event *event);
/* Writes all that was appended. The transaction stays open. */
spark_status events_finish(struct event_writer *writer);
void event_writer_free(struct event_writer *writer);
/* Commits that transaction, if it is open. */
spark_status events_commit(spark_lab *lab);
/* The same in a thread, while `work`, which must not use the database, runs. */
spark_status events_commit_during(spark_lab *lab, spark_status (*work)(void *), void *data);

/* read_transaction_begin() for both files. The journal then has the entry of every pruning that
 * shows. */
spark_status events_snapshot(spark_lab *lab);
/* After every command: ends its snapshot, detaches the events, and passes its status on. */
spark_status reads_end(spark_lab *lab, spark_status status);
/* The digest of the runs of events that a pruning removes, for its journal entry. */
spark_status pruned_digest(struct rows *runs, char digest[DIGEST_TEXT_SIZE]);

/* What an auditor asks about. Names from the past count as well as today's. */
struct audit_filter {
    int64_t since, until; /* until is not included */
    int64_t limit;        /* 0 is none */
    const char *action;
    const char *user;  /* as typed */
    integers user_ids; /* who has that login; if nobody does, all who once had it */
    const char *host;
    bool host_is_server;
    struct buffer export; /* the one named, or else the one that holds the path */
    bool names_export, has_path;
    struct buffer path; /* as the server has it; "" for the root */
    bool is_deep;       /* the path lies below an export's top folder */
    int64_t home_of;    /* the user in whose home the path lies, or 0 */
};

/* Appends the ids of the latest `wanted` matches. If there are that many, the oldest is last. */
spark_status events_search(spark_lab *lab, const struct audit_filter *filter, size_t wanted,
                           integers *ids);
