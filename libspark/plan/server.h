/* A server's wanted state, and the steps to it. */
#pragma once

#include "plan/host.h"
#include "plan/input.h"
#include "policy/shares.h"
#include "steps/wanted.h"

struct wanted_server {
    struct wanted state;
};

void wanted_server_free(struct wanted_server *wanted);
/* `state` is set, and empty. The shares are the server's, with their ids, and are not kept. */
spark_status wanted_server_make(struct wanted_server *wanted, const struct model *model,
                                const struct plan_input *input, const struct server *server,
                                const shares *list);
/* All that follows plan_stamp(). */
void plan_server(struct plan *plan, const struct wanted_server *wanted, const struct order *order,
                 struct findings *findings);

/* Includes server/space.sh, and sets its variables for those of the folders that the server has. */
void limits_describe(struct script *script, const struct server *server, const usages *folders);
/* Sets the variables that `filesystem_is_away` reads. */
void describe_mounts(struct script *script, const struct server *server);

/* Whether the server has an audited export, and a backend that can be traced. */
bool tracer_is_wanted(const struct model *model, const struct server *server);
/* Defines put_tracer and remove_tracer, and declares their files. */
void tracer_describe(struct script *script, const struct model *model, const struct server *server);
