/* SSSD on the nodes, which looks the directory's people up and checks their passwords. */
#pragma once

#include "plan/input.h"

/* Whether sparklab writes its configuration. */
bool sssd_is_managed(const struct settings *settings);
/* Whether the nodes have SSSD, sparklab's or by the settings the site's own. */
bool sssd_is_used(const struct settings *settings);
/* Settings that cannot be used become each node's problem, so that they block no other change. */
void sssd_describe(struct script *script, const struct sssd_files *files);
void sssd_describe_node(struct script *script, const struct model *model, const strings *local_logins, const struct node *node);
