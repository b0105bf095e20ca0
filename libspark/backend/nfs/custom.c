/* Any other NFS server, driven by the site's template and commands. */
#include "backend/nfs/backend.h"
#include "backend/nfs/export_template.h"

struct origin {
    spark_lab *lab;
    const struct server *server;
};

static spark_status number(const void *context, const struct share *share, int64_t *id)
{
    const struct origin *origin = context;

    return share_number(origin->lab, origin->server, share, id);
}

static spark_status render(spark_lab *lab, const struct server *server, const shares *list,
                           struct buffer *out)
{
    const struct share_numbering numbering = {number, &(struct origin){lab, server}};

    return export_template_fill(server->custom.template, list, &numbering, out, &lab->error);
}

static void describe(struct script *script, const struct model *model, const struct server *server)
{
    (void)model;
    script_set(script, "check_command", server->custom.check);
    script_set(script, "reload_command", server->custom.reload);
}

#define CUSTOM_BACKEND                                                                             \
    .name = "custom", .script = "server/custom.sh", .nfs_version = "4.1", .describe = describe,    \
    .render = render

const struct backend *custom_backend_of(const struct server *server)
{
    static const struct backend by_path = {CUSTOM_BACKEND};
    static const struct backend by_label = {CUSTOM_BACKEND, .mounts_by_label = true};

    return template_uses(server->custom.template, "pseudo") ? &by_label : &by_path;
}
