#include "plan/identity.h"

#include "plan/kerberos.h"
#include "plan/sssd.h"

spark_status identity_describe_node_code(struct script *script)
{
    script_include(script, "identity/main.sh");
    TRY(kerberos_describe_node_code(script));
    return sssd_describe(script);
}

spark_status identity_describe_node(struct script *script, const struct model *model,
                                    const struct node *node)
{
    TRY(sssd_describe_node(script, model, node));
    return kerberos_describe_node(script, model, node);
}

spark_status identity_describe_server(struct script *script, const struct model *model,
                                      const struct server *server)
{
    script_include(script, "identity/main.sh");
    return kerberos_describe_server(script, model, server);
}
