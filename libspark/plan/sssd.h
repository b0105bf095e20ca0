/* SSSD on the nodes, which looks the directory's people up and checks their passwords. */
#pragma once

#include "remote/script.h"
#include "store/lab.h"
#include "store/model.h"

/* Whether the nodes have SSSD, sparklab's or by the settings the site's own. */
bool sssd_is_used(const spark_lab *lab);
/* Settings that cannot be used become each node's problem, so that they block no other change. */
MUST_USE spark_status sssd_describe(struct script *script);
MUST_USE spark_status sssd_describe_node(struct script *script, const struct model *model,
                                         const struct node *node);
