/* Steps on files. All add to the present group, and give whether that is still sound. */
#pragma once

#include "steps/facts.h"
#include "steps/wanted.h"

/* It ends each of sparklab's lines in a file that is not its own. */
#define LINE_MARK " # sparklab"

/* Each member may be missing. */
struct activation {
    /* Adds steps that try a new file, which lies at `staged`, before any takes its place. */
    void (*vet)(struct plan *plan, const char *staged, const void *data);
    /*
     * Adds steps that make the change count. Until they are done, the topic is marked as pending on
     * the host. If one fails, the old files are put back and activated, unless `keeps_new`.
     */
    void (*activate)(struct plan *plan, const void *data);
    const void *data;
    bool keeps_new;
};

struct file_list {
    struct wanted_file *items;
    size_t count;
};

/* Copies, which the caller may change. */
struct file_list files_of_topic(struct plan *plan, const struct wanted *wanted, const char *topic);
/* Replaces those that differ. All new files are whole and on disk before the first takes its place.
 */
bool plan_files(struct plan *plan, struct file_list files, const struct activation *activation);
bool plan_file(struct plan *plan, struct wanted_file file, const struct activation *activation);
/* These two begin the topic's group. The second takes its files away. */
bool plan_topic(struct plan *plan, const struct wanted *wanted, const char *topic,
                const struct activation *activation);
bool plan_no_topic(struct plan *plan, const struct wanted *wanted, const char *topic,
                   const struct activation *activation);

/* A file as the steps so far will have left it. */
struct file planned_file(struct plan *plan, const char *path);
/* By the same. */
bool file_is_right(struct plan *plan, const struct wanted_file *file);
bool files_are_right(struct plan *plan, struct file_list files);

/* Gives this text to a file that is not sparklab's, or creates it. Its first version is kept. */
bool plan_edit(struct plan *plan, const char *path, const char *text);
/* Where that version is. */
const char *backup_of(struct plan *plan, const char *path);
const char *without_marked_lines(struct plan *plan, const char *text);
bool plan_remove_marked_lines(struct plan *plan, const char *path);

/* For sparklab's own notes on the host, which are no change to speak of. NULL removes the file. */
void plan_remember(struct plan *plan, const char *path, mode_t mode, const char *text);
/* Work that is pending is marked on the host first, so that a run which dies leaves it to the next.
 */
void plan_mark_pending(struct plan *plan, const char *name, const char *more_text);
void plan_clear_pending(struct plan *plan, const char *name);
/* The text of its mark after the steps so far, or NULL. */
const char *pending_work(struct plan *plan, const char *name);

/* Whether it is there or not. planned_file() does not learn of it. */
void plan_remove(struct plan *plan, const char *path);
/* Writes to a file of the kernel. */
struct step *plan_tell(struct plan *plan, const char *what, const char *path, const char *value);
/* With the folders above it. */
struct step *plan_folder(struct plan *plan, const char *path, mode_t mode);
