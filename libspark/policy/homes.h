/* Whose home may be archived, restored, purged, moved or given to another uid. */
#pragma once

#include "store/homes.sql.h"

enum home_step {
    HOME_ARCHIVE,
    HOME_RESTORE,
    HOME_PURGE,
    HOME_MOVE,
    HOME_REOWN,
};

enum home_obstacle {
    NO_OBSTACLE,
    USER_IS_HERE,
    USER_IS_HELD,
    HOME_IS_PURGED,
    HOME_IS_ARCHIVED,
    PURGE_IS_UNFINISHED,
    MOVE_IS_UNFINISHED,
};

/* `belongs` says that the user has a reason to be in the lab, whatever their state. */
enum home_obstacle home_obstacle(const struct home_row *home, bool belongs, enum home_step step);
/* Whether a step that has no obstacle has been done already. */
bool home_step_is_done(const struct home_row *home, enum home_step step);
/* When the user left, which tells one time of being away from the next. 0 if they are not away. */
int64_t home_away_since(const struct home_row *home);
