/* Keeps the lab's folders away from the homes that sparklab and the administrator log in to. */
#pragma once

#include "remote/script.h"
#include "store/lab.h"
#include "store/model.h"

/* Appends host/management.sh, for this host. The script must set ssh_user too. */
MUST_USE spark_status management_describe(spark_lab *lab, struct script *script, const struct host *host);
/*
 * For a setting that names a folder on the hosts, asks them: SPARK_REFUSED if one objects. Call it
 * before the change starts, since a host that is off takes a while.
 */
MUST_USE spark_status management_check_setting(spark_lab *lab, const char *key, const char *value);
