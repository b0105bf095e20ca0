/* The facts that most planners need. Each lasts until the host is observed anew. */
#pragma once

#include <sys/stat.h>

#include "steps/plan.h"

struct file {
    bool is_known; /* false while it has not come, and if it could not be looked at */
    bool exists;
    bool is_link; /* the path itself; the rest is about what it leads to, if that is followed */
    mode_t mode;  /* with the type, for S_ISDIR() */
    int64_t uid, gid, size, modified_at, device, inode;
    /* None of these is NULL. */
    const char *name; /* without its folder */
    const char *real; /* the path without links: for LOOK_STATUS, and for a link that is followed */
    const char *text; /* for LOOK_TEXT, of a regular file */
    size_t length;
};

struct files {
    struct file *items;
    size_t count;
};

enum look {
    LOOK_ENTRY, /* follows no link */
    LOOK_STATUS,
    LOOK_TEXT, /* up to 16 MiB */
};

struct file fact_path(struct plan *plan, enum look depth, const char *path);
#define fact_file(plan, path) fact_path((plan), LOOK_TEXT, (path))
#define fact_exists(plan, path) (fact_path((plan), LOOK_ENTRY, (path)).exists)
/* What is in a folder, sorted by name. Nothing for one that is missing. */
struct files fact_folder(struct plan *plan, enum look depth, const char *path);
/* The one of that name, or one that is absent. */
struct file file_among(struct files files, const char *name);
bool file_has(struct file file, const void *bytes, size_t length);
/* Whether it is on root's PATH. */
bool fact_has_program(struct plan *plan, const char *name);
bool fact_has_systemd(struct plan *plan);
/* Whether an RDMA device is on that interface, in hardware or in software. */
bool fact_has_rdma_on(struct plan *plan, const char *interface);

struct output {
    bool is_known;
    int64_t status;        /* 127 if there is no such program */
    const char *out, *err; /* never NULL */
    size_t length;         /* of `out` */
};

/* Runs a program that changes nothing. The input may be NULL. */
struct output fact_run(struct plan *plan, int64_t seconds, const char *input,
                       const char *const *command);
/* The same from the answer of plan_run(). After a failure, `err` is its cause. */
struct output step_output(const struct step *step);

struct mount {
    const char *point, *root, *source, *type;
    const char *options; /* of the mount and of its filesystem, each between commas */
    int64_t device;
};

struct mounts {
    struct mount *items;
    size_t count;
};

/* In the kernel's order. No mount is touched. */
struct mounts fact_mounts(struct plan *plan);
/* Undoes the octal escapes of the kernel's tables and of exports(5). */
const char *without_octal_escapes(struct plan *plan, const char *text);
