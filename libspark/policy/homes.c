#include "policy/homes.h"

#include "base/text.h"

enum home_obstacle home_obstacle(const struct home_row *home, bool belongs, enum home_step step)
{
    if (streq(home->state, "purged"))
        return step == HOME_PURGE || step == HOME_REOWN ? NO_OBSTACLE : HOME_IS_PURGED;
    if (step == HOME_ARCHIVE && is_one_of(home->state, "active|suspended"))
        return USER_IS_HERE;
    if (step == HOME_ARCHIVE && streq(home->phase, "purging"))
        return PURGE_IS_UNFINISHED;
    if (step == HOME_PURGE && (home->held_at || belongs))
        return home->held_at ? USER_IS_HELD : USER_IS_HERE;
    if (step == HOME_MOVE)
        return streq(home->state, "archived") ? HOME_IS_ARCHIVED : NO_OBSTACLE;
    if (home->copy_on || home->moving_to)
        return MOVE_IS_UNFINISHED;
    return step == HOME_REOWN && home->phase ? HOME_IS_ARCHIVED : NO_OBSTACLE;
}

bool home_step_is_done(const struct home_row *home, enum home_step step)
{
    return (step == HOME_ARCHIVE && streq(home->phase, "stored")) ||
           (step == HOME_RESTORE && !home->phase) ||
           (step == HOME_PURGE && streq(home->phase, "purged"));
}

int64_t home_away_since(const struct home_row *home)
{
    return is_one_of(home->state, "removed|archived") ? home->since : 0;
}
