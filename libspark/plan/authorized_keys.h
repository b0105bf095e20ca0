/* Lines in an account's authorized_keys. The file is the account's own, so root does not write it.
 */
#pragma once

#include "steps/facts.h"

struct authorized_keys {
    const char *account, *gid;
    const char *path;
    struct file file; /* not known for an account that does not exist, which refuses the group */
};

struct authorized_keys fact_authorized_keys(struct plan *plan, const char *account);
void plan_authorize(struct plan *plan, const struct authorized_keys *keys, const char *line);
/* Removes the lines whose last word is this comment, which holds only letters, digits and dashes.
 */
void plan_unauthorize(struct plan *plan, const struct authorized_keys *keys, const char *comment);
