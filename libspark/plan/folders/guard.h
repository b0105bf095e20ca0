/* The guard, which keeps folders closed between two runs, and the lists that it goes by. */
#pragma once

#include "plan/folders/exports.h"

#define GUARD_FOLDER HOST_STATE "/guard"

struct export_folders {
    struct export_folder *items;
    size_t count;
};

void want_guard(struct wanted *wanted);
/* Whether its programs are to be replaced. It asks for the facts that the others need, too. */
bool fact_guard_is_outdated(struct plan *plan, const struct wanted_folders *wanted);
/* Before homes are locked or opened. `homes` is their real path. */
void plan_guard_locks(struct plan *plan, const struct wanted_folders *wanted, const char *homes);

/* For the folders as the steps so far leave them, less those that have yet to change hands. */
const char *guard_list(struct work *work, const struct wanted_folders *wanted, const char *homes,
                       struct export_folders exports);
/* Before folders change. False if the guard may still go by an older list. */
bool plan_guard_files(struct plan *plan, const struct wanted_folders *wanted, const char *list);
/* Afterwards. With NULL, the list stays as it is. */
void plan_guard_start(struct plan *plan, const char *list, bool is_replaced);
/* Leaves the note of a bind mount that fact_missing_mount() goes by. */
void plan_note_of_mount(struct plan *plan, const struct wanted_folders *wanted);
