/* What hosts need to know the directory's people and to use Kerberos. */
#pragma once

#include "remote/script.h"
#include "store/model.h"

/* The part that all nodes share. It defines put_identity and remove_identity. */
MUST_USE spark_status identity_describe_node_code(struct script *script);
MUST_USE spark_status identity_describe_node(struct script *script, const struct model *model,
                                             const struct node *node);
/* Defines the same two shell functions for a server. */
MUST_USE spark_status identity_describe_server(struct script *script, const struct model *model,
                                               const struct server *server);
