/*
 * What hosts say of themselves, for doctor, metrics and bench. Nothing here is judged. It lasts as
 * long as the plan's last pass, is not safe for a terminal, and has -1 for a number that is
 * unknown.
 */
#pragma once

#include "backend/fs/filesystem.h"
#include "base/settings.h"
#include "plan/input.h"
#include "plan/logins.h"
#include "steps/probe.h"

/* What a clone has in common with its original. */
enum name_kind {
    HOSTNAME,
    MACHINE_ID,
    HOST_KEYS,
    NAME_KINDS,
};

/* Settings of a RoCE network that must be alike on every card. */
enum qos {
    QOS_PFC,
    QOS_ECN,
    QOS_DSCP,
    QOS_COUNT,
};

struct link_member {
    const char *name, *bond;
};

/* The interface that holds a storage address, and the hardware under it. */
struct link {
    const char *address;
    const char *interface; /* if it is "", none has the address, and the rest is unknown */
    const char *port;      /* another than the interface under a VLAN or a bond */
    const char *state;
    int64_t speed, port_speed, mtu, numa_node;
    struct pcie {
        double width, speed;
    } pcie, best_pcie;
    const char *rdma_device, *rdma_port, *rdma_state; /* "" if it has none */
    const char *qos[QOS_COUNT];                       /* in words, or NULL */
    PLAN_LIST(struct link_member) members_down;
};

/* A node's way to a server. The numbers are exit statuses. */
struct route {
    const char *target;
    const char *folder; /* one that the node can mount from there, or NULL */
    int64_t nfs, large_ping, small_ping;
    struct probe automount; /* its text is the cause; the status is 0 too if it was not tried */

    /* With the lab's own realm. */
    const struct server *server;
    int64_t kdc;
    const char *principal; /* whose ticket a mount was tried with, or NULL */
    struct probe mount;
};

struct nfs_mount {
    const char *point, *address, *transport;
    int64_t device;
    struct pieces statistics; /* its lines in mountstats */
    bool hangs;
    const char *error; /* NULL if it answers or hangs */
};

struct filesystem_facts {
    const char *folder; /* the nearest to the one asked for that exists */
    const char *error;  /* "" unless `blocks` is unknown */
    double block, blocks, free_blocks, files, free_files;
    const char *point, *type, *options;
    const char *away; /* a volume that is not mounted, or NULL */
};

/* An export rule that sparklab did not make. */
struct foreign_export {
    const char *path, *client;
    bool is_confined;  /* by subtree_check */
    bool is_neighbour; /* its clients can guess the file handles of the homes */
};

struct server_exports {
    const char *own_text; /* of sparklab's file; NULL if this kind of server cannot be read */
    struct volumes volumes;
    bool is_partial;
    PLAN_LIST(struct foreign_export) foreign;
};

struct known_user {
    const char *login, *uid;
};

struct gpu {
    const char *device;
    int64_t numa_node;
};

struct admin {
    const char *login, *way;
};

enum counter_kind {
    COUNT_OPERATIONS,
    COUNT_MILLISECONDS,
    COUNT_TIMEOUTS,
    COUNT_CALLS,
    COUNT_RETRANSMISSIONS,
    COUNT_LINK_EVENTS,
    COUNT_RDMA_EVENTS,
};

struct counter {
    enum counter_kind kind;
    const char *labels[2];
    double value;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): ordered by subject */
struct host_facts {
    const struct host *host;
    const struct server *server; /* one of these two is NULL */
    const struct node *node;
    const char *failure; /* why there is no answer, and so nothing below; or NULL */

    int64_t skew_ms; /* how far its clock is at least ahead of this machine's, or behind */
    bool may_lag;    /* it may be behind by more than doctor.max_skew, or only have answered late */

    struct pieces names[NAME_KINDS];
    bool lookup_hangs;
    PLAN_LIST(struct known_user) users;
    bool has_keytab;
    struct probe keytab_login;

