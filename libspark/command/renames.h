/* Logins that change in the directory. */
#pragma once

#include "directory/directory.h"
#include "store/lab.h"

/*
 * Adds to the census the users who have a login or uid that it gives to someone else. They may be
 * in none of the lab's groups any more, and have been renamed unseen. It comes before the
 * transaction.
 */
MUST_USE spark_status people_add_holders(spark_lab *lab, struct directory *directory,
                                         struct search_result *census);
/* Follows all of the census's renames at once, so that logins can be swapped or passed along. */
MUST_USE spark_status people_rename(spark_lab *lab, const struct search_result *census);
MUST_USE spark_status user_rename(spark_lab *lab, int64_t id, const char *login);
/* Looks up those of these directory ids that the census lacks. */
MUST_USE spark_status people_add_missing(spark_lab *lab, struct directory *directory,
                                         const strings *ids, struct search_result *census);
