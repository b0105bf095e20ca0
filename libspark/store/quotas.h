/* The limits on homes and exports. */
#pragma once

#include "store/hand_ins.sql.h"
#include "store/quotas.sql.h"

/* quotas.sql knows these numbers. */
enum {
    QUOTA_KEEP = -1,  /* leaves that limit as it is */
    QUOTA_UNSET = -2, /* leaves it to the group's or the lab's */
};

/* Follows the name of a server. */
#define QUOTAS_OFF                                                                                        \
    "enforces no quotas. They need XFS with the option prjquota: add it in /etc/fstab, unmount and mount" \
    " (a remount is not enough), then run `sparklab server set NAME --quota-backend xfs`"

struct quota_setting {
    const char *holder; /* "user", "group", "export", or "hand-in" for each in an export */
    int64_t holder_id;
    int64_t bytes; /* 0 is no limit */
    int64_t files;
    int64_t ends_at; /* 0 for the lasting quota */
};

/* A size, "none" for no limit, or "default". NULL gives QUOTA_KEEP. */
spark_status quota_parse(spark_lab *lab, const char *text, int64_t *bytes);
spark_status quota_set(spark_lab *lab, const struct quota_setting *quota);
/* Takes the option `quota`, if it was given, as the holder's lasting one. */
spark_status quota_set_from_option(spark_lab *lab, const char *holder, int64_t holder_id,
                                   const spark_option *options);
/* The lab's default for homes. */
spark_status quota_default(spark_lab *lab, int64_t *bytes);

spark_status hand_in_default(spark_lab *lab, int64_t *bytes);
/* Gives a project to each hand-in that is to have a limit. */
spark_status hand_ins_get_projects(spark_lab *lab);
spark_status hand_in_limits_load(spark_lab *lab, struct hand_in_limit_rows *limits);
