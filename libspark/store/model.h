/*
 * The records as they stood at one time, and who could reach what by them, as plain data. Export
 * rules, mount maps, login lists and `why` are all read from it. apply/model.h loads one.
 *
 * Sets of users hold positions in model.users. Nodes with the same pools share one node_users, so
 * nothing here grows with users x nodes x exports.
 */
#pragma once

#include "base/bitset.h"
#include "base/vector.h"

enum {
    GROUP_EVERYONE = 1,
    POOL_DEFAULT = 1,
};

enum mode {
    MODE_NONE,
    MODE_READ,
    MODE_WRITE,
};

struct local_account {
    const char *login;
    int64_t uid;
    bool admitted;
    bool is_users; /* that of the user with its login, whatever their uid */
    bool
        is_assumed; /* only since it is root there anyway; so sparklab neither opens nor shuts it */
};

/* What servers and nodes have in common. It is the first member of both. */
struct host {
    int64_t id;
    bool is_server;
    const char *name;
    const char *address; /* NULL for this machine */
    int port;
    const char *ssh_user;
    const char *host_key;
    const char *alias; /* the address as it was given, if an SSH config has made it another */
    const char *proxy, *proxy_user;
    bool needs_openssh;
    bool has_own_account; /* sparklab logs in to that, and ssh_user only let it in at first */
    const char *machine;
    bool enrolled;
    const char *wanted_digest;
    int64_t wanted_generation;
    int64_t applied_generation;
    bool has_error;
    bool unreachable; /* at the last try */
    VECTOR(struct local_account) accounts;
};

struct server {
    struct host host;
    const char *backend;
    const char *root;
    const char *homes;
    const char *mount_point;
    const char *homes_mount_point; /* of adopted homes, when they were adopted */
    strings targets;               /* the addresses that nodes can mount from */
    const char *transport;
    const char *security;
    bool security_is_chosen;
    bool has_own_realm; /* its tickets are of the lab's realm, and not of the campus's */
    const char *quota_backend;
    struct {
        const char *template, *exports_file, *check, *reload;
    } custom; /* for that backend */
    /* These two follow from the backend. */
    bool separates_roles; /* permissions on its folders can keep readers from writing */
    bool ignores_acls;
    const struct node *also_node; /* the node that is the same machine */
};

/* Here and below, an end of 0 is none. */
struct group_tie {
    int64_t group_id;
    int64_t ends_at; /* the membership's own end, or the term's if that is sooner */
};

struct user {
    int64_t id;
    int64_t uid;
    int64_t gid;
    int64_t project_id;
    const char *login;
    const char *name;
    const char *group_name; /* of the gid; NULL if it has none */
    const char *state;
    int64_t starts_at; /* a user in the state active is not in model.active before this */
    int64_t ends_at;
    VECTOR(struct group_tie) groups;
    const struct server *server;
    strings former_logins;
    strings ssh_keys;
    const char *password_hash;
};

struct group {
    int64_t id;
    const char *name;
    int64_t ends_at;
    struct bitset members; /* whatever their state; none outside the group's term */
    struct bitset staff;   /* those of them with that role */
};

struct pool {
    int64_t id;
    const char *name;
    integers groups; /* positions in model.groups */
};

struct grant {
    const struct group *group; /* one of these two is NULL */
    const struct user *user;
    bool staff_only; /* for the group's staff alone; see grant_covers() */
    enum mode mode;
    int64_t ends_at;
};

struct export
{
    int64_t id;
    const char *name;
    const char *kind;
    const struct server *server;
    const char *path;
    const char *security; /* NULL follows the server; see export_security() */
    bool adopted;
    bool audited;
    /* A course's folder: its readers hand work in, and plain modes keep them from the rest. */
    bool has_hand_in;
    const struct group *course; /* whose students have a place there; NULL once it has ended */
    int64_t project_id;
    int64_t reader_gid;
    int64_t writer_gid;
    VECTOR(struct grant) grants;
    integers nodes;         /* ids of nodes that may write to it as nobody, whoever is on them */
    struct bitset students; /* of its course, in or out of the term: no grant lets them write */
    struct bitset readers;  /* everyone with access, writers included */
    struct bitset writers;
};

/* The people of one or more nodes, and what they can reach between them. */
struct node_users {
    struct bitset users;
    size_t user_count;
    struct reach {
        enum mode mode;
        bool made_read_only; /* the server could not tell its writers from its readers */
    } * exports;             /* in the order of model.exports */
};

struct owner {
    const struct user *user;
    bool sudo;
    int64_t starts_at; /* until then the node is only kept for them */
    int64_t ends_at;
    int64_t group_id; /* the course that gave it, or 0 */
};

struct node {
    struct host host;
    const char *state;
    const char *storage_address;
    const char *transport;
    const char *storage_interface; /* NULL unless sparklab sets the address and MTU */
    int64_t storage_prefix;
    int64_t mtu;
    integers pools; /* positions in model.pools */
    VECTOR(struct owner) owners;
    int64_t handover;    /* the id of the hold that waits for its confirmation */
    bool owner_expired;  /* an assignment has run out, and no transaction has seen that yet */
    bool awaits_address; /* another node may still have its storage address */
    bool has_unknown_accounts;
    bool in_maintenance;  /* a reimage drains or tests it: it has its exports, but no logins */
    const char **targets; /* for each of model.servers, the address that it mounts from, or NULL */
    int64_t key_version, keys_since; /* in the lab's own realm */
    const struct server *also_server;
    const struct node_users *users;
};

struct model {
    int64_t time;
    const char *lab_id;
    int64_t generation;
    int64_t login_gid;
    int64_t realm_key_version; /* of the servers */
    bool realm_keeps_previous_key;
    VECTOR(struct server) servers;
    VECTOR(struct user) users;
    VECTOR(struct group) groups;
    VECTOR(struct pool) pools;
    VECTOR(struct export) exports;
    VECTOR(struct node) nodes;
    VECTOR(struct node_users *) node_users;
    struct bitset active;
    strings texts; /* owns the strings above */
};

/* The recorded part of a model. With a user's id, it holds only that user and nodes' owners. */
spark_status model_read(spark_lab *lab, int64_t time, int64_t user_id, struct model *model);
/* The same with these users alone, and without their keys and former logins. */
spark_status model_read_some(spark_lab *lab, int64_t time, const integers *user_ids,
                             struct model *model);
/* The same with the users whom hosts must know: all but most of those whose homes are gone. */
spark_status model_read_for_hosts(spark_lab *lab, int64_t time, struct model *model);
void model_free(struct model *model);

/* Of two ends, where 0 is none. */
static inline int64_t sooner_end(int64_t a, int64_t b)
{
    return !a || (b && b < a) ? b : a;
}

/* The element of one of the model's vectors that has this id, or NULL. */
#define model_find(vector, id)                                                                     \
    ((__typeof__((vector)->items))model_search((vector)->items, (vector)->count,                   \
                                               sizeof((vector)->items[0]), (id)))
void *model_search(void *items, size_t count, size_t item_size, int64_t id);
/* The position of an element in its vector. */
#define position_in(vector, item) ((size_t)((item) - (vector)->items))

struct host *model_find_host(const struct model *model, int64_t id);
#define host_is_pending(host) ((host)->applied_generation < (host)->wanted_generation)
