/* A server's script. */
#pragma once

#include "plan/input.h"
#include "policy/shares.h"

/* Appends the functions and the wanted state. The shares are the server's, with their ids. */
spark_status server_describe(struct script *script, const struct model *model,
                             const struct plan_input *input, const struct server *server,
                             const shares *list);

/* Includes server/space.sh, and sets its variables for those of the folders that the server has. */
void limits_describe(struct script *script, const struct server *server, const usages *folders);
/* Sets the variables that `filesystem_is_away` reads. */
void describe_mounts(struct script *script, const struct server *server);

/* Whether the server has an audited export, and a backend that can be traced. */
bool tracer_is_wanted(const struct model *model, const struct server *server);
/* Defines put_tracer and remove_tracer, and declares their files. */
void tracer_describe(struct script *script, const struct model *model, const struct server *server);
