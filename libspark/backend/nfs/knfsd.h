/* The parts of the backend for the kernel's NFS server. backend.h says what each is for. */
#pragma once

#include "backend/nfs/backend.h"

#define NFSD_FOLDER "/proc/fs/nfsd/"
#define NFSD_THREADS "/proc/fs/nfsd/threads"
/* "sparklab", and then comes the project. */
#define VOLUME_ID_START "73706172-6b6c-6162-0000-"
/* Marks a rule that only repeats one for the folder of the homes. */
#define REPEATED_RULE ",nohide,mountpoint,fsid=" VOLUME_ID_START

enum {
    EXPORTFS_SECONDS = 120
};

/* knfsd_tuning.c */
bool knfsd_hook(struct plan *plan, const struct nfs_server *nfs);
void knfsd_unhook(struct plan *plan, const struct nfs_server *nfs);
bool knfsd_is_running(struct plan *plan);
/* An activation for the files that mountd reads. */
void plan_restart_mountd(struct plan *plan, const void *unused);

/* knfsd_table.c */
void knfsd_read_rules(struct plan *plan, const char *text, shares *list);
void knfsd_reload(struct plan *plan, const struct rules_file *rules);
const char *knfsd_difference(struct plan *plan, const struct rules_file *rules);

/* knfsd_volumes.c */
void knfsd_add_volume_options(struct buffer *out, const struct volume *volume);
/* Appends the name of the largest subnet that these clients fill, and gives how many it has. */
size_t knfsd_next_subnet(const struct client *first, size_t most, struct buffer *name);
