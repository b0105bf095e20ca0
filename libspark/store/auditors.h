/* Lets the group in audit.group read the records and the events, and nothing else. */
#pragma once

#include "store/lab.h"

/* SPARK_INVALID if the setting names a group that this machine does not know. */
spark_status auditors_find_gid(spark_lab *lab, gid_t *gid);
/* Gives the state folder and the databases to that group, or without one back to their owner's. */
spark_status auditors_admit(spark_lab *lab);
