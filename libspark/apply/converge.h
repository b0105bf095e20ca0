/* Brings hosts to the committed records, and records what they answered. */
#pragma once

#include "apply/desired.h"

/*
 * Visits these hosts and every pending server, and then those for which the answers changed
 * something. `desired` is replaced on the way. The results go into the change. With `force`,
 * records that are older than what a host has seen are made to count.
 */
MUST_USE spark_status converge(spark_lab *lab, struct desired *desired, const integers *host_ids,
                               bool force);
struct visit;
/* Records the addresses that a node has reported, if it has. */
MUST_USE spark_status record_seen_addresses(spark_lab *lab, const struct visit *visit);
/*
 * Takes sparklab's files off removed hosts. Those that have failed before are tried only if the
 * change names them, or applies to all.
 */
MUST_USE spark_status clean_removed_hosts(spark_lab *lab);
/* For a plan: reports the removed hosts that are pending, and adds their names. */
MUST_USE spark_status foretell_cleaning(spark_lab *lab, strings *differing);
/* The object for the caller: the change's entries and host results, and the hosts still pending. */
MUST_USE spark_status give_report(spark_lab *lab, char **json);
/*
 * SPARK_MISMATCH, naming them, if a server is pending, or one of these nodes (NULL for any).
 * Removed hosts count with NULL, or if the change applies to all.
 */
MUST_USE spark_status fail_if_pending(spark_lab *lab, const integers *host_ids, bool servers_only);
/* The same, but not for a host that has this generation and only lacks another command's change. */
MUST_USE spark_status fail_if_behind(spark_lab *lab, int64_t generation, const integers *host_ids,
                                     bool servers_only);
