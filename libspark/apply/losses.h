/* Whose work, or whose term, a change would end. */
#pragma once

#include "store/lab.h"
#include "store/model.h"

/* A node that people lose, or that changes hands. */
struct stake {
    const struct node *node; /* of the past */
    struct bitset losers;    /* positions in the past's users */
    struct bitset keepers;   /* its new owners, likewise */
    bool changes_hands;
    bool keeps_scratch;
    bool is_removed;
};

struct losses {
    struct model past;
    VECTOR(struct stake) stakes;
    strings sentences; /* each names people, and what they lose */
};

void losses_free(struct losses *losses);

/*
 * From the records, within the open change, once it is settled. It finds nothing for a withdrawal
 * from named people, a sync, or an end date.
 */
MUST_USE spark_status losses_find(spark_lab *lab, const struct effects *effects,
                                  const struct model *model, struct losses *losses);
/* Asks the nodes at stake who has work there. No transaction may be open. */
MUST_USE spark_status losses_look(spark_lab *lab, struct losses *losses);
