/* What follows from the records is itself recorded, at the end of every transaction. */
#pragma once

#include "store/lab.h"

/* Users' and nodes' states, and the holds on nodes. */
MUST_USE spark_status derive_states(spark_lab *lab);
/* The server of each home and export, each node's storage address, and the targets that it uses. */
MUST_USE spark_status derive_places(spark_lab *lab);
