/* How a user's own end date counts, and what becomes of the home of someone who has left. */
#pragma once

#include "policy/user_state.h"
#include "store/users.sql.h"

/*
 * `user add` keeps someone until a date that yields to their courses, and so does putting that date
 * off. Any other date cuts them short.
 */
bool end_yields_to_courses(const struct user_row *user, const struct standing *standing,
                           int64_t ends_at, bool is_adding);

struct user_step {
    int64_t user_id;
    const char *step; /* "archive", "restore" or "purge"; NULL while a hold keeps the archive */
    int64_t due;
};

/* The days are the settings archive.grace_days and archive.keep_days. */
struct user_step user_next_step(const struct departure_row *user, bool belongs, int64_t grace_days,
                                int64_t keep_days);
