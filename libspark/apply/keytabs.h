/* Gives hosts their keytabs, and takes removed hosts out of the realm. */
#pragma once

#include "store/lab.h"
#include "store/model.h"

/*
 * Follows the hosts' runs, so that it delays no revocation. `wanting` are those that were found
 * to need a keytab, and `provided` gets those that have one now. An error of the realm
 * or a host is a warning. It starts outside a transaction, and may leave one open.
 */
spark_status keytabs_provide(spark_lab *lab, const struct effects *effects,
                             const struct model *model, const integers *wanting,
                             integers *provided);

/* Gives hosts new keys, and leaves a change open. Those that fail are named in the effects. */
spark_status keytabs_rotate(spark_lab *lab, struct effects *effects, const struct model *model,
                            const integers *host_ids, const spark_option *options);
