#include "policy/user_state.h"

#include "store/model.h"

static bool is_past(int64_t end, int64_t now)
{
    return end && end <= now;
}

/*
 * An end date that `user add` gave, at kept_at, lasts through the courses that list the user and
 * those that they were put in afterwards. Any other cuts them short.
 */
static bool puts_off_own_end(const struct user_facts_row *user,
                             const struct membership_facts_row *membership)
{
    return user->ends_at && user->kept_at && membership->term_end &&
           (!membership->is_manual || membership->made_at > user->kept_at);
}

/* The memberships that are not over count from their first start to their last end. */
static void add_membership(struct standing *standing, int64_t start, int64_t end)
{
    bool is_first = !standing->has_memberships;

    if (is_first || start < standing->starts_at)
        standing->starts_at = start;
    if (is_first || !end || (standing->memberships_end && end > standing->memberships_end))
        standing->memberships_end = end;
    standing->has_memberships = true;
}

static const char *state_of(const struct user_facts_row *user, bool belongs)
{
    /* Someone who comes back waits for their archive, or after a purge starts anew. */
    if (user->archive_phase && !streq(user->archive_phase, "purged"))
        return "archived";
    if (!belongs)
        return user->archive_phase ? "purged" : "removed";
    if (user->suspended || user->disabled || user->is_moving || user->is_changing_uid)
        return "suspended";
    return "active";
}

struct standing user_standing(const struct user_facts_row *user,
                              const struct membership_facts_row *memberships, size_t count,
                              int64_t now)
{
    struct standing standing = {.own_end = user->ends_at};

    for (size_t i = 0; i < count; i++) {
        int64_t end = sooner_end(memberships[i].ends_at, memberships[i].term_end);
        if (puts_off_own_end(user, &memberships[i]) && end > standing.own_end)
            standing.own_end = end;
        if (!is_past(end, now))
            add_membership(&standing, memberships[i].term_start, end);
    }
    standing.belongs = !user->removed && !is_past(standing.own_end, now) &&
                       (user->by_hand || standing.has_memberships);
    standing.state = state_of(user, standing.belongs);

    bool is_here = standing.belongs && !streq(standing.state, "archived");
    if (!is_here || (user->by_hand && !is_past(user->ends_at, now)))
        standing.starts_at = 0;
    if (is_here)
        standing.ends_at =
            sooner_end(standing.own_end, user->by_hand ? 0 : standing.memberships_end);
    /* Grace counts from an end date that has passed, however late a transaction sees it. */
    else if (streq(standing.state, "removed") && is_past(user->recorded_end, now))
        standing.ends_at = user->recorded_end;
    return standing;
}
