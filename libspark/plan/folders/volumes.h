/* Homes and exports that are volumes. Where a filesystem has none, these do nothing. */
#pragma once

#include "plan/folders/entries.h"

/* In the present group, before the step that gives the folder its permissions. */
void make_volume(struct work *work, const char *label, const struct entry *entry);
/* Whether it is what a volume was mounted on, which has been destroyed by hand. */
bool is_bare_mount_point(const struct work *work, const struct entry *entry);
/* Once the folders are made, and before the rules load. */
void plan_volume_note(struct plan *plan, const struct wanted_folders *wanted);
