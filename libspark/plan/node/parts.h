/* What the files of the nodes' planner share. Each plan_*() begins groups of its own. */
#pragma once

#include "plan/folders.h"
#include "plan/node.h"
#include "plan/processes.h"
#include "steps/files.h"

/* The uids that may log in. */
#define USERS_FILE HOST_STATE "/users"
#define HOME_MAP NODE_FILES "/auto.home"
#define SHARE_MAP NODE_FILES "/auto.share"

/* An export whose server checks only the way in, and goes on answering a program that is inside. */
struct unchecked_export {
    const char *name;
    const char *readers; /* uids */
};

struct node_profile {
    char *key;
    struct wanted state;
    const char *key_holders;
    const char *subids;
    int64_t first_subid; /* -1 where users get none */
    struct {
        struct unchecked_export *items;
        size_t count;
    } unchecked;
    struct wanted_scratch scratch;
};

/* nfs_client.c */
void want_read_ahead(struct wanted *wanted);
const char *want_client_id(struct wanted *wanted, const struct model *model,
                           const struct node *node);
void want_maps(struct wanted *wanted, const struct model *model, const struct node *node,
               const struct bitset *users);

struct map_entry {
    const char *point;
    const char *options; /* each but the first between commas */
    const char *source;
};

struct map_entries {
    struct map_entry *items;
    size_t count;
};

/* Those of both wanted maps. */
struct map_entries map_entries_of(struct plan *plan, const struct wanted_node *node);
const struct map_entry *map_entry_at(struct map_entries entries, const char *point);

/* workspace.c and subids.c */
void want_workspace(struct wanted *wanted);
void want_welcome_facts(struct wanted *wanted, const struct model *model, const struct node *node,
                        const struct bitset *users);
void want_session_environment(struct wanted *wanted, const struct model *model,
                              const struct node *node, struct buffer *pam_lines);
void want_subids(struct node_profile *profile, const struct model *model,
                 const struct bitset *users);
void plan_environment(struct plan *plan, const struct wanted_node *node, bool is_removal);
void plan_subids(struct plan *plan, const struct wanted_node *node, bool is_removal);

/* logins.c. False if someone might still get in who should not. */
bool plan_logins(struct plan *plan, const struct wanted_node *node);
void plan_no_logins(struct plan *plan, const struct wanted_node *node);

/* mounts.c */
void plan_client(struct plan *plan, const struct wanted_node *node);
void plan_mounts(struct plan *plan, const struct wanted_node *node);
void plan_no_mounts(struct plan *plan, const struct wanted_node *node);

/* memory.c */
void want_memory_guard(struct wanted *wanted);
void plan_memory_guard(struct plan *plan, const struct wanted_node *node, bool is_removal);

/* prefix.c. False if a local account might still act as the owner. */
bool plan_prefix(struct plan *plan, const struct wanted_node *node);
void plan_open_prefix(struct plan *plan, const struct wanted_node *node);

/* snaps.c. False if snaps might still lead a local account past the prefix. */
bool plan_snaps(struct plan *plan, const struct wanted_node *node, bool is_removal);

/* eviction.c */
void plan_users(struct plan *plan, const struct wanted_node *node, bool is_removal);
void plan_departures(struct plan *plan, const struct wanted_node *node, bool is_removal,
                     bool doors_are_shut);
void plan_revocations(struct plan *plan, const struct wanted_node *node, bool doors_are_shut);
void plan_hand_over(struct plan *plan, const struct wanted_node *node, const struct order *order);
void plan_purges(struct plan *plan, const struct wanted_node *node);
/* Adds a step to the present group that ends the processes which its rules name. */
struct step *plan_end_inside(struct plan *plan);
/* Those of the uids that use the folder, or a mount of their own from the source, if not NULL. */
void add_inside_rule(struct plan *plan, struct step *step, struct uids uids, const char *folder,
                     const char *source);
