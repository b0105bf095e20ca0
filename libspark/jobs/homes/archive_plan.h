/*
 * Planners that pack, restore and destroy one user's home. Each may be cut off anywhere and run
 * again: a home comes and goes by one rename, and so does its archive.
 */
#pragma once

#include "base/digest.h"
#include "steps/plan.h"
#include "store/model.h"

struct archive_sum {
    char sha256[DIGEST_TEXT_SIZE]; /* empty if there was no home to pack */
    int64_t bytes;
};

/* The data of each. */
struct archive_task {
    const struct user *user;
    const char *archive;  /* NULL if there is none */
    const char *sha256;   /* as recorded, or NULL */
    const char *folder;   /* of the archives */
    const char *lab_mark; /* ends the names of this lab's archives */
    bool holds_archives;  /* by the records, that folder has some */
    bool may_create_folder;
    bool original_may_remain;
    struct archive_sum *sum; /* for the answer of plan_pack() */
};

planner plan_pack, plan_drop_original, plan_restore, plan_drop_archive, plan_purge;
/* Puts back what a purge that was cut off has left of a home without an archive. */
planner plan_salvage;
/* Notes the archives of a user who has none on record. They stay, since records may be old. */
planner plan_name_leftovers;
