/* The state that listings give a node, as SQL over `current_nodes n`. */
#pragma once

#include "store/db.h"

// clang-format off
#define NODE_HAS_OWNER(condition)                                                                  \
    "EXISTS (SELECT 1 FROM assignments a JOIN user_states s USING (user_id)"                       \
    " WHERE a.node_id = n.id AND a." OPEN " AND s." OPEN " AND " condition ")"
#define NODE_IS_HELD(kind)                                                                         \
    "EXISTS (SELECT 1 FROM node_holds WHERE node_id = n.id AND kind = '" kind "' AND " OPEN ")"

#define NO_ACTIVE_OWNER "none of its owners is active"
/* Why nobody can work on a node that is in service, or NULL. */
#define NODE_CLOSED_BECAUSE                                                                        \
    "CASE WHEN n.state != 'ready' THEN NULL"                                                       \
    " WHEN " NODE_IS_HELD("handover") " THEN 'it has not confirmed that its last users are gone'"  \
    " WHEN " NODE_IS_HELD("address") " THEN 'another node may still have its storage address'"     \
    " WHEN " NODE_HAS_OWNER("a.ends_at <= now()") " THEN 'its assignment has ended'"               \
    " WHEN " NODE_HAS_OWNER("true") " AND NOT "                                                    \
    NODE_HAS_OWNER("s.state = 'active' AND (s.ends_at IS NULL OR s.ends_at > now())")              \
    " THEN '" NO_ACTIVE_OWNER "'"                                                         \
    " WHEN " NODE_IS_HELD("accounts") " AND NOT " NODE_HAS_OWNER("true")                           \
    " THEN 'it has local accounts that have not been accepted'"                                    \
    " WHEN n.storage_address IS NULL AND EXISTS (SELECT 1 FROM current_servers)"                   \
    " THEN 'it has no storage address' END"

/* The records call every node in service ready, whether or not it can be used. */
#define NODE_STATE                                                                                 \
    "CASE WHEN n.state != 'ready' THEN n.state WHEN n.unreachable THEN 'unreachable'"              \
    " WHEN " NODE_CLOSED_BECAUSE " IS NOT NULL THEN 'closed'"                                      \
    " WHEN n.trouble IS NOT NULL THEN 'pending' ELSE n.state END"
// clang-format on
