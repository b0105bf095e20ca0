/* Numbers that are given out once and never again. */
#pragma once

#include "store/lab.h"

/* In SQL: the highest number given out of one kind, and of the three kinds in a server's stamp. */
#define HIGHEST(counter) "(SELECT highest FROM counters WHERE name = '" counter "')"
#define HIGHEST_IDS HIGHEST("id") ", " HIGHEST("project") ", " HIGHEST("ganesha")

enum {
    GANESHA_MARK_ID = UINT16_MAX /* never given out; see backend/nfs/ganesha.c */
};

/* A uid or gid that no user and no host's own account has. */
MUST_USE spark_status allocate_unix_id(spark_lab *lab, int64_t *id);
MUST_USE spark_status allocate_project_id(spark_lab *lab, int64_t *id);
MUST_USE spark_status allocate_ganesha_id(spark_lab *lab, int64_t *id);
/* Takes note that numbers up to these were given out. No counter goes down. */
MUST_USE spark_status counters_raise(spark_lab *lab, int64_t unix_id, int64_t project_id,
                                     int64_t ganesha_id);
