/* Lines in the file where sshd looks for an account's keys. Root does not write in its folders. */
#pragma once

#include "steps/facts.h"

struct authorized_keys {
    const char *account, *gid, *home;
    int64_t uid;
    const char *path;
    bool is_used;     /* by sshd, which may have no file for this account alone */
    bool is_roots;    /* the site keeps it in a folder that is not the account's */
    struct file file; /* not known for an account that does not exist, which refuses the group */
};

struct authorized_keys fact_authorized_keys(struct plan *plan, const char *account);
/* A value of AuthorizedKeysFile as a path, for the account, home and uid of `keys`. NULL for none.
 */
const char *authorized_keys_path(struct plan *plan, const struct authorized_keys *keys,
                                 const char *name);
void plan_authorize(struct plan *plan, const struct authorized_keys *keys, const char *line);
/* Removes the lines whose last word is this comment, which holds only letters, digits and dashes.
 */
void plan_unauthorize(struct plan *plan, const struct authorized_keys *keys, const char *comment);
