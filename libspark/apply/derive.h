/* What follows from the records is itself recorded, at the end of every transaction. */
#pragma once

#include "policy/user_state.h"

/* In the order of the ids, so model_find() works on it. */
struct standings {
    struct standing *items;
    size_t count, capacity;
};

void standings_free(struct standings *all);
/* How users stand by the records as they are, even within a change that has not been derived. */
spark_status standings_load(spark_lab *lab, struct standings *all);
spark_status standing_load(spark_lab *lab, int64_t user_id, struct standing *standing);

/* Terms' phases, users' and nodes' states, and the holds on nodes. */
spark_status derive_states(spark_lab *lab);
/* The server of each home and export, each node's storage address, and the targets that it uses. */
spark_status derive_places(spark_lab *lab);
/* The holds for addresses that pass between nodes. It follows the last change of an address. */
spark_status derive_address_holds(spark_lab *lab);
