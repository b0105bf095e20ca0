/* The folders of exports, and of courses with their hand-ins. */
#pragma once

#include "plan/folders/entries.h"

struct export_folder {
    const struct wanted_export *wanted;
    int64_t all_gid;
    /* A course has four: its top, materials, hand-in and collected. */
    struct part {
        struct entry entry;
        struct permissions wanted;
    } parts[4];
    size_t part_count;
    struct listing hand_ins;
};

/* The caller frees `hand_ins`. */
void fact_export_folder(struct work *work, const struct wanted_export *wanted, int64_t all_gid,
                        struct export_folder *folder);
/* False if it may be open to the wrong people. Without `moves`, no student gets a folder. */
bool plan_export_folder(struct work *work, struct export_folder *folder, bool moves);
struct permissions hand_in_permissions(struct plan *plan, const struct export_folder *course,
                                       int64_t student);
/* Whether it is a folder, with a name that sparklab can work with. */
bool is_hand_in(const struct entry *entry);
