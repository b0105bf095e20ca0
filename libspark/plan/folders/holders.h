/* The folders that people have under their logins: whose each is, and how it follows a rename. */
#pragma once

#include "plan/folders/entries.h"

enum personal {
    PERSONAL_HOME,
    PERSONAL_SCRATCH,
    PERSONAL_HAND_IN,
};

/* Marks each person's name with its holder. */
void claim_names(struct work *work, struct listing *listing, struct holders people);

/* The planners begin a group for each folder, with its path for the key. */
void plan_renames(struct work *work, enum personal kind, struct listing *listing,
                  struct holders people);
/* Homes or scratch, with their renames, for all who are not locked. */
void plan_personal_folders(struct work *work, enum personal kind, struct listing *listing,
                           struct holders people);
/* Locks each home under the name that it has now. False if one may still be open. */
bool plan_locked_homes(struct work *work, struct listing *homes, struct holders people);
/* What adoption left among the homes is exported with them, so it closes to all but its owner. */
void plan_close_leftovers(struct work *work, struct listing *homes);

/* For the folder above them. Its group does not matter while the rest is right. */
struct permissions top_permissions(const struct entry *top, mode_t mode);
/* Whose a folder in a hand-in is, or 0. */
int64_t student_of(const struct entry *entry);
/* A locked home is root's, and has its owner's uid as its group. */
#define LOCKED_FOR(uid) ((struct permissions){0, (uid), 0700, NULL})
