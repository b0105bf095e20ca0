/* What a server runs to trace access to its audited exports. */
#include "backend/nfs/backend.h"
#include "plan/server.h"

#define TRACER_FILE(name) SCRIPT_FILE("tracer", "/var/lib/sparklab-host/tracer/" name)

bool tracer_is_wanted(const struct model *model, const struct server *server)
{
    EACH (export, &model->exports)
        if (export->server == server && export->audited)
            return backend_of(server)->is_in_kernel;
    return false;
}

void tracer_describe(struct script *script, const struct model *model, const struct server *server)
{
    bool is_wanted = tracer_is_wanted(model, server);
    AUTO_BUFFER(folders);
    AUTO_BUFFER(untraceable);

    EACH (export, &model->exports) {
        if (export->server != server || !export->audited)
            continue;
        if (is_wanted)
            buffer_printf(&folders, "%s\n", export->path);
        else
            buffer_add_item(&untraceable, ", ", export->name);
    }
    script_include(script, "audit/tracer.sh");
    script_set_flag(script, "traced", is_wanted);
    script_set_buffer(script, "untraceable", &untraceable);
    script_want_template_if(script, is_wanted, TRACER_FILE("trace.pl"), "audit/trace.pl", NULL);
    script_want_template_if(script, is_wanted, TRACER_FILE("fields.pl"), "audit/fields.pl", NULL);
    script_want_template_if(script, is_wanted, TRACER_FILE("probes.bt"), "audit/probes.bt", NULL);
    script_want_if(script, is_wanted, TRACER_FILE("folders"), &folders);
    script_want_template_if(
        script, is_wanted, SCRIPT_FILE("tracer", "/etc/systemd/system/sparklab-trace.service"),
        "audit/sparklab-trace.service",
        VALUES({"spool_megabytes", script_setting(script, "audit.spool_megabytes")},
               {"coalesce_seconds", script_setting(script, "audit.coalesce_seconds")}));
    script_want_template_if(script, backend_of(server)->is_in_kernel,
                            SCRIPT_FILE("mountd", "/etc/nfs.conf.d/sparklab-audit.conf"),
                            "audit/mountd.conf", NULL);
}
