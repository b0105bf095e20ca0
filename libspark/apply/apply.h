/* Commits, and brings the hosts to the records: at the end of a command, and for `apply`. */
#pragma once

#include "store/lab.h"

/* spark_commit(): commits, applies, and gives the report. The change is over in any case. */
spark_status commit_and_apply(spark_lab *lab, struct effects *effects, char **json);
/* Appends the ids of a host list. NULL is all servers and enrolled nodes. */
spark_status hosts_named(spark_lab *lab, const char *hosts, integers *ids);
