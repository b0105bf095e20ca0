/* Turns people, of the directory or of sparklab's own, into users. */
#pragma once

#include "directory/directory.h"
#include "store/lab.h"

#define AUTO_CENSUS(name) CLEANUP(census_free) struct census name = {0}
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration
#define AUTO_DIRECTORY(name) CLEANUP(directory_close) struct directory *name = NULL

/* A user of local identity. A `uid` of 0 allocates one. */
MUST_USE spark_status user_create_local(spark_lab *lab, const char *login, int64_t uid,
                                        int64_t *id);
MUST_USE spark_status user_rename(spark_lab *lab, int64_t id, const char *login);
MUST_USE spark_status user_set_keys(spark_lab *lab, int64_t id, const char *source,
                                    const strings *keys);

/* Brings the person's user up to date, if there is one. `id` is 0 if not. */
MUST_USE spark_status person_refresh(spark_lab *lab, const struct person *person, int64_t *id);
/*
 * Makes a user of a person who has none. Where the login or uid is another user's, `id` is 0 and
 * `conflict` says so.
 */
MUST_USE spark_status person_admit(spark_lab *lab, const struct person *person, int64_t *id,
                                   struct buffer *conflict);
void warn_of_census(spark_lab *lab, const struct census *census);

/*
 * Starts the change, and gives the user of each login. With a directory they are looked up first,
 * and recorded if they are new. Without one, an unknown login gets the id 0.
 */
MUST_USE spark_status users_by_login(spark_lab *lab, const char *const *logins, strings *parsed,
                                     integers *ids);
