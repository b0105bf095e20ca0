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
    } acls;            /* the named entries of POSIX ACLs */
    bool is_in_kernel; /* so it reads nfs.conf, offers RDMA where it can, and can be traced */
    bool is_tcp_only;
    const char *packages; /* between spaces, or NULL */
    const char *program;  /* optional: a host that has it needs none of them */
    bool needs_ids; /* clients' file handles hold a share's id, so it keeps its own for good */
    /* Optional: the description that fits one server's own settings. */
    const struct backend *(*variant_for)(const struct server *server);
    /* Appends the text of the exports file. */
    spark_status (*render)(const struct settings *settings, const struct server *server,
                           const shares *list, struct buffer *out, struct error *error);
};

extern const struct backend knfsd_backend, ganesha_backend, custom_backend;

#define BACKEND_NAMES "knfsd|ganesha|custom"
#define LABEL_ROOT "/sparklab"

/* Until one is given or detected, the name is NULL, which gives the kernel's. */
const struct backend *backend_named(const char *name);
const struct backend *backend_of(const struct server *server);

/* Appends the address by which Ganesha's export list shows a share's rules. */
spark_status checksum_add(struct buffer *out, const struct share *share, struct error *error);
/* Refuses a site's template that is malformed, or would write the same for different access. */
spark_status export_template_check(const char *text, struct error *error);
