#include "plan/tracer.h"

#define TRACER_FOLDER "/var/lib/sparklab-host/tracer/"

static bool is_knfsd(const struct server *server)
{
    return streq(server->backend, "knfsd");
}

bool tracer_is_wanted(const struct model *model, const struct server *server)
{
    EACH (export, &model->exports)
        if (export->server == server && export->audited && is_knfsd(server))
            return true;
    return false;
}

static struct host_file tracer_file(const char *path)
{
    return (struct host_file){.topic = "tracer", .path = path};
}

static const struct {
    const char *path;
    const char *template_name;
} programs[] = {
    {TRACER_FOLDER "trace.pl", "audit/trace.pl"},
    {TRACER_FOLDER "fields.pl", "audit/fields.pl"},
    {TRACER_FOLDER "probes.bt", "audit/probes.bt"},
};
static const char unit_path[] = "/etc/systemd/system/sparklab-trace.service";
static const char folders_path[] = TRACER_FOLDER "folders";

static void want_tracer(struct script *script, const struct buffer *folders)
{
    const struct template_value values[] = {
        {"spool_megabytes", script_setting(script, "audit.spool_megabytes")},
        {"coalesce_seconds", script_setting(script, "audit.coalesce_seconds")},
        {0},
    };

    for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
        script_want_template(script, tracer_file(programs[i].path), programs[i].template_name,
                             NULL);
    script_want(script, tracer_file(folders_path), folders);
    script_want_template(script, tracer_file(unit_path), "audit/sparklab-trace.service", values);
}

static void want_no_tracer(struct script *script)
{
    for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
        script_want_absent(script, tracer_file(programs[i].path));
    script_want_absent(script, tracer_file(folders_path));
    script_want_absent(script, tracer_file(unit_path));
}

spark_status tracer_describe(struct script *script, const struct model *model,
                             const struct server *server)
{
    const struct host_file mountd = {.topic = "mountd",
                                     .path = "/etc/nfs.conf.d/sparklab-audit.conf"};
    AUTO_BUFFER(folders);
    AUTO_BUFFER(untraceable);

    EACH (export, &model->exports) {
        if (export->server == server && export->audited && is_knfsd(server))
            buffer_printf(&folders, "%s\n", export->path);
        else if (export->server == server && export->audited)
            buffer_add_item(&untraceable, ", ", export->name);
    }
    script_include(script, "audit/tracer.sh");
    script_set(script, "traced", folders.length ? "yes" : "");
    script_set_buffer(script, "untraceable", &untraceable);
    if (folders.length || folders.failed)
        want_tracer(script, &folders);
    else
        want_no_tracer(script);
    if (is_knfsd(server))
        script_want_template(script, mountd, "audit/mountd.conf", NULL);
    else
        script_want_absent(script, mountd);
    return script_check(script);
}
