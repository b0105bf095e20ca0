/* What the changes to several kinds of record have in common. */
#pragma once

#include "base/options.h"
#include "store/change.h"
#include "store/facts.h"
#include "store/lookup.h"
#include "store/users.h"

/*
 * Fails with the text that the query returns, if it returns any:
 *     TRY(fail_if(lab, SPARK_INVALID, "SELECT name || ' is taken' FROM ... WHERE id = ?", id));
 */
#define fail_if(lab, status, ...) fail_if_statement((lab), (status), SQL(__VA_ARGS__))
MUST_USE spark_status fail_if_statement(spark_lab *lab, spark_status status,
                                        const struct sql_value *statement);


/* In SQL: whether a number is the gid of one of the lab's own groups. */
#define IS_LAB_GID(number)                                                                         \
    "(EXISTS (SELECT 1 FROM exports WHERE reader_gid = " number " OR writer_gid = " number ")"     \
    " OR " number " = (SELECT highest FROM counters WHERE name = 'login_group'))"
