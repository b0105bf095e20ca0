/* The wanted state of every host, worked out at the end of a transaction. */
#pragma once

#include "apply/plan_input.h"
#include "plan/node.h"
#include "plan/server.h"
#include "policy/restore.h"

struct desired {
    struct model model;
    struct plan_input input;
    struct wanted_nodes nodes;
    struct stamp stamp;
    integers affected; /* ids of the hosts whose wanted state this transaction has changed */
};

void desired_free(struct desired *desired);

/*
 * Within the open change: records what follows from it, loads the model, and marks the hosts whose
 * wanted state is new as pending.
 */
spark_status desired_update(spark_lab *lab, struct desired *desired);
/* What a server that has these records says that it has seen. */
spark_status stamp_of_records(spark_lab *lab, struct stamp *stamp);
/* So that no number in it is given out again. */
spark_status stamp_raise_records(spark_lab *lab, const struct stamp *stamp);
/* Only reads. An earlier time serves to take sparklab's files off a host removed since. */
spark_status desired_load(spark_lab *lab, int64_t time, struct desired *desired);
spark_status desired_server(spark_lab *lab, const struct desired *desired,
                            const struct server *server, struct wanted_server *wanted);
