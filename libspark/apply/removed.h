/* A removed host is pending until it is cleaned, or given up. */
#pragma once

#include "store/lab.h"

/*
 * Takes sparklab's files off removed hosts. Those that have failed before are tried only if the
 * effects name them, or all hosts.
 */
spark_status clean_removed_hosts(spark_lab *lab, struct effects *effects);
