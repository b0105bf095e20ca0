/* Whether a server's NFS answers. A firewall may keep this machine from one that the nodes can use.
 */
#pragma once

#include "apply/survey.h"

/* Asks now, from this machine. */
bool nfs_answers(const struct server *server, struct error *error);
bool nfs_answers_a_node(const struct model *model, const surveys *list,
                        const struct server *server);
