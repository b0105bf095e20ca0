/* A server's export rules: what the records add to them, and the check that they are in force. */
#pragma once

#include "policy/shares.h"
#include "remote/reply.h"
#include "remote/script.h"
#include "store/lab.h"

/* shares_of_server(), with ids where the backend needs them. Within a change, it makes new ones. */
spark_status shares_with_ids(spark_lab *lab, const struct model *model, const struct server *server,
                             shares *list);
/*
 * Sets $withdraws_rules, and if so $interim_exports: what this model and all records that the
 * server may be enforcing allow. A site's template may render that as no text at all.
 */
spark_status server_describe_interim(spark_lab *lab, struct script *script,
                                     const struct model *model, const struct server *server);
/* Within a change: holds the folders that the server could not make right, and frees the others. */
spark_status record_wrong_folders(spark_lab *lab, int64_t server_id, const struct reply *reply);

enum server_answer {
    SERVER_AGREES,
    SERVER_SILENT,  /* it cannot be asked from here */
    SERVER_DIFFERS, /* its export list is not the wanted one */
};

/* Asks the NFS server itself. Unless it agrees, `detail` says more. */
spark_status server_read_back(spark_lab *lab, const struct model *model,
                              const struct server *server, const char *address,
                              enum server_answer *answer, struct buffer *detail);
