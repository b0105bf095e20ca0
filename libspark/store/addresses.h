/* Exports go by address, so one that passes to another node is held until the first has let go. */
#pragma once

#include "store/lab.h"

/* Opens and closes those holds. It comes after the transaction's last change of an address. */
MUST_USE spark_status derive_addresses(spark_lab *lab);
/* Takes all the addresses that a node has just been seen with. */
MUST_USE spark_status addresses_note_seen(spark_lab *lab, int64_t node_id, const strings *seen);
/* Whether what hosts have answered could open or close a hold. */
MUST_USE spark_status addresses_are_passing(spark_lab *lab, int64_t *passing);
