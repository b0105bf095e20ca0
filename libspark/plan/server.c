#include "plan/server.h"

#include "apply/model.h"
#include "backend/nfs/backend.h"
#include "plan/accounts.h"
#include "plan/identity.h"
#include "plan/layout.h"
#include "plan/tracer.h"
#include "store/attempts.h"

spark_status server_describe(struct script *script, const struct model *model,
                             const struct server *server)
{
    const struct backend *backend = backend_of(server);
    const char *exports_file =
        backend->exports_file ? backend->exports_file : server->custom.exports_file;
    spark_lab *lab = script->lab;
    AUTO_PEOPLE(people);
    AUTO_SHARES(list);
    AUTO_BUFFER(exports);
    AUTO_BUFFER(no_exports);

    TRY(host_people_find(model, server, server->also_node, &people, &lab->error));
    TRY(shares_of_server(model, server, &list, &lab->error));
    TRY(backend->render(lab, server, &list, &exports));
    TRY(backend->render(lab, server, &(shares){0}, &no_exports));

    script_include_common(script);
    script_include(script, backend->script);
    script_include(script, "server/folders.sh server/main.sh");
    script_set(script, "role", "server");
    script_set(script, "ssh_user", server->host.ssh_user);
    TRY(describe_mounts(script, server));
    script_set(script, "exports_file", exports_file);
    script_set_buffer(script, "no_exports", &no_exports);
    script_set_template(script, "common_members_program", "server/common-members.pl", NULL);
    if (backend->describe)
        backend->describe(script, model, server);
    want_accounts(script, model, &people);
    want_folders(script, model, server);
    TRY(identity_describe_server(script, model, server));
    TRY(tracer_describe(script, model, server));
    script_want(script, (struct host_file){"exports", exports_file, NULL, NULL}, &exports);
    return script_check(script);
}

/* Cuts `common` down to what the records of that time allowed too. */
static spark_status narrow_to_time(spark_lab *lab, const struct model *model,
                                   const struct server *server, int64_t clock, shares *common,
                                   bool *withdrawn)
{
    AUTO_MODEL(past);
    AUTO_SHARES(before);
    AUTO_SHARES(both);

    if (clock)
        TRY(model_load(lab, clock, &past));
    const struct server *then = model_find(&past.servers, server->host.id);
    if (then)
        TRY(shares_of_server(&past, then, &before, &lab->error));
    TRY(shares_of_server(model, server, &both, &lab->error));
    *withdrawn |= shares_keep_common(&both, &before);
    shares_keep_common(common, &both);
    return SPARK_OK;
}

spark_status server_describe_interim(struct script *script, const struct model *model,
                                     const struct server *server)
{
    const struct host *host = &server->host;
    spark_lab *lab = script->lab;
    AUTO_INTEGERS(clocks);
    AUTO_SHARES(common);
    AUTO_BUFFER(exports);
    bool withdrawn = false;

    if (host->applied_generation < host->wanted_generation) {
        TRY(attempts_before(lab, host->id, host->wanted_generation, &clocks));
        TRY(shares_of_server(model, server, &common, &lab->error));
    }
    EACH (clock, &clocks)
        TRY(narrow_to_time(lab, model, server, *clock, &common, &withdrawn));
    if (withdrawn)
        TRY(backend_of(server)->render(lab, server, &common, &exports));
    script_set(script, "withdraws_rules", withdrawn ? "yes" : "");
    script_set_buffer(script, "interim_exports", &exports);
    return script_check(script);
}
