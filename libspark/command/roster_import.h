/* Makes a group's members from a roster: first the slow part, then the records. */
#pragma once

#include "command/members.h"
#include "import/roster.h"

struct roster_import {
    const char *path;
    struct roster roster;
    struct search_result found;
    /* With a directory: for each row of the roster's three lists, its person, or why not. */
    integers positions, unclear_positions, left_positions;
};

void roster_import_free(struct roster_import *import);
/* Reads the file and looks its people up. */
spark_status roster_import_read(const struct sources *sources, const char *group, const char *path,
                                const char *column, const char *map_path,
                                struct roster_import *import);
/* Within the change: replaces the members that rosters gave, or only adds to them. */
spark_status roster_import_record(const struct sources *sources, const struct roster_import *import,
                                  const struct group_row *group, bool only_adds);
