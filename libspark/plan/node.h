/*
 * The scripts of all enrolled nodes, each in three parts. The code is the same for all. The profile
 * grows with the users, and is made once for all nodes with the same key. The rest is a node's own.
 */
#pragma once

#include "base/digest.h"
#include "plan/input.h"

#define NODE_FILES "/etc/sparklab-node"

struct script_part {
    char *key;
    struct script script;
    char digest[DIGEST_TEXT_SIZE];
};

struct node_scripts {
    const struct model *model;
    const struct plan_input *input;
    struct script_part code;
    VECTOR(struct script_part) profiles;
    size_t *profile_of; /* for each enrolled node of the model, its position in `profiles` */
};

void node_scripts_free(struct node_scripts *all);
/* `empty` gives the settings and the error. The model and the input must outlast the result. */
spark_status node_scripts_make(struct node_scripts *all, const struct model *model,
                               const struct plan_input *input, struct script empty);
/* Appends a node's functions and wanted state. */
spark_status node_scripts_describe(const struct node_scripts *all, const struct node *node,
                                   struct script *script);
/* Appends a short text that changes whenever that does. */
spark_status node_scripts_summarise(const struct node_scripts *all, const struct node *node,
                                    struct script *script);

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
