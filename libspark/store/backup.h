/* Writes backups: ZIP archives in which the state's files have their usual names. */
#pragma once

#include "store/lab.h"

#define BACKUP_MANIFEST "sparklab-backup.json"
#define BACKUP_CONFIG "sparklab.conf"
/* Followed by a setting's key, and for a folder by the path within it. */
#define BACKUP_SITE "site/"
/* How the folder is named in which a backup is made. */
#define BACKUP_UNFINISHED ".sparklab-unfinished."
/* Where sparklab keeps the backups that it takes by itself. */
#define STATE_BACKUPS STATE_SECRETS "/backups"

/* While this file is there, the state may be a mixture, and is not opened. */
#define STATE_HALF_RESTORED STATE_SECRETS "/half-restored"

enum {
    BACKUP_FORMAT = 1,
    TIME_NAME_SIZE = 24,
};

/* `name` is that in a backup, and `key` the setting that names the file or its folder. */
typedef spark_status site_file_fn(void *data, const char *key, const char *name, const char *path);
/* Goes through the site's files that belong in a backup, whether or not they exist. */
spark_status each_site_file(const struct settings *settings, site_file_fn *each, void *data,
                            struct error *error);

/*
 * Replaces `path` with a backup of what is committed. It waits for no writer, and holds none up.
 * Damaged records are a failure. `manifest` may be NULL.
 */
spark_status backup_write(spark_lab *lab, const char *path, bool with_events, json_t **manifest);
/* Moves all that is committed from the logs into the files of the databases. */
spark_status backup_empty_log(spark_lab *lab);
/* Appends a new path in STATE_BACKUPS that starts with the label, and makes that folder. */
spark_status backup_own_path(spark_lab *lab, const char *label, struct buffer *path);
/* The present, as in 20270319T031500.250Z. Returns `out`. */
const char *time_name(char out[TIME_NAME_SIZE]);
