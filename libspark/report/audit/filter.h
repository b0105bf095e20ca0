/* The options that the auditor's queries share. Names from the past count as well as today's. */
#pragma once

#include "store/db.h"

#define EXPORTS_NAMED(name) "(SELECT export_id FROM export_names WHERE name = " name ")"

struct filter {
    int64_t since, until; /* until is not included */
    int64_t limit;        /* 0 is none */
    const char *action;
    const char *user;  /* as typed */
    integers user_ids; /* who has that login; if nobody does, all who once had it */
    const char *host;
    bool host_is_server;
    struct buffer export; /* the one named, or else the one that holds the path */
    bool names_export;
    bool has_path;
    struct buffer path; /* as the server has it; "" for the root */
    bool is_deep;       /* the path lies below an export's top folder */
    int64_t home_of;    /* the user in whose home the path lies, or 0 */
};

/* Reads the filters that are given. */
MUST_USE spark_status filter_read(spark_lab *lab, const spark_option *options,
                                  struct filter *filter);
void filter_free(struct filter *filter);
#define AUTO_FILTER(name) CLEANUP(filter_free) struct filter name = {0}

/* Adds who has the login, or else all who once had it. */
MUST_USE spark_status find_login_holders(spark_lab *lab, const char *login, integers *ids);
/* Leaves `time` alone when the option is absent. */
MUST_USE spark_status option_time(spark_lab *lab, const spark_option *options, const char *name,
                                  bool is_end, int64_t *time);
