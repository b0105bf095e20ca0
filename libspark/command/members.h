/* Makes a group's members those that an outside source lists, within the removal limit. */
#pragma once

#include "command/people.h"
#include "import/roster.h"
#include "store/facts.h"
#include "store/groups.sql.h"

/* A group that can have members, which `everyone` cannot. The second makes it unless it exists. */
spark_status find_plain_group(spark_lab *lab, const char *name, int64_t *id);
spark_status group_ensure(spark_lab *lab, const char *name, struct group_row *group);
/* Reports that these users stay in `place` although the source did not list them, and why. */
spark_status members_report_kept(const struct sources *sources, const integers *kept,
                                 const char *place, const char *why, ...) PRINTF(4);
/* Refuses, and lists them, if these users are too many to take from `total` in `place`. */
spark_status members_check_limit(const struct sources *sources, const char *place,
                                 const integers *leaving, size_t total, bool source_is_empty);
/*
 * Follows the directory's group. `user_ids` is from people_refresh(), and newcomers are noted in
 * it. A refusal has changed nothing.
 */
spark_status members_follow_directory(const struct sources *sources,
                                      const struct search_result *found, integers *user_ids,
                                      const struct directory_group *listed,
                                      const struct group_row *group);

struct roster_import {
    const char *path;
    struct roster roster;
    struct search_result found;
    /* With a directory: for each row of the roster's three lists, its person, or why not. */
    integers positions, unclear_positions, left_positions;
};

void roster_import_free(struct roster_import *import);
/* Before the change: reads the file and looks its people up. */
spark_status roster_import_read(const struct sources *sources, const char *path, const char *column,
                                const char *map_path, struct roster_import *import);
/* After people_refresh(): replaces the members that rosters gave, or only adds to them. */
spark_status roster_import_record(const struct sources *sources, const struct roster_import *import,
                                  const struct group_row *group, bool only_adds);
