/* The checks of a command's change: whose work, term or right to write it would end. */
#pragma once

#include "policy/losses.h"
#include "store/lab.h"

/* Refuses a change that puts readers and writers together where the server cannot part them. */
spark_status check_modes(spark_lab *lab, const struct effects *effects, const struct model *model);

struct node_at_risk {
    struct node_loss loss;
    bool loses_scratch;
};

struct losses {
    struct model past;
    VECTOR(struct node_at_risk) nodes; /* which must be asked who has work there */
    strings sentences;                 /* each names people, and what they lose */
};

void losses_free(struct losses *losses);

/* From the records, within the open change, once `model` is derived from it. */
spark_status losses_find(spark_lab *lab, const struct effects *effects, const struct model *model,
                         struct losses *losses);
/* No transaction may be open. */
spark_status losses_ask_nodes(spark_lab *lab, struct losses *losses);
