/* The rules of access, over a loaded model. */
#pragma once

#include "policy/node_state.h"

/* Works out readers, writers and each node's users. The last step of model_load(). */
spark_status access_derive(struct model *model, struct error *error);

/* The user whom everything from this node is squashed to, or NULL. */
const struct user *node_sole_owner(const struct node *node);

/* Whether the grant names the user or a group of theirs, whatever their state. */
bool grant_covers(const struct model *model, const struct grant *grant, const struct user *user);
enum mode user_mode(const struct model *model, const struct user *user,
                    const struct export *export);
/* The same from one node, which may allow less. */
enum mode user_mode_on(const struct model *model, const struct user *user,
                       const struct export *export, const struct node *node);
const char *mode_text(enum mode mode);

/* How a user stands to a host's own accounts. */
enum local_standing {
    LOCAL_ABSENT,
    LOCAL_SAME,  /* the local account is that person: by login and uid, or since `user add` */
    LOCAL_CLASH, /* the login or uid is another account's, so the user is left off the host */
};

enum local_standing user_local_standing(const struct user *user, const struct host *host);
/* The account that `user add` has made theirs, or NULL. */
const struct local_account *user_own_account(const struct user *user, const struct host *host);
/* What their processes have there. Their files on a server always have user->uid. */
int64_t user_uid_on(const struct user *user, const struct host *host);
/* Whether it turns read-only on a node that has both readers and writers. */
bool export_may_turn_read_only(const struct export *export);
/* When someone who may use the node no longer will, by the dates on record. 0 is never. */
int64_t access_ends_at(const struct model *model, const struct user *user, const struct node *node);
