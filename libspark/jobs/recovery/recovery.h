/* The parts of `db restore`. */
#pragma once

#include "policy/restore.h"
#include "store/backup.h"

struct unpacker {
    spark_lab *lab; /* takes the errors */
    const char *path;
    struct zip *zip;
    json_t *manifest;
};

void unpacker_close(struct unpacker *backup);

spark_status unpacker_open(struct unpacker *backup, const char *path);
bool unpacker_has(const struct unpacker *backup, const char *name);
/* Appends a small member. */
spark_status unpacker_read(struct unpacker *backup, const char *name, struct buffer *out);
/* Writes a member of any size to a new file of its name in the folder. */
spark_status unpacker_extract(struct unpacker *backup, const char *name, const char *folder);
/* Reads every member of the site's, and so finds damage before anything is replaced. */
spark_status unpacker_check_site_files(struct unpacker *backup);
/* Puts back the files that these settings name, where they are missing. Others are kept. */
spark_status unpacker_place_site_files(struct unpacker *backup, const struct settings *settings);
/* file_replace() that makes the folders on the way. */
spark_status file_put_back(const char *path, const struct buffer *content, mode_t mode,
                           struct error *error);

struct stage {
    spark_lab *lab; /* whose place it will take, and which gets the errors */
    spark_lab *staged;
    struct unpacker backup;
    struct buffer folder;
    bool is_dry_run; /* nothing of the lab's is created or changed */
};

void stage_free(struct stage *stage);

/*
 * Unpacks, checks and upgrades the backup. Afterwards the lab has settings, which without a file of
 * its own are the backup's, and no other command is using it.
 */
spark_status stage_open(struct stage *stage, const char *path, const char *state_dir);
/* Passes on the status of a call with the staged lab, and its message. */
spark_status stage_pass(const struct stage *stage, spark_status status);
/* Keeps the lab's present state, if any, as a backup or else as its files. Appends where. */
spark_status stage_keep_present(struct stage *stage, struct buffer *path);
/* Puts the staged files in the lab's place. After a crash, restoring again finishes that. */
spark_status stage_install(struct stage *stage);

/* What the servers show of the lab's own realm. A backup must not bring void keys back. */
struct node_keys {
    int64_t node_id, version;
};

struct keys_seen {
    VECTOR(struct node_keys) newer; /* than in the records */
    integers void_nodes; /* ids of those whose recorded keys are not known to be current */
    int64_t version;     /* the highest of the servers' own keys */
    bool keeps_previous;
};

struct hosts_seen {
    bool servers_may_be_lost; /* so their backups speak for those that are silent */
    struct stamp highest;     /* that any host has seen */
    strings ahead;            /* hosts that have seen newer records */
    strings silent;           /* hosts that did not say what they have seen */
    bool ids_unknown;         /* a server is among those */
    struct differences differences;
    struct keys_seen keys;
};

/* Changes neither records nor hosts. Fails only for an error on this machine. */
spark_status compare_with_hosts(spark_lab *lab, struct hosts_seen *seen);

/*
 * `db restore`, with its options. For a state out of the servers' backups, `backed_up` is the
 * highest stamp among those; else it is NULL.
 */
spark_status restore_state(spark_lab *lab, const char *path, const spark_option *options,
                           const struct stamp *backed_up, json_t **answer);
