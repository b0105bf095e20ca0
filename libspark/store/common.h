/* What the changes to several kinds of record have in common. */
#pragma once

#include "base/options.h"
#include "store/change.h"
#include "store/facts.h"
#include "store/lookup.h"
#include "store/users.h"

/* For a server or an export. The old value is kept, for the models of earlier times. */
MUST_USE spark_status record_set_security(spark_lab *lab, const struct record *record,
                                          const char *security);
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

/* In SQL: whether a number is the gid of one of the lab's own groups. */
#define IS_LAB_GID(number)                                                                         \
    "(EXISTS (SELECT 1 FROM exports WHERE reader_gid = " number " OR writer_gid = " number ")"     \
    " OR " number " = (SELECT highest FROM counters WHERE name = 'login_group'))"
