/*
 * The wanted state of the enrolled nodes, each in three parts. One is the same for all. The profile
 * grows with the users, and is made once for all nodes with the same key. The rest is a node's own.
 */
#pragma once

#include "plan/identity.h"
#include "plan/network.h"
#include "plan/realm.h"

#define NODE_FILES "/etc/sparklab-node"

struct node_profile;

/* The texts of these last with their wanted states. */
struct wanted_nodes {
    const struct model *model;
    const struct plan_input *input;
    struct wanted shared;
    const char *prefix, *scratch;
    const char *purged; /* "UID LOGIN" between newlines, for each login of a purged user */
    struct wanted_identity identity;

    struct node_profile *profiles;
    size_t profile_count;
    size_t *profile_of; /* in the order of model.nodes */
};

struct wanted_node {
    struct wanted state;
    const struct wanted_nodes *all;
    const struct node_profile *profile;
    const char *ssh_user;
    const char *logins; /* see want_logins() */
    const char *pam_lines;
    const char *shut_out; /* uids of local accounts whose users have no access */
    const char *owners;   /* uids */
    bool gets_root, keeps_scratch;
    const char *prefix_acl; /* NULL unless it has one owner */
    const char *client_id;
    struct wanted_identity identity;
    struct wanted_realm realm;
    struct wanted_network network;
};

void wanted_nodes_free(struct wanted_nodes *all);
/* `empty` gives the settings and the error. The model and the input must outlast the result. */
spark_status wanted_nodes_make(struct wanted_nodes *all, const struct model *model,
                               const struct plan_input *input, struct wanted empty);
void wanted_node_free(struct wanted_node *wanted);
/* Sets its digest, too. `all` must outlast it. */
spark_status wanted_node_make(struct wanted_node *wanted, const struct wanted_nodes *all,
                              const struct node *node);
/* All that follows plan_stamp(). */
void plan_node(struct plan *plan, const struct wanted_node *wanted, const struct order *order,
               struct findings *findings);

/* Appends what mount(8) needs to mount the export as a map would. False without a target. */
bool node_mount_of(const struct model *model, const struct node *node, const struct export *export,
                   struct buffer *options, struct buffer *source);
/* The same for a user's home, or with NULL for the folder of all homes. */
bool node_mount_of_home(const struct model *model, const struct node *node,
                        const struct server *server, const struct user *user,
                        struct buffer *options, struct buffer *source);
/* Whether its mounts from this server are meant to go over RDMA. */
bool node_uses_rdma(const struct node *node, const struct server *server);
/* The same as a word: "rdma" or "tcp". */
const char *node_transport(const struct node *node, const struct server *server);
