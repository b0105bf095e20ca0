/* A server's export rules: what the records add to them, and the check that they are in force. */
#pragma once

#include "plan/server.h"
#include "store/lab.h"

/* shares_of_server(), with ids where the backend needs them. Within a change, it makes new ones. */
spark_status shares_with_ids(spark_lab *lab, const struct model *model, const struct server *server,
                             shares *list);
/* recall_rules() with those that the server last confirmed, where its backend needs them. */
spark_status recall_former_rules(spark_lab *lab, const struct server *server,
                                 struct wanted_server *wanted);
/* Within a change. They are kept only to explain why an export is missing. */
spark_status record_wrong_folders(spark_lab *lab, int64_t server_id,
                                  const struct findings *findings);

enum server_answer {
    SERVER_AGREES,
    SERVER_SILENT,  /* it cannot be asked from here */
    SERVER_DIFFERS, /* its export list is not the wanted one */
};

/* Asks the NFS server itself. Unless it agrees, `detail` says more. */
spark_status server_read_back(spark_lab *lab, const struct model *model,
                              const struct server *server, const char *address,
                              enum server_answer *answer, struct buffer *detail);
