/* A server's script, and the check from outside that it has worked. */
#pragma once

#include "policy/shares.h"
#include "remote/script.h"

/* The functions and the wanted state. */
MUST_USE spark_status server_describe(struct script *script, const struct model *model,
                                      const struct server *server);

/*
 * What depends on the visit. Sets $withdraws_rules, and if so $interim_exports: what this model and
 * all records that the server may be enforcing allow. A site's template may render that as no text
 * at all.
 */
MUST_USE spark_status server_describe_interim(struct script *script, const struct model *model,
                                              const struct server *server);

enum server_answer {
    SERVER_AGREES,
    SERVER_SILENT,  /* it cannot be asked from here */
    SERVER_DIFFERS, /* its export list is not the wanted one */
};

/* Asks the NFS server itself. Unless it agrees, `detail` says more. */
MUST_USE spark_status server_read_back(spark_lab *lab, const struct model *model,
                                       const struct server *server, const char *address,
                                       enum server_answer *answer, struct buffer *detail);
