/* Kerberos on a host: the realm's settings, the keytab that it must have, and secure NFS. */
#pragma once

#include "remote/script.h"
#include "store/model.h"

MUST_USE spark_status kerberos_describe_node_code(struct script *script);
MUST_USE spark_status kerberos_describe_node(struct script *script, const struct model *model,
                                             const struct node *node);
MUST_USE spark_status kerberos_describe_server(struct script *script, const struct model *model,
                                               const struct server *server);
