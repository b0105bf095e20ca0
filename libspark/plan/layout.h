/* The folders that a server holds, with their owners and modes. */
#pragma once

#include "remote/reply.h"
#include "remote/script.h"
#include "store/lab.h"
#include "store/model.h"

/* Sets $folders and $locked_folders, the input of host/folders.pl. */
void want_folders(struct script *script, const struct model *model, const struct server *server);
/* Within a change: holds the folders that the server could not make right, and frees the others. */
MUST_USE spark_status record_wrong_folders(spark_lab *lab, int64_t server_id,
                                           const struct reply *reply);
/* Sets the variables that `filesystem_is_away` reads. */
MUST_USE spark_status describe_mounts(struct script *script, const struct server *server);
