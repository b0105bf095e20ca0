/* Where a server's events come from: mountd's log, and the unit that traces audited exports. */
#pragma once

#include "steps/plan.h"
#include "steps/wanted.h"
#include "store/model.h"

struct wanted_tracer {
    bool traces;
    const char *untraceable; /* the names of audited exports that its backend cannot trace */
};

/* Whether the server has an audited export, and a backend that can be traced. */
bool tracer_is_wanted(const struct model *model, const struct server *server);
struct wanted_tracer want_tracer(struct wanted *wanted, const struct model *model,
                                 const struct server *server);
/* A tracer that will not start leaves the server pending, and holds up no other step. */
void plan_tracer(struct plan *plan, const struct wanted *wanted,
                 const struct wanted_tracer *tracer);
/* What has been traced stays on the server, like all data. */
void plan_no_tracer(struct plan *plan, const struct wanted *wanted);
