/* What a server runs to witness access to its audited exports. */
#pragma once

#include "remote/script.h"
#include "store/model.h"

/* Whether the server has an audited export, and a backend that can be traced. */
bool tracer_is_wanted(const struct model *model, const struct server *server);
/* Defines put_tracer and remove_tracer, and declares their files. */
MUST_USE spark_status tracer_describe(struct script *script, const struct model *model,
                                      const struct server *server);
