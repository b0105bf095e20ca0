/* What is next for a user who has left, as SQL over `current_users u`. */
#pragma once

#include "store/db.h"
#include "store/facts.h"

// clang-format off
#define STATE_ENDS_AT "(SELECT ends_at FROM user_states WHERE user_id = u.id AND " OPEN ")"
/* An end date counts before any transaction has seen it. */
#define USER_STATE "iif(" STATE_ENDS_AT " <= now(), 'removed', u.state)"
#define IS_HELD "EXISTS (SELECT 1 FROM user_holds WHERE user_id = u.id)"

/* NULL for someone who is here, is purged, or is kept from a purge by a hold. */
#define NEXT_STEP                                                                                  \
    "CASE " USER_STATE " WHEN 'removed' THEN 'archive' WHEN 'archived' THEN CASE"                  \
    " WHEN " USER_BELONGS " THEN 'restore'"                                                        \
    " WHEN (SELECT phase FROM archives WHERE user_id = u.id) = 'packed' THEN 'archive'"            \
    " WHEN NOT " IS_HELD " THEN 'purge' END END"

/* When that step is due. The arguments are the parameters that hold the two settings. */
#define STEP_DUE(grace_days, keep_days)                                                            \
    "CASE WHEN " USER_STATE " = 'removed' THEN"                                                    \
    " (SELECT coalesce(ends_at, valid_from) FROM user_states WHERE user_id = u.id AND " OPEN ")"   \
    " + 86400000 * coalesce((SELECT days FROM user_graces WHERE user_id = u.id), " grace_days ")"  \
    " WHEN " NEXT_STEP " IS NOT NULL THEN (SELECT made_at + iif(phase = 'stored' AND NOT "         \
    USER_BELONGS ", 86400000 * " keep_days ", 0) FROM archives WHERE user_id = u.id) END"
// clang-format on
