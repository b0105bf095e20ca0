/* Keeps the lab's folders away from the homes through which sparklab and the administrator log in.
 */
#pragma once

#include "remote/script.h"
#include "store/lab.h"
#include "store/model.h"

/* Appends templates/host/management.sh. The script must set ssh_user too. `host` may be NULL. */
MUST_USE spark_status management_describe(struct script *script, const struct host *host);
/*
 * For a setting that names a folder on the hosts, asks them: SPARK_REFUSED if one objects. Call it
 * before the change starts, since a host that is off takes a while.
 */
MUST_USE spark_status management_check_setting(spark_lab *lab, const char *key, const char *value);
