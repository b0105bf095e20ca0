/* What differs between the filesystems that hold homes and exports. */
#pragma once

#include "backend/fs/volumes.h"

struct folder_quota {
    const char *path;
    bool is_home;
    int64_t project;
    int64_t owner;      /* the uid of its files; for an export, their gid */
    int64_t kib, files; /* 0 is no limit */
    const char *within; /* for a hand-in, the course's folder, which comes earlier in the list */
};

struct quotas {
    struct folder_quota *items;
    size_t count;
};

struct quota_use {
    bool is_measured;
    int64_t bytes, files;
};

/* Why a mount enforces no quotas. */
struct quota_fault {
    const char *before, *after; /* the words around its place; NULL if it does enforce them */
    const char *fix;
};

struct filesystem {
    const char *name;    /* as a server's quota backend */
    const char *type;    /* as the kernel names it */
    const char *package; /* that its quotas need */
    const char *quotas;  /* what they are called */
    /* Its file in templates/snapshots/; NULL if it has none of its own. */
    const char *snapshot_method;

    /* These are NULL where no quotas are kept. The last two work in the present group's topic. */
    bool (*enforces_on)(const struct mount *mount);
    struct quota_fault (*fault_of)(const char *type, const char *mount_options);
    /* Folders that do not exist are left out. */
    void (*plan_quotas)(struct plan *plan, struct quotas quotas);
    /* Fills a zeroed array, in the same order. */
    void (*measure)(struct plan *plan, struct quotas quotas, struct quota_use *uses);

    /* Optional: the size in bytes of the one that holds a folder, where the kernel's is wrong. Or
     * 0. */
    int64_t (*fact_size)(struct plan *plan, const char *folder);
    const struct volume_kind *volumes; /* NULL where all are plain folders */
};

extern const struct filesystem xfs_filesystem, zfs_filesystem;

/* Both give the plain one, which keeps no quotas, if no other fits. NULL fits none. */
const struct filesystem *filesystem_named(const char *quota_backend);
const struct filesystem *filesystem_of_type(const char *type);

#define filesystem_of_server(server) filesystem_named((server)->quota_backend)
#define keeps_quotas(server) (filesystem_of_server(server)->plan_quotas != NULL)
