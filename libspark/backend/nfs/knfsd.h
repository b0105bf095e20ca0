/* The parts of the backend for the kernel's NFS server. backend.h says what each is for. */
#pragma once

#include "backend/nfs/backend.h"

#define NFSD_FOLDER "/proc/fs/nfsd/"
#define NFSD_THREADS "/proc/fs/nfsd/threads"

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
