/* Turns people, of the directory or of sparklab's own, into users. */
#pragma once

#include "command/sources.h"
#include "store/users.h"

/* Brings the person's user up to date, if there is one. `id` is 0 if not. */
spark_status person_refresh(spark_lab *lab, const struct person *person, int64_t *id);
/* The same for all who were found. `ids` gets a user or 0 for each. */
spark_status people_refresh(const struct sources *sources, const struct search_result *found,
                            integers *ids);
/* Follows all renames at once, so that logins can be swapped or passed along. */
spark_status people_rename(spark_lab *lab, const struct search_result *found);
/* Declares that a user is this person. A refresh then brings the person's details. */
spark_status person_link(spark_lab *lab, const struct person *person, int64_t id);

/*
 * The person's user, who is made if need be. `id` is 0 after a conflict, and for a newcomer of whom
 * the directory does not say whether they are disabled.
 */
spark_status person_take(spark_lab *lab, const struct person *person, int64_t *id,
                         struct conflict_row *conflict);
/* Looks the logins up, starts the change, and gives their users, who are made if need be. */
spark_status users_from_directory(spark_lab *lab, struct effects *effects, const strings *logins,
                                  integers *ids);
/* The same for logins as they were typed. With local identity, an unknown one gets the id 0. */
spark_status users_by_login(spark_lab *lab, struct effects *effects, const char *const *logins,
                            strings *parsed, integers *ids);
