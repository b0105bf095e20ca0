/* The kinds of NFS server, behind one interface. */
#pragma once

#include "backend/fs/volumes.h"
#include "policy/shares.h"
#include "steps/files.h"

/* A server's NFS service, as part of its wanted state. */
struct nfs_server {
    const struct backend *backend;
    const char *exports_file;
    const char *no_exports; /* the text of that file without any rule */

    const char *realm_host; /* its name in the lab's own realm, or NULL */

    /* Each backend sets those that it needs. */
    const char *template;
    const char *own_addresses; /* separated by ", " */
    const char *check_command, *reload_command;
    const char *mount_point, *homes;
    struct volumes volumes;    /* which only the server knows: see noted_volumes() */
    const char *managed_paths; /* each between line breaks */
    const char *tuning;
    int64_t node_count;
    bool checks_subtree, uses_rdma;
};

/* Rules that the running server is compared with. */
struct rules_file {
    const struct nfs_server *nfs;
    const char *text;
    bool may_lack; /* a rule that is missing does no harm, as in a withdrawal */
};

struct backend {
    const char *name;
    const char *nfs_version;
    bool mounts_by_label;     /* nodes mount /sparklab/LABEL, not the folder's real path */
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
    bool serves_volumes; /* and keeps clients out of their snapshots */
    bool forgets_groups; /* within seconds, so that a flush is a wait, and others may go first */
    bool reads_realm_at_reload; /* which flush_groups() then is */
    const char *realm_note;     /* what it cannot do with the lab's own realm, or NULL */
    const char *packages;       /* between spaces, or NULL */
    const char *program;        /* optional: a host that has it needs none of them */
    bool needs_ids; /* clients' file handles hold a share's id, so it keeps its own for good */
    /* A reload that fails may count all the same, so the old file would only give access back. */
    bool keeps_withdrawal;
    /* Optional: the description that fits one server's own settings. */
    const struct backend *(*variant_for)(const struct server *server);
    void (*want)(struct wanted *wanted, struct nfs_server *nfs, const struct model *model,
                 const struct server *server);
    /* Appends the text of the exports file. */
    spark_status (*render)(const struct nfs_server *nfs, const shares *list, struct buffer *out,
                           struct error *error);
    /* Optional: the reverse, without labels and ids. The list points into the plan's memory. */
    void (*read_rules)(struct plan *plan, const char *text, shares *list);

    /* These two begin their own groups. The first gives false if no rule may be touched. */
    bool (*hook)(struct plan *plan, const struct nfs_server *nfs);
    void (*unhook)(struct plan *plan, const struct nfs_server *nfs);
    /* Optional, together. The second ends once the server runs. */
    bool (*is_running)(struct plan *plan);
    void (*start)(struct plan *plan);
    /* Optional: tries a new file. */
    void (*vet)(struct plan *plan, const struct nfs_server *nfs, const char *staged);
    /* Its steps fail unless the running server then has these rules. */
    void (*reload)(struct plan *plan, const struct rules_file *rules);
    /* NULL if the rules are live, as far as can be told. Else how the running server differs. */
    const char *(*difference)(struct plan *plan, const struct rules_file *rules);
    /* Optional, for one outside the kernel, in its own groups: has it take the tickets of the lab's
     * realm. NULL ends that. */
    void (*take_tickets)(struct plan *plan, const char *realm);
    /* Makes the server forget who was in which group. */
    void (*flush_groups)(struct plan *plan, const struct nfs_server *nfs, bool has_leavers);
};

extern const struct backend knfsd_backend, ganesha_backend, custom_backend;

#define BACKEND_NAMES "knfsd|ganesha|custom"
#define LABEL_ROOT "/sparklab"

/* Until one is given or detected, the name is NULL, which gives the kernel's. */
const struct backend *backend_named(const char *name);
const struct backend *backend_of(const struct server *server);

/* With the campus's realm a node closes files as itself, which that check would refuse. */
bool server_checks_subtree(const struct model *model, const struct server *server);

struct nfs_server want_nfs_server(struct wanted *wanted, const struct model *model,
                                  const struct server *server);
/* Appends the text of the exports file, for a caller that has no wanted state. */
spark_status render_exports(const struct settings *settings, const struct model *model,
                            const struct server *server, struct volumes volumes, const shares *list,
                            struct buffer *out, struct error *error);

enum loading {
    LOAD_FINAL,
    LOAD_WITHDRAWAL,
    LOAD_REMOVAL,
};

/* Gives the exports file this text, or removes it, and reloads if that or a mark calls for it. */
bool plan_load_rules(struct plan *plan, const struct nfs_server *nfs, const char *text,
                     enum loading loading);

/* Appends the address by which Ganesha's export list shows a share's rules. */
spark_status checksum_add(struct buffer *out, const struct share *share, struct error *error);
/* Refuses a site's template that is malformed, or would write the same for different access. */
spark_status export_template_check(const char *text, struct error *error);
