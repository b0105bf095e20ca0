/* The lab's accounts and groups as a host gets them, and the host's own as it reports them. */
#pragma once

#include "remote/reply.h"
#include "remote/script.h"
#include "store/lab.h"
#include "store/model.h"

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

/* A server knows everyone, and a node its audience. Either may be NULL, or both one machine. */
MUST_USE spark_status host_people_find(const struct model *model, const struct server *server,
                                       const struct node *node, struct host_people *people,
                                       struct error *error);
void host_people_free(struct host_people *people);
#define AUTO_PEOPLE(name) CLEANUP(host_people_free) struct host_people name = {0}

/* Declares the files of libnss-extrausers. */
void want_accounts(struct script *script, const struct model *model,
                   const struct host_people *people);
/* Appends a line for host/folders.pl about the user's folder in `parent`. */
void add_personal_folder(struct buffer *lines, const char *kind, const char *parent,
                         const struct user *user);

/* Records the accounts that a host reported. At enrolment, they are admitted for good. */
MUST_USE spark_status record_host_accounts(spark_lab *lab, int64_t host_id,
                                           const struct reply *reply, bool admit, bool *changed);
/* Warns of clashes with users and of accounts that keep a node from being shared. */
MUST_USE spark_status warn_of_host_accounts(spark_lab *lab);
/* The same, as a list of sentences. */
MUST_USE spark_status describe_host_accounts(spark_lab *lab, strings *sentences);
