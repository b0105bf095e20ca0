#include "storage/folder.h"

#include "base/names.h"
#include "host/errand.h"

spark_status server_resolve_folder(spark_lab *lab, int64_t server_id, struct buffer *path)
{
    AUTO_MODEL(model);
    AUTO_SCRIPT(script, lab);
    AUTO_REPLY(reply);

    TRY(model_load_now(lab, &model));
    const struct server *server = model_find(&model.servers, server_id);
    if (!server || !server->host.enrolled)
        return SPARK_OK;
    script_include(&script, "host/common.sh");
    script_set_buffer(&script, "path", path);
    script_include(&script, "server/resolve.sh");
    TRY(run_errand(&server->host, &script, &reply));

    const char *real = reply_fact(&reply, "folder");
    if (!real)
        return lab_fail(lab, SPARK_INVALID,
                        "bad folder '%s': %s has no such folder; leave --path out to have one made",
                        buffer_text(path), server->host.name);
    buffer_truncate(path, 0);
    return data_path_parse(real, path, &lab->error);
}
