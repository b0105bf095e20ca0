/* Makes a group's members those that an outside source lists, within the removal limit. */
#pragma once

#include "command/people.h"
#include "store/facts.h"
#include "store/groups.sql.h"

/* Appends those of `present` who are not in the sorted `listed`. */
spark_status members_unlisted(spark_lab *lab, const integers *present, const integers *listed,
                              integers *unlisted);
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
