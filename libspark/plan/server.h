/* A server's wanted state, and the steps to it. */
#pragma once

#include "plan/backup.h"
#include "plan/export_rules.h"
#include "plan/identity.h"
#include "plan/realm.h"
#include "plan/snapshots.h"
#include "plan/tracer.h"

struct wanted_server {
    struct wanted state;
    struct wanted_rules rules;
    struct wanted_folders folders;
    struct wanted_identity identity;
    struct wanted_realm realm;
    struct wanted_tracer tracer;
    const char *logins; /* see want_logins() */
    struct wanted_backup backup;
};

void wanted_server_free(struct wanted_server *wanted);
/* `state` is set, and empty. It takes over the server's shares, which have their ids. */
spark_status wanted_server_make(struct wanted_server *wanted, const struct model *model,
                                const struct plan_input *input, const struct server *server,
                                shares *list);
/* All that follows plan_stamp(). */
void plan_server(struct plan *plan, const struct wanted_server *wanted, const struct order *order,
                 struct findings *findings);
