/*
 * Why a folder must not be given to the lab. Each check gives the cause and the cure, or NULL. It
 * gives NULL too while the plan waits for facts. The folder need not exist.
 */
#pragma once

#include "steps/facts.h"

/*
 * Whether it could lock root out, or one of the `managers`: the accounts through which sparklab and
 * the administrator log in, between spaces. See management_accounts().
 */
const char *fact_lockout(struct plan *plan, const char *managers, const char *folder);
/* An export's folder cannot be closed to the right people without ACLs. */
const char *fact_lacks_acls(struct plan *plan, const char *folder);

struct real_path {
    const char *path;     /* without symbolic links; NULL while that is unknown */
    const char *existing; /* as much of it as there is */
};

struct real_path fact_real_path(struct plan *plan, const char *path);
/* The real paths of the folders with the account's keys, and of all on the way there. */
struct pieces fact_way_to_keys(struct plan *plan, const char *name);
/* The mount that a path without symbolic links lies on, or NULL. */
const struct mount *mount_holding(struct mounts mounts, const char *path);
