/* Makes a group's members from a roster: first the slow part, then the records. */
#pragma once

#include "command/removal_limit.h"
#include "directory/directory.h"
#include "import/roster.h"

struct roster_import {
    const char *path;
    struct roster roster;
    struct search_result census;
    integers positions; /* with a directory: for each entry, its person in the census, or why not */
    integers unclear_positions; /* the same for the unclear rows */
    integers left_positions;    /* and for those who have left */
};

void roster_import_free(struct roster_import *import);
/* Reads the file and looks its people up. `directory` is NULL with local identity. */
MUST_USE spark_status roster_import_read(spark_lab *lab, struct directory *directory,
                                         const char *group, const char *path, const char *column,
                                         const char *map_path, struct roster_import *import);
/* Within the change: replaces the members that rosters gave, or without `brake` adds to them. */
MUST_USE spark_status roster_import_record(spark_lab *lab, const struct roster_import *import,
                                           int64_t group_id, const struct brake *brake);
/* With local identity: the user with this login, who is made if need be. */
MUST_USE spark_status local_user_ensure(spark_lab *lab, const char *login, int64_t *id);