    /* Of the lab's own realm. */
    bool is_in_realm, has_stale_keys;
    const char *dead_service;

    PLAN_LIST(struct link) links;
    PLAN_LIST(struct gpu) gpus;
    PLAN_LIST(struct counter) counters;

    /* Of a node. */
    PLAN_LIST(struct admin) admins;
    struct pieces admins_unread; /* why some may be missing */
    struct probe sshd;           /* the run of `sshd -T` */
    struct login_obstacles logins;
    const char *rival_mount;
    bool has_nvidia_fs, has_gdscheck, gdscheck_hangs;
    struct pieces gdscheck;
    const char *cufile;
    PLAN_LIST(struct route) routes;
    bool lacks_automounter, mounts_are_unknown;
    PLAN_LIST(struct nfs_mount) mounts;

    /* Of a server. */
    struct filesystem_facts filesystem;
    int64_t threads, max_connections;
    enum {
        LISTENER_UNKNOWN,
        LISTENER_ABSENT,
        LISTENER_PRESENT
    } rdma_listener;
    struct server_exports exports;
};

/* NULL if there is none. */
const struct link *link_at(const struct host_facts *facts, const char *address);
const struct route *route_to(const struct host_facts *facts, const char *target);

/*
 * Each of these fills its part of the facts, which start zeroed in every pass. A tool may take the
 * seconds to answer.
 */

/* host.c */
void observe_names(struct plan *plan, struct host_facts *facts);
void observe_users(struct plan *plan, int64_t seconds, struct pieces logins,
                   struct host_facts *facts);
void observe_keytab(struct plan *plan, int64_t seconds, const char *realm,
                    struct host_facts *facts);
void observe_admins(struct plan *plan, int64_t seconds, struct host_facts *facts);
void observe_logins(struct plan *plan, int64_t seconds, struct host_facts *facts);
void observe_gpus(struct plan *plan, struct host_facts *facts);
void observe_gds(struct plan *plan, int64_t seconds, struct host_facts *facts);

/* links.c: the other two come after the first. */
void observe_links(struct plan *plan, struct host_facts *facts);
void observe_qos(struct plan *plan, int64_t seconds, struct host_facts *facts);
void observe_link_counters(struct plan *plan, int64_t seconds, struct host_facts *facts);

/* mounts.c: the caller has put each route's target and folder. */
void observe_routes(struct plan *plan, int64_t seconds, struct host_facts *facts);
/* After the links. */
void observe_pings(struct plan *plan, struct host_facts *facts);
/* After the routes. It may mount something, so fact_mounts() must not have been asked before. */
void observe_mounts(struct plan *plan, int64_t seconds, const char *prefix,
                    struct host_facts *facts);
void observe_nfs_counters(struct plan *plan, struct host_facts *facts);
/* By the text of /proc/self/mountstats; "" if it does not say. */
const char *transport_of_mount(struct plan *plan, const char *mountstats, const char *point);

/* realm.c: after the routes. Of the input it needs only the secret. */
void observe_realm(struct plan *plan, int64_t seconds, const struct settings *settings,
                   const struct model *model, const struct plan_input *input,
                   struct host_facts *facts);

/* server.c */
/* Of the filesystem that the folder is on, or would be. It leaves out `point` and `options`. */
struct filesystem_facts fact_filesystem(struct plan *plan, int64_t seconds, const char *folder);
void observe_filesystem(struct plan *plan, int64_t seconds, struct host_facts *facts);
void observe_nfs_service(struct plan *plan, int64_t seconds, struct host_facts *facts);

/* exports.c */
void observe_exports(struct plan *plan, int64_t seconds, struct host_facts *facts);
/* Adds the rules of the kernel's table that are not sparklab's, or are looser than its own. */
void find_foreign_rules(struct plan *plan, const char *table, struct server_exports *exports);
