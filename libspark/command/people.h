/* Turns people, of the directory or of sparklab's own, into users. */
#pragma once

#include "command/directory_read.h"
#include "command/renames.h"
#include "directory/directory.h"

#define AUTO_CENSUS(name) CLEANUP(search_result_free) struct search_result name = {0}
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration
#define AUTO_DIRECTORY(name) CLEANUP(directory_close) struct directory *name = NULL

/* A user of local identity. A `uid` of 0 allocates one. */
MUST_USE spark_status user_create_local(spark_lab *lab, const char *login, int64_t uid,
                                        int64_t *id);
MUST_USE spark_status user_set_keys(spark_lab *lab, int64_t id, const char *source,
                                    const strings *keys);

/* Brings the person's user up to date, if there is one. `id` is 0 if not. */
MUST_USE spark_status person_refresh(spark_lab *lab, const struct person *person, int64_t *id);
/*
 * The same for a whole census, naming what is unknown in it. `ids`, which may be NULL, gets a user
 * or 0 for each person.
 */
MUST_USE spark_status people_refresh(spark_lab *lab, const struct search_result *census,
                                     integers *ids);
/* Declares that a user is this person. A refresh then brings the person's details. */
MUST_USE spark_status person_link(spark_lab *lab, const struct person *person, int64_t id);
/*
 * Makes a user of a person who has none. Where the login or uid is another user's, `id` is 0 and
 * `conflict` says so.
 */
MUST_USE spark_status person_admit(spark_lab *lab, const struct person *person, int64_t *id,
                                   struct buffer *conflict);
/*
 * Adds to the census those in the group who are the directory's. They may stay although a source
 * leaves them out, and then it matters if they are disabled. It comes before the transaction.
 */
MUST_USE spark_status people_add_members(spark_lab *lab, struct directory *directory,
                                         const char *group, struct search_result *census);
/* Completes "the directory has", for a position in a census that is negative. */
const char *person_shortfall(int64_t position);
void warn_of_census(spark_lab *lab, const struct search_result *census);

/*
 * Starts the change, and gives the user of each login. With a directory they are looked up first,
 * and recorded if they are new. Without one, an unknown login gets the id 0.
 */
MUST_USE spark_status users_by_login(spark_lab *lab, const char *const *logins, strings *parsed,
                                     integers *ids);
