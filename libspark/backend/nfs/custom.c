/* Any other NFS server, driven by the site's template and commands. */
#include "backend/nfs/backend.h"
#include "backend/nfs/export_template.h"

static spark_status render(const struct settings *settings, const struct server *server,
                           const shares *list, struct buffer *out, struct error *error)
{
    (void)settings;
    return export_template_fill(server->custom.template, list, out, error);
}

static void describe(struct script *script, const struct model *model, const struct server *server)
{
    (void)model;
    script_set(script, "check_command", server->custom.check);
    script_set(script, "reload_command", server->custom.reload);
}

#define CUSTOM(...)                                                                                \
    {                                                                                              \
        .name = "custom", .script = "server/custom.sh", .nfs_version = "4.1",                      \
        .describe = describe, .render = render, __VA_ARGS__                                        \
    }

static const struct backend *variant_for(const struct server *server)
{
    static const struct backend variants[2][2] = {
        {CUSTOM(), CUSTOM(.needs_ids = true)},
        {CUSTOM(.mounts_by_label = true), CUSTOM(.mounts_by_label = true, .needs_ids = true)},
    };
    const char *template = server->custom.template;

    return &variants[template_uses(template, "pseudo")][template_uses(template, "id")];
}

const struct backend custom_backend = CUSTOM(.variant_for = variant_for);
