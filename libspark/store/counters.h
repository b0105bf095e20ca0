/* Numbers that are given out once and never again. */
#pragma once

#include "store/counters.sql.h"

enum {
    GANESHA_MARK_ID = UINT16_MAX /* never given out; see backend/nfs/ganesha.c */
};

/* A uid or gid that no user and no host's own account has. */
spark_status allocate_unix_id(spark_lab *lab, int64_t *id);
spark_status allocate_project_id(spark_lab *lab, int64_t *id);
spark_status allocate_ganesha_id(spark_lab *lab, int64_t *id);
