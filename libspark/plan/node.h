/*
 * The wanted state of the enrolled nodes, each in three parts. One is the same for all. The profile
 * grows with the users, and is made once for all nodes with the same key. The rest is a node's own.
 */
#pragma once

#include "plan/host.h"
#include "plan/input.h"
#include "steps/wanted.h"

#define NODE_FILES "/etc/sparklab-node"

struct wanted_nodes {
    const struct model *model;
    const struct plan_input *input;
    struct wanted shared;
};

struct wanted_node {
    struct wanted state;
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

/* Declares the autofs maps, for these users. */
void want_maps(struct script *script, const struct model *model, const struct node *node,
               const struct bitset *users);
/* Appends what mount(8) needs to mount the export as a map would. False without a target. */
bool node_mount_of(const struct model *model, const struct node *node, const struct export *export,
                   struct buffer *options, struct buffer *source);
/* Whether its mounts from this server are meant to go over RDMA. */
bool node_uses_rdma(const struct node *node, const struct server *server);
/* The same as a word: "rdma" or "tcp". */
const char *node_transport(const struct node *node, const struct server *server);

void want_read_ahead(struct script *script);
void want_client(struct script *script, const struct model *model, const struct node *node);

void want_workspace(struct script *script);
void want_welcome_facts(struct script *script, const struct model *model, const struct node *node,
                        const struct bitset *users);
void want_subids(struct script *script, const struct model *model, const struct bitset *users);
/* Adds to $pam_lines, so it comes after they are set. */
void want_session_environment(struct script *script, const struct model *model,
                              const struct node *node);
