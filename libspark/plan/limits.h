/* The limits that a server must enforce. */
#pragma once

#include "remote/script.h"
#include "store/model.h"

struct usage {
    const struct user *user; /* one of these two is NULL */
    const struct export *export;
    const struct server *server;
    bool measured; /* false where no quotas are kept, or the server did not answer */
    int64_t used_bytes;
    int64_t used_files;
    int64_t limit_bytes; /* by the records; 0 is no limit */
    int64_t limit_files;
};

typedef VECTOR(struct usage) usages;

/* Includes server/space.sh, and sets its variables for those of the folders that the server has. */
void limits_describe(struct script *script, const struct server *server, const usages *folders);
