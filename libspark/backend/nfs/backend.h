/* The kinds of NFS server, behind one interface. */
#pragma once

#include "policy/shares.h"
#include "remote/script.h"

struct backend {
    const char *name;
    const char *script; /* the template with its shell functions */
    const char *nfs_version;
    bool mounts_by_label; /* nodes mount /sparklab/LABEL, not the folder's real path */
    /* Optional: sets the variables that its shell functions need. */
    void (*describe)(struct script *script, const struct model *model, const struct server *server);
    const char *exports_file; /* NULL when the site names it */
    bool lists_exports;       /* its MOUNT service lists them to anyone */
    bool checks_subtree;      /* so that a withdrawal reaches a program that is inside a folder */
    enum {
        ACLS_UNKNOWN,
        ACLS_HEEDED,
        ACLS_IGNORED
    } acls; /* the named entries of POSIX ACLs */
    /* Appends the text of the exports file. */
    spark_status (*render)(spark_lab *lab, const struct server *server, const shares *list,
                           struct buffer *out);
};

extern const struct backend knfsd_backend;
extern const struct backend ganesha_backend;
const struct backend *custom_backend_of(const struct server *server);

#define BACKEND_NAMES "knfsd|ganesha|custom"
#define LABEL_ROOT "/sparklab"

const struct backend *backend_of(const struct server *server);
/* Clients' file handles may hold an export's number, so a share keeps its own for good. */
MUST_USE spark_status share_number(spark_lab *lab, const struct server *server,
                                   const struct share *share, int64_t *id);
