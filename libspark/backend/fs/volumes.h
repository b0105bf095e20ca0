/* A volume is a home or an export that is a filesystem of its own, mounted at the folder's path. */
#pragma once

#include "steps/facts.h"

/* The server's note of them, which its export rules and its guard go by. */
#define VOLUME_NOTE HOST_STATE "/guard/volumes"

struct volume {
    const char *path;
    bool is_mounted;
    int64_t project; /* in the note */
};

struct volumes {
    struct volume *items;
    size_t count;
};

/* How one kind of filesystem has them. The steps leave a folder that is no volume a plain folder.
 */
struct volume_kind {
    /* All on the host, the lab's or not. */
    struct volumes (*fact_volumes)(struct plan *plan);
    /* Adds a step that takes pairs of a label and a path, and makes those that are not there. */
    struct step *(*plan_make)(struct plan *plan, const char *what);

    /* Types of steps, and their words. */
    const char *mount;  /* PATH */
    const char *move;   /* FROM IDENTITY TO, where the identity may be "-" */
    const char *remove; /* FOLDER: the volumes directly in it */
    /* The executor's function that changes permissions though the volume is full. */
    const char *with_room;
    /* In the top of each, and closed by the guard. */
    const char *snapshot_folder;
};

/* As the steps so far leave the note, sorted by path. It lies on the system disk. */
struct volumes noted_volumes(struct plan *plan);
void volumes_sort(struct volumes volumes);
/* Of sorted ones. NULL if there is none. */
const struct volume *volume_at(struct volumes volumes, const char *path);
