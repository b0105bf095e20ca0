/* The lab's accounts and groups, which reach a host through libnss-extrausers. */
#pragma once

#include "plan/identity.h"

#define LAB_PASSWD_FILE "/var/lib/extrausers/passwd"
#define LAB_GROUP_FILE "/var/lib/extrausers/group"

/* Its members may log in to the node. */
#define LOGIN_GROUP "lab-users"

/*
 * The group of every user, on a server that heeds ACLs. No file has it: it only serves to refuse.
 * The number lies between SSSD's ids and the subordinate ones.
 */
enum {
    ALL_USERS_GID = INT32_MAX - 1
};

/* Which users a host knows. */
struct host_people {
    struct bitset known;    /* have an account, sparklab's or a local one */
    struct bitset local;    /* those of them whose account is the host's own */
    struct bitset admitted; /* those of them who may log in */
    bool has_group_of_all;
};

/* A server knows everyone, and a node its users. Either may be NULL, or both one machine. */
spark_status host_people_find(const struct model *model, const struct server *server,
                              const struct node *node, struct host_people *people,
                              struct error *error);
void host_people_free(struct host_people *people);

/* Declares the files of the topic "accounts". */
void want_accounts(struct wanted *wanted, const struct model *model,
                   const struct host_people *people);

/*
 * Puts the wanted accounts, with `groups` as the group file unless that is NULL, and has
 * nsswitch.conf name them. False if the host may not know people as wanted. A change leaves work
 * pending for the caller: "flush" on a server, and "access" on a machine that is a node.
 */
bool plan_accounts(struct plan *plan, const struct wanted *wanted,
                   const struct wanted_identity *identity, const char *groups);
/* The same for the group file alone, in the group "accounts groups". */
bool plan_group_file(struct plan *plan, const struct wanted_identity *identity, const char *groups);
/*
 * The last of a removal: the accounts, unless the machine has another role. If the run has had no
 * problem, also the stamp and the key that it came in with. `ssh_user` may be NULL.
 */
void plan_leave(struct plan *plan, const struct wanted *wanted, const struct order *order,
                const char *ssh_user);
