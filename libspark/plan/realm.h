/*
 * The lab's own Kerberos realm. Each server runs a KDC with all of it. A node has a keytab for each
 * of its users, from which rpc.gssd gets tickets whenever the kernel asks for one. On a node with
 * the site's keys, it then goes on to the user's own tickets. With gssproxy it would never get
 * there.
 *
 * A principal is LOGIN+UID+INSTANCE, for root on the node too. The uid is the one on that node. The
 * instance names the node and when it last changed hands, so that nothing it held before counts.
 *
 * The name must have no slash, and the server must use rpc.svcgssd and not gssproxy. Else the
 * kernel agrees to SP4_MACH_CRED, and a node closes and unlocks its users' files as root. That
 * fails the subtree check, and the locks stay for good.
 */
#pragma once

#include "backend/nfs/backend.h"
#include "plan/accounts.h"

#define KDC_UNIT "sparklab-kdc"
#define ROOT_HOLDER "root+0"

/* Its texts last with the wanted state. */
struct wanted_realm {
    const char *name; /* NULL where the host has no part in it */
    const char *secret;
    bool is_needed; /* else it is kept up where it is, for mounts that were made with it */
    const char *id_domain;
    int64_t key_version, lifetime;

    /* Of a node. */
    const char *instance; /* NULL while it is to hold no keys */

    /* Of a server. */
    const char *host;           /* the name in its principal */
    const char *hosts;          /* those of all servers, each on a line */
    const char *versions;       /* lines "INSTANCE VERSION" for all nodes */
    const char *mapping;        /* a passwd(5), whose accounts are named after principals */
    const char *first_left_out; /* the first node for which that has no room, or NULL */
    bool keeps_previous_key;
    bool needs_reload; /* to read its keys and the mapping anew */
};

void realm_name(const struct model *model, struct buffer *name);
/* Append the name in a server's principal, and a node's instance. */
void realm_server_name(const struct model *model, const struct server *server, struct buffer *name);
void realm_instance(const struct node *node, struct buffer *instance);

struct wanted_realm want_server_realm(struct wanted *wanted, const struct model *model,
                                      const struct plan_input *input, const struct server *server,
                                      const struct host_people *people);
struct wanted_realm want_node_realm(struct wanted *wanted, const struct model *model,
                                    const struct plan_input *input, const struct node *node);
/* Lines "LOGIN+UID" for root and the users whose keys a node is to hold. */
const char *want_key_holders(struct wanted *wanted, const struct model *model,
                             const struct node *node, const struct bitset *users);

/* Whether it has anything besides the keys of the lab's own realm. */
bool keytab_has_sites_keys(struct file keytab);

/* What a server goes by at present. */
struct keys_in_force {
    bool has_mapping;
    struct pieces instances; /* of the nodes whose keys it takes */
    struct pieces versions;  /* each node's instance, and then the version of its keys */
    int64_t version;         /* of its own key, or 0 */
    bool keeps_previous;
};

struct keys_in_force fact_keys_in_force(struct plan *plan);
bool fact_server_keys_are_stale(struct plan *plan, const struct wanted_realm *realm);
bool fact_node_keys_are_stale(struct plan *plan, const struct wanted_realm *realm,
                              const char *key_holders);
/* False without a service manager, and while it is unknown. */
bool fact_service_is_dead(struct plan *plan, const char *unit);
/* Begins a group. The unit is started unless it runs. */
void plan_service_runs(struct plan *plan, const char *topic, const char *unit);

planner plan_kdc_packages;

/* Phase 2 of a server, in two parts. Each gives false if a withdrawn principal may still count. */
bool plan_mapping_withdrawal(struct plan *plan, const struct wanted_realm *realm);
bool plan_context_flush(struct plan *plan);
/* Whether these two have nothing to do. */
bool mapping_has_nothing_to_withdraw(struct plan *plan, const struct wanted_realm *realm);

/* It follows plan_accounts(). Where the host has no part in the realm, these take it off. */
void plan_realm_server(struct plan *plan, const struct wanted *wanted,
                       const struct wanted_realm *realm, const struct backend *backend);
void plan_realm_client(struct plan *plan, const struct wanted *wanted,
                       const struct wanted_realm *realm, const char *key_holders);
