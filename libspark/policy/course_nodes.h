/* Which Spark of a course's pool may go to a student. */
#pragma once

#include "store/terms.sql.h"

/* The user 0 is a student who has never had root anywhere. */
bool node_is_free_for(const struct course_node_row *node, int64_t user_id, bool sudo);
/* The first that may be assigned now, or NULL. `only_own` asks for the one that they had last. */
struct course_node_row *node_choose_for(const struct course_node_rows *nodes, int64_t user_id,
                                        bool sudo, bool only_own);
