/* Follows a host to its new address, as after a new DHCP lease. */
#pragma once

#include "apply/batch.h"

/*
 * Records what a run has shown of its host's addresses. True in `moved` if exports must follow.
 * The run of a node fails if that has lost its storage address.
 */
spark_status record_seen_addresses(spark_lab *lab, struct host_run *run, bool *moved);
