/* Who may stay in a group while a server goes from one state to another. */
#pragma once

#include "steps/plan.h"

/* The texts of a passwd and a group file. */
struct account_files {
    const char *passwd, *group;
};

/* The first group file, with only those members whom the other has too. Logins can change; uids
 * cannot. */
const char *common_members(struct plan *plan, struct account_files files,
                           struct account_files other);
