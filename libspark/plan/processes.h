/* People's processes on a node, and what they leave on its disk. Steps go to the present group. */
#pragma once

#include "steps/facts.h"

struct process {
    int64_t uid, effective_uid;
    const char *terminal; /* under /dev, or NULL */
    const char *program;
};

struct processes {
    struct process *items;
    size_t count;
};

/* Without the zombies. It runs ps(1), and refuses the group if that fails. */
struct processes fact_processes(struct plan *plan);

struct uid_range {
    int64_t first, last;
};

struct uids {
    struct uid_range *items;
    size_t count;
};

/* From numbers between blanks or newlines. Other words are left out, and so is root. */
struct uids uids_from(struct plan *plan, const char *numbers);
struct uids uids_without(struct plan *plan, struct uids all, struct uids others);
bool uids_have(struct uids uids, int64_t uid);
/* As executor/process.pl reads them. */
const char *uids_text(struct plan *plan, struct uids uids);
/* Those of /etc/passwd. */
struct uids fact_local_uids(struct plan *plan);
/* It may come from a directory, and so be none of those. The group is refused without it. */
const char *fact_management_uid(struct plan *plan, const char *ssh_user);
/*
 * All that a person or a container can have, other than the node's own accounts, those that systemd
 * makes up, and the spared numbers. None while the node's accounts are unknown.
 */
struct uids fact_strangers(struct plan *plan, const char *spared);

/* Kills all that they have by then, with their containers, and stops them from lingering. */
void plan_end_processes(struct plan *plan, struct uids uids);

/* Its path without links, or NULL unless it is a folder on a disk or in the memory of the host. */
const char *fact_local_folder(struct plan *plan, const char *path);
/*
 * The names and uids of what is in the folder and passes these tests of find(1).
 * What root cannot look at, such as a user's FUSE mount, is left out.
 */
struct files fact_owners(struct plan *plan, const char *folder, const char *tests);
/*
 * Removes what they own by then, at the top of those places that are local folders, or at any
 * depth. Nothing that is mounted is entered. Their processes must have been ended.
 */
void plan_remove_files_of(struct plan *plan, const char *what, struct uids uids,
                          const char *const *places, bool at_any_depth);
/* Discards the free blocks of / and of the scratch, which a later owner with root could read. */
void plan_trim(struct plan *plan, const char *scratch);

/* Checks its settings first. It fits `struct activation`, and has no use for the data. */
void plan_reload_sshd(struct plan *plan, const void *data);
