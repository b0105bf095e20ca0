/*
 * Homes, exports' folders and scratch: whose each is, with which mode, ACL and quota. Each planner
 * here begins groups of its own, and says what is wrong. One folder that fails stops no other.
 */
#pragma once

#include "backend/fs/filesystem.h"
#include "plan/findings.h"
#include "plan/input.h"
#include "steps/wanted.h"

/* Someone who has a folder, under their login, among the homes, in scratch or in a hand-in. */
struct holder {
    const char *login;
    struct pieces former_logins;
    int64_t uid, gid;
    bool is_locked;
};

struct holders {
    struct holder *items;
    size_t count;
};

struct wanted_export {
    const char *path;
    bool is_adopted; /* and so is never created */
    bool has_hand_in;
    int64_t gid; /* of its folder; with a hand-in, the staff's */
    int64_t reader_gid;
    struct holders students;
};

struct wanted_folders {
    const char *ssh_user; /* NULL on this machine */
    const char *root, *homes;
    const char *mount_point, *homes_mount_point;
    bool are_homes_adopted;
    int64_t all_gid; /* has every user; 0 where the NFS server ignores named entries of ACLs */
    struct holders people;
    struct {
        struct wanted_export *items;
        size_t count;
    } exports;
    const struct filesystem *filesystem;
    struct quotas quotas;
    const struct wanted *state; /* which has the guard's files, and must not move */
};

struct wanted_scratch {
    const char *path;
    struct holders people;
};

/* The results lie in the memory of `wanted`, and its digest covers them. */
struct wanted_folders want_folders(struct wanted *wanted, const struct model *model,
                                   const struct server *server, const struct plan_input *input);
struct wanted_scratch want_scratch(struct wanted *wanted, const struct model *model,
                                   const struct node *node, const struct bitset *admitted);
/* In the order of those of `limits` that are the server's. */
struct quotas want_quotas(struct wanted *wanted, const struct server *server, const usages *limits);

/* Asks ahead for what plan_locks() needs from the system disk, which spares a round trip. */
void fact_guard_locks(struct plan *plan);
/* Phase 2. False if a home that should be locked may still be open; the caller says so. */
bool plan_locks(struct plan *plan, const struct wanted_folders *wanted);
/*
 * Phase 3: homes, exports and hand-ins, their quotas, and the guard that keeps them closed. Leaves
 * the wrong folders and the space in `findings`. Nothing is made while a filesystem is away.
 */
void plan_server_folders(struct plan *plan, const struct wanted_folders *wanted,
                         struct findings *findings);

enum folder_state {
    FOLDER_UNKNOWN, /* its filesystem is away or hangs: load no new rule, and hold nothing */
    FOLDER_WRONG,   /* or it lies in one that is, or it leads through a symbolic link */
    FOLDER_RIGHT,
};

/* What a path will be once the steps of plan_server_folders() are done. */
enum folder_state folder_state(const struct findings *findings, const char *path);
/* For rules that load before phase 3. False, with a problem, if an export leads through a link. */
bool exports_are_real(struct plan *plan, const struct wanted_folders *wanted);
/* Lets the staff read all that is handed in. It is slow, so it goes last, if all is checked. */
void plan_hand_ins(struct plan *plan, const struct wanted_folders *wanted,
                   const struct findings *findings);
/* For a server that leaves the lab. Its folders stay. */
void plan_no_guard(struct plan *plan, const struct wanted_folders *wanted);

/* Where a mount that gives the root or the homes is missing. NULL too while that is unknown. */
const char *fact_missing_mount(struct plan *plan, const char *root, const char *mount_point,
                               const char *homes_mount_point);
/*
 * Mounts the volumes among the homes, and those of `folders`, that are away, and looks again. Gives
 * the path of one, or NULL. The present group goes on afterwards.
 */
const char *plan_away_volumes(struct plan *plan, const struct filesystem *filesystem,
                              const char *homes, struct quotas folders);
/* The size and the room of the filesystem that holds a folder. Both are 0 if that is unknown. */
void fact_space(struct plan *plan, const struct filesystem *filesystem, const char *folder,
                int64_t *size_bytes, int64_t *free_bytes);

/* The caller has asked fact_lockout(). Nothing is deleted here. */
void plan_scratch(struct plan *plan, const struct wanted_scratch *wanted, const char *ssh_user);
