#include "audit/tracer.h"

spark_status tracer_describe(struct script *script, const struct model *model,
                             const struct server *server)
{
    (void)model;
    (void)server;
    script_include(script, "audit/tracer.sh");
    return script_check(script);
}
