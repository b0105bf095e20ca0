/* Asks hosts about a folder before the lab takes it: it could lock sparklab or its user out. */
#pragma once

#include "store/lab.h"
#include "store/model.h"

/* Appends the accounts that fact_lockout() must keep on this host, between spaces. */
spark_status management_accounts(spark_lab *lab, const struct host *host, struct buffer *accounts);
/*
 * For a setting that names a folder on the hosts, asks them: SPARK_REFUSED if one objects. Call it
 * before the change starts, since a host that is off takes a while.
 */
spark_status management_check_setting(spark_lab *lab, const char *key, const char *value);

/*
 * Replaces the path by its real one. A missing folder, or a system one, is SPARK_INVALID. One
 * without ACLs, or that would lock sparklab out, is SPARK_REFUSED; with --no-apply that is all that
 * is checked.
 */
spark_status server_resolve_folder(spark_lab *lab, int64_t server_id, struct buffer *path);
