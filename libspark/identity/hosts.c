#include "identity/hosts.h"

#include "identity/sssd.h"

spark_status identity_describe_node_code(struct script *script)
{
    script_include(script, "identity/main.sh");
    return sssd_describe(script);
}

spark_status identity_describe_node(struct script *script, const struct model *model,
                                    const struct node *node)
{
    (void)model;
    (void)node;
    return script_check(script);
}

spark_status identity_describe_server(struct script *script, const struct model *model,
                                      const struct server *server)
{
    (void)model;
    (void)server;
    script_include(script, "identity/main.sh");
    return script_check(script);
}

spark_status identity_provide(spark_lab *lab, const struct model *model, const integers *host_ids)
{
    (void)lab;
    (void)model;
    (void)host_ids;
    return SPARK_OK;
}
