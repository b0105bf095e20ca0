#include "policy/stay.h"

#include "base/date.h"

bool end_yields_to_courses(const struct user_row *user, const struct standing *standing,
                           int64_t ends_at, bool is_adding)
{
    return ends_at && (is_adding || (user->kept_at && ends_at >= standing->own_end));
}

struct user_step user_next_step(const struct departure_row *user, bool belongs, int64_t grace_days,
                                int64_t keep_days)
{
    int64_t grace = user->grace_days < 0 ? grace_days : user->grace_days;
    /* A purge that was cut off is due again at once. */
    int64_t keep = streq(user->archive_phase, "stored") ? keep_days : 0;

    if (!user->is_archived)
        return (struct user_step){user->user_id, "archive", user->left_at + grace * MS_PER_DAY};
    if (belongs)
        return (struct user_step){user->user_id, "restore", user->archived_at};
    /* The original may still be there. */
    if (streq(user->archive_phase, "packed"))
        return (struct user_step){user->user_id, "archive", user->archived_at};
    return (struct user_step){user->user_id, user->is_held ? NULL : "purge",
                              user->archived_at + keep * MS_PER_DAY};
}
