#include "plan/server.h"

#include <inttypes.h>

#include "backend/nfs/backend.h"
#include "plan/accounts.h"
#include "plan/identity.h"

void describe_mounts(struct script *script, const struct server *server)
{
    script_set(script, "mount_point", server->mount_point);
    script_set(script, "homes_mount_point", server->homes_mount_point);
}

void limits_describe(struct script *script, const struct server *server, const usages *folders)
{
    AUTO_BUFFER(lines);

    EACH (folder, folders) {
        if (folder->server != server || !streq(server->quota_backend, "xfs"))
            continue;
        if (folder->user)
            buffer_printf(&lines, "home\t%s/%s\t%" PRId64, server->homes, folder->user->login,
                          folder->user->project_id);
        else
            buffer_printf(&lines, "export\t%s\t%" PRId64, folder->export->path,
                          folder->export->project_id);
        buffer_printf(&lines, "\t%" PRId64 "\t%" PRId64 "\n",
                      folder->limit_bytes / 1024 + (folder->limit_bytes % 1024 != 0),
                      folder->limit_files);
    }
    script_include(script, "server/space.sh");
    script_set_template(script, "watchdog_program", "server/watchdog.pl", NULL);
    script_set(script, "homes", server->homes);
    script_set_buffer(script, "quotas", &lines);
    if (lines.length) {
        script_set_template(script, "tagging_program", "server/tagging.pl", NULL);
        script_set_template(script, "quotas_program", "server/quotas.pl", NULL);
    }
}

void wanted_server_free(struct wanted_server *wanted)
{
    wanted_free(&wanted->state);
}

spark_status wanted_server_make(struct wanted_server *wanted, const struct model *model,
                                const struct plan_input *input, const struct server *server,
                                const shares *list)
{
    (void)model, (void)input, (void)server, (void)list;
    return wanted_finish(&wanted->state);
}

void plan_server(struct plan *plan, const struct wanted_server *wanted, const struct order *order,
                 struct findings *findings)
{
    (void)wanted, (void)order, (void)findings;
    plan_problem(plan, "servers have no planner yet");
}
