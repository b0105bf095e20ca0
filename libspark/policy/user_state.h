/* Whether someone is in the lab, in which state, and from when until when. */
#pragma once

#include "store/states.sql.h"

/* A start or an end of 0 is none. */
struct standing {
    const char *state; /* active, suspended, removed, archived or purged */
    int64_t starts_at; /* no access before this */
    int64_t ends_at;   /* for someone who is removed, the end date by which they left */

    bool belongs;            /* has a reason to be in the lab, now or in a term to come */
    int64_t own_end;         /* their own end date, which courses may have put off */
    bool has_memberships;    /* that count now, or will */
    int64_t memberships_end; /* when the last of those is over */
};

/* `memberships` are the user's open ones. */
struct standing user_standing(const struct user_facts_row *user,
                              const struct membership_facts_row *memberships, size_t count,
                              int64_t now);
