/* The limits that a server must enforce, and the room that it reports. */
#pragma once

#include "apply/usage.h"
#include "remote/reply.h"
#include "remote/script.h"

/* Adds the server's homes and exports, with their limits and no use yet. */
MUST_USE spark_status limits_load(spark_lab *lab, const struct model *model,
                                  const struct server *server, struct usage_report *report);
/* Includes server/space.sh, and sets its variables for this server's folders of the report. */
void limits_describe(struct script *script, const struct server *server,
                     const struct usage_report *report);
/* False when the reply says nothing, or nonsense, of the homes' filesystem. */
bool reply_space(const struct reply *reply, int64_t *size_bytes, int64_t *free_bytes);
MUST_USE spark_status record_space(spark_lab *lab, int64_t server_id, const struct reply *reply);
