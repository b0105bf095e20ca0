/* What hosts need to use Kerberos. */
#pragma once

#include "plan/input.h"

/* The part that all nodes share. */
void kerberos_describe_node_code(struct script *script);
void kerberos_describe_node(struct script *script, const struct model *model, const struct plan_input *input, const struct node *node);
void kerberos_describe_server(struct script *script, const struct model *model, const struct plan_input *input, const struct server *server);
