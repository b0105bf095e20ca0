/* A server's script, and the check from outside that it has worked. */
#pragma once

#include "host/script.h"
#include "policy/shares.h"

/* The functions and the wanted state. For `witness`, see struct backend. */
MUST_USE spark_status server_describe(struct script *script, const struct model *model,
                                      const struct server *server, const char *witness);

struct withdrawal {
    bool needs_verdict; /* only the export list tells whether the server has taken it */
    integers seals;     /* if so, those of the rules that may meet the new groups */
    bool keeps_exports; /* so that a list without any of them shows no reload */
};

/*
 * Sets $withdraws_rules, and if so $interim_exports: what this model and all records that the
 * server may be enforcing allow. A site's template may render that as no text at all.
 */
MUST_USE spark_status server_describe_interim(struct script *script, const struct model *model,
                                              const struct server *server, const char *witness,
                                              struct withdrawal *withdrawal);

enum server_answer {
    SERVER_AGREES,
    SERVER_SILENT,   /* it cannot be asked from here */
    SERVER_DIFFERS,  /* its export list is not the wanted one */
    SERVER_UNSEALED, /* of a withdrawal only: the list shows neither old rules nor new */
};

/* Asks the NFS server itself. Unless it agrees, `detail` says more. */
MUST_USE spark_status server_read_back(spark_lab *lab, const struct model *model,
                                       const struct server *server, const char *address,
                                       const char *witness, enum server_answer *answer,
                                       struct buffer *detail);
/* The same between a withdrawal and the change of groups, when only too much access counts. */
enum server_answer server_read_back_withdrawal(const char *address,
                                               const struct withdrawal *withdrawal,
                                               struct buffer *detail);
