#include "plan/server.h"

#include "backend/nfs/backend.h"
#include "plan/accounts.h"
#include "plan/identity.h"

spark_status server_describe(struct script *script, const struct model *model,
                             const struct plan_input *input, const struct server *server,
                             const shares *list)
{
    const struct backend *backend = backend_of(server);
    const char *exports_file =
        backend->exports_file ? backend->exports_file : server->custom.exports_file;
    AUTO(host_people, people);

    AUTO_BUFFER(exports);
    AUTO_BUFFER(no_exports);

    TRY(host_people_find(model, server, server->also_node, &people, script->error));
    TRY(backend->render(script->settings, server, list, &exports, script->error));
    TRY(backend->render(script->settings, server, &(shares){0}, &no_exports, script->error));

    limits_describe(script, server, &input->limits);
    script_include_common(script);
    script_include(script, backend->script);
    script_include(script, "server/folders.sh server/main.sh");
    script_set(script, "role", "server");
    script_set(script, "ssh_user", server->host.ssh_user);
    describe_mounts(script, server);
    script_set(script, "exports_file", exports_file);
    script_set_buffer(script, "no_exports", &no_exports);
    script_set_template(script, "common_members_program", "server/common-members.pl", NULL);
    if (backend->describe)
        backend->describe(script, model, server);
    want_accounts(script, model, &people);
    want_folders(script, model, server);
    script_include(script, "identity/main.sh");
    kerberos_describe_server(script, model, input, server);
    tracer_describe(script, model, server);
    script_want(script, HOST_FILE("exports", exports_file), &exports);
    return script_check(script);
}
