/*
 * Opens and closes the facts that give access. Each function journals what it changed, and changes
 * nothing when the fact already stands so. facts.sql has those that are a single query.
 */
#pragma once

#include "store/facts.sql.h"

/* For an end date: 0 is none, and KEEP_END leaves that of an existing fact as it is. */
enum {
    KEEP_END = -1
};

/* The condition that a row of the view membership_spans counts now, or will. */
#define NOT_OVER "(ends_at IS NULL OR ends_at > now())"

/*
 * The own end date of the row `u` of users, or NULL. One that `user add` gave lasts through the
 * courses that list the user, and those that they were put in afterwards.
 */
#define USER_END                                                                                       \
    "iif(u.kept_at IS NULL, u.ends_at, max(u.ends_at, ifnull((SELECT"                                  \
    " max(min(ifnull(k.ends_at, p.ends_at), p.ends_at)) FROM memberships k JOIN group_periods p"       \
    " ON p.group_id = k.group_id AND p.valid_to IS NULL WHERE k.user_id = u.id AND k.valid_to IS NULL" \
    " AND (k.source != 'manual' OR k.valid_from > u.kept_at)), 0)))"
/* The condition that the row `u` of users has a reason to be in the lab, now or in a term to come.
 */
#define USER_BELONGS                                                                               \
    "(NOT u.removed AND ifnull(" USER_END " > now(), true) AND (u.by_hand OR EXISTS"               \
    " (SELECT 1 FROM membership_spans WHERE user_id = u.id AND " NOT_OVER ")))"
/* When the memberships of the row `u` of users have all ended. NULL if never, or without any. */
#define LAST_MEMBERSHIP_END                                                                        \
    "(SELECT iif(count(ends_at) = count(*), max(ends_at), NULL) FROM membership_spans"             \
    " WHERE user_id = u.id AND " NOT_OVER ")"
/* What a row of terms is by its dates. */
#define TERM_PHASE                                                                                 \
    "CASE WHEN closed_at THEN 'closed' WHEN ends_at <= now() THEN 'ended'"                         \
    " WHEN starts_at > now() THEN 'upcoming' ELSE 'running' END"

struct membership {
    int64_t group_id;
    int64_t user_id;
    const char *source; /* "directory", "roster", "term" (its file's staff) or "manual" */
    const char *role;   /* "member" or "staff"; NULL keeps the role there is */
    int64_t ends_at;
};

MUST_USE spark_status membership_open(spark_lab *lab, const struct membership *membership);
/* 0 stands for any group or user, and NULL for any source. */
MUST_USE spark_status memberships_close(spark_lab *lab, int64_t group_id, int64_t user_id,
                                        const char *source);

struct grant_fact {
    int64_t export_id;
    int64_t group_id; /* one of these two is 0 */
    int64_t user_id;
    bool writable;
    bool staff_only; /* stands beside a grant to the whole group */
    int64_t ends_at;
};

MUST_USE spark_status grant_open(spark_lab *lab, const struct grant_fact *grant);
MUST_USE spark_status assignment_open(spark_lab *lab, int64_t node_id, int64_t user_id, bool sudo,
                                      int64_t ends_at);

/* The ids of the named pools, which are made where they do not exist. */
MUST_USE spark_status pools_ensure(spark_lab *lab, const strings *names, integers *ids);
/* Puts the node or group on these pools, and with `only` takes it off all others. */
MUST_USE spark_status node_join_pools(spark_lab *lab, int64_t node_id, const integers *pools,
                                      bool only);
MUST_USE spark_status group_join_pools(spark_lab *lab, int64_t group_id, const integers *pools,
                                       bool only);

#define grants_close db_grants_close
#define assignments_close db_assignments_close
#define assignments_follow_groups db_assignments_follow_groups
#define storage_address_set db_storage_address_set
