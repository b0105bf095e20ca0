/* Makes and retires the records of exports. */
#pragma once

#include "store/change.h"
#include "store/exports.sql.h"

/*
 * Records an export whose name is free. `server_id` is 0 while there is no server. Without a
 * path, it gets a folder of its name among the server's own.
 */
spark_status export_create(spark_lab *lab, const char *name, const char *kind, int64_t server_id,
                           const char *path, bool adopted, int64_t *id);
/* Ends all access to an export and takes it off the list. Its folder stays. */
spark_status export_retire(spark_lab *lab, int64_t id);
/* For a server or an export. The old value is kept, for the models of earlier times. */
spark_status record_set_security(spark_lab *lab, const struct record *record, const char *security);
