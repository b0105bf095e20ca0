/* What other records need of exports. */
#pragma once

#include "store/lab.h"

/* Records an export whose name is free. `server_id` is 0 and `path` "" while there is no server. */
MUST_USE spark_status export_create(spark_lab *lab, const char *name, const char *kind,
                                    int64_t server_id, const char *path, bool adopted, int64_t *id);
/* Ends all access to an export and takes it off the list. Its folder stays. */
MUST_USE spark_status export_retire(spark_lab *lab, int64_t id);
