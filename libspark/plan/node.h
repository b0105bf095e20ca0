/*
 * A node's script, in two parts. The profile is the large one, which grows with the users; nodes
 * with the same key have the same profile, so it is made once for all of them.
 */
#pragma once

#include "plan/input.h"

#define NODE_FILES "/etc/sparklab-node"

void node_profile_key(const struct model *model, const struct node *node, struct buffer *key);
/* The shell functions, which all nodes share. */
spark_status node_describe_code(struct script *script, const struct plan_input *input);
spark_status node_describe_profile(struct script *script, const struct model *model,
                                   const struct node *node);
spark_status node_describe_own(struct script *script, const struct model *model,
                               const struct plan_input *input, const struct node *node);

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
void want_client_id(struct script *script, const struct model *model, const struct node *node);
void want_storage_network(struct script *script, const struct model *model,
                          const struct node *node);

void want_scratch_environment(struct script *script);
void want_welcome_program(struct script *script);
void want_welcome_facts(struct script *script, const struct model *model, const struct node *node,
                        const struct bitset *users);
void want_subids(struct script *script, const struct model *model, const struct bitset *users);
/* Adds to $pam_lines, so it comes after they are set. */
void want_session_environment(struct script *script, const struct model *model,
                              const struct node *node);
