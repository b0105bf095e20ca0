#include "apply/folder.h"

#include "apply/host_task.h"
#include "apply/management.h"
#include "apply/model.h"
#include "base/names.h"

spark_status server_resolve_folder(spark_lab *lab, int64_t server_id, struct buffer *path)
{
    AUTO_MODEL(model);
    AUTO_SCRIPT(script, lab);
    AUTO_REPLY(reply);

    TRY(model_load_now(lab, &model));
    const struct server *server = model_find(&model.servers, server_id);
    if (!server || !server->host.enrolled)
        return SPARK_OK;
    script_include(&script, "host/common.sh server/acls.sh");
    TRY(management_describe(lab, &script, &server->host));
    script_set(&script, "ssh_user", server->host.ssh_user);
    script_set_buffer(&script, "path", path);
    script_include(&script, "server/resolve.sh");
    

    spark_status status = host_task_run(lab, &server->host, &script, &reply);
    const char *real = reply_fact(&reply, "folder");
    const char *objection = reply_fact(&reply, "objection");
    AUTO_BUFFER(resolved);

    if (real && !lab->asked.no_apply)
        TRY(data_path_parse(real, &resolved, &lab->error));
    if (objection)
        return lab_fail(lab, UNSAFE, "%s is refused on %s: %s", buffer_text(path),
                        server->host.name, objection);
    /* The server may be off, or the folder not made yet. Apply looks again. */
    if (lab->asked.no_apply)
        return SPARK_OK;
    TRY(status);
    if (!real)
        return lab_fail(lab, BAD_VALUE,
                        "bad folder '%s': %s has no such folder; leave --path out to have one made",
                        buffer_text(path), server->host.name);
    buffer_truncate(path, 0);
    buffer_add_buffer(path, &resolved);
    return buffer_check(path, &lab->error);
}
