/*
 * A server's backup: its program, list, secrets and timers. templates/backup/ does the work.
 *
 * While the lab has a backup, each server has a mark among its files. One that lacks it has lost
 * them. It then exports nothing and backs nothing up, until a restore has written the mark again.
 */
#pragma once

#include "plan/folders.h"
#include "plan/host.h"

#define BACKUP_FOLDER HOST_STATE "/restic"
#define BACKUP_PROGRAM BACKUP_FOLDER "/main.pl"
/* Has the controller's state, encrypted, under the number of its generation. */
#define BACKUP_STATE_FOLDER BACKUP_FOLDER "/state"
/* After a server's root. */
#define FILES_MARK "/.sparklab-files"

/* Its texts last with the wanted state, and are NULL in a lab without a backup. */
struct wanted_backup {
    const char *server, *mark, *restoring, *list;
};

enum server_files {
    FILES_PRESENT, /* or it cannot be told */
    FILES_LOST,
    FILES_RESTORING,
};

struct wanted_backup want_backup(struct wanted *wanted, const struct model *model,
                                 const struct plan_input *input, const struct server *server);
/* It marks a server that is new. */
enum server_files plan_files_mark(struct plan *plan, const struct wanted_backup *backup,
                                  const struct wanted_folders *folders, const struct order *order);
/* What apply is to make for a restore: locked homes too, and no limits, which files may exceed. */
struct wanted_folders folders_to_restore(struct plan *plan, const struct wanted_backup *backup,
                                         const struct wanted_folders *folders);
/* In the present group. False if it stays missing. */
bool plan_restic(struct plan *plan);
/* Without a backup, it takes all away. */
void plan_backup(struct plan *plan, const struct wanted *wanted,
                 const struct wanted_backup *backup);
