/* What the changes to several kinds of record have in common. */
#pragma once

#include "base/options.h"
#include "store/change.h"
#include "store/facts.h"
#include "store/lookup.h"

/* The option `until`: KEEP_END when absent, 0 for "never", and else a time to come. */
MUST_USE spark_status option_until(spark_lab *lab, const spark_option *options, int64_t *ends_at);
/* The ids of the pools in the option `pool`, which are made where they do not exist. */
MUST_USE spark_status option_pools(spark_lab *lab, const spark_option *options, integers *ids);
/* Sets the column of this name from the option of this name, if it was given. */
MUST_USE spark_status option_set_text(spark_lab *lab, const struct record *record,
                                      const spark_option *options, const char *name);
/* For a server or an export. The old value is kept, for the models of earlier times. */
MUST_USE spark_status record_set_security(spark_lab *lab, const struct record *record,
                                          const char *security);
/* For options that contradict each other. */
MUST_USE spark_status refuse_both(spark_lab *lab, const spark_option *options, const char *one,
                                  const char *other);
/* For a `set` that would do nothing, which is more likely a slip than meant. */
MUST_USE spark_status require_options(spark_lab *lab, const spark_option *options);
/* For a change that gives this user something, which their state may keep from them. */
MUST_USE spark_status warn_if_shut_out(spark_lab *lab, int64_t user_id);
/* For what would be taken from this user again at once. */
MUST_USE spark_status refuse_if_gone(spark_lab *lab, int64_t user_id);
/* For a change that gives something to or through this group. */
MUST_USE spark_status warn_if_course_is_over(spark_lab *lab, int64_t group_id);
/*
 * Refuses an `until` that lies past the end of the user's stay or of the group's term. Either id
 * may be 0. Call it once the change has opened its memberships, which may lengthen the stay.
 */
MUST_USE spark_status check_until(spark_lab *lab, int64_t ends_at, int64_t user_id,
                                  int64_t group_id);
/*
 * Fails with the text that the query returns, if it returns any:
 *     TRY(fail_if(lab, SPARK_INVALID, "SELECT name || ' is taken' FROM ... WHERE id = ?", id));
 */
#define fail_if(lab, status, ...) fail_if_statement((lab), (status), SQL(__VA_ARGS__))
MUST_USE spark_status fail_if_statement(spark_lab *lab, spark_status status,
                                        const struct sql_value *statement);

/* Appends the id of the last host of this kind and name, if it has been removed. */
MUST_USE spark_status find_removed_host(spark_lab *lab, const char *kind, const char *name,
                                        integers *ids);
/* Has the commit take sparklab's files off a removed host, if it still has them. */
MUST_USE spark_status clean_host_at_commit(spark_lab *lab, int64_t id);
