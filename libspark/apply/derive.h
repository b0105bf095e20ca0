/* What follows from the records is itself recorded, at the end of every transaction. */
#pragma once

#include "policy/user_state.h"

/* How a user stands by the records as they are, even within a change that has not been derived. */
spark_status standing_load(spark_lab *lab, int64_t user_id, struct standing *standing);

/* From now on, changes pass over those whose homes are gone; see recent_users in db/. */
spark_status set_archived_aside(spark_lab *lab);

/* Terms' phases, users' and nodes' states, and the holds on nodes. */
spark_status derive_states(spark_lab *lab);
/* The server of each home and export, and each node's storage address, its hold and its targets. */
spark_status derive_places(spark_lab *lab);
