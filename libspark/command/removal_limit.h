/* The brake: an outside source that suddenly lacks many people is more likely wrong than right. */
#pragma once

#include "base/limit.h"
#include "store/lab.h"

struct brake {
    struct limit limit;
    bool is_explicit; /* given for this run, by someone who has seen the list */
};

/* From the option `max-removals`, or else the setting. */
MUST_USE spark_status brake_read(spark_lab *lab, const spark_option *options, struct brake *brake);
/*
 * SPARK_REFUSED, listing them, if these users are too many to take from `total` in `place`. A
 * source that names nobody at all takes nobody without an explicit limit.
 */
MUST_USE spark_status brake_check(spark_lab *lab, const struct brake *brake, const char *place,
                                  const integers *leaving, size_t total, bool source_is_empty);
/* Sets `leaving` to those of the source's members who are not in `staying`, and checks them. */
MUST_USE spark_status brake_check_group(spark_lab *lab, const struct brake *brake, int64_t group_id,
                                        const integers *present, const integers *staying,
                                        bool source_is_empty, integers *leaving);
/* The sorted ids of those whom this source has put in the group. */
MUST_USE spark_status members_from_source(spark_lab *lab, int64_t group_id, const char *source,
                                          integers *ids);
