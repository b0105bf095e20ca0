/* Gives hosts their keytabs, and takes removed hosts out of the realm. */
#pragma once

#include "store/lab.h"
#include "store/model.h"

/*
 * Follows a visit to the hosts, so that it delays no revocation. `wanting` are those that answered
 * with the fact "needs-keytab", and `provided` gets those that have one now. Trouble with the realm
 * or a host is a warning. It starts outside a transaction, and may leave one open.
 */
MUST_USE spark_status keytabs_provide(spark_lab *lab, const struct effects *effects,
                                      const struct model *model, const integers *wanting,
                                      integers *provided);
