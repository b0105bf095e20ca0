/* What a planner has found out about a host that the records keep. */
#pragma once

#include "plan/results.h"
#include "policy/restore.h"

struct found_account {
    char *name;
    int64_t id;         /* -1 for one that is named in a rule, but has no account there */
    bool is_privileged; /* as good as root */
};

typedef VECTOR(struct found_account) found_accounts;

/* Each pass of a planner starts with an empty one. */
struct findings {
    struct stamp stamp;
    bool is_ahead; /* the host has seen newer records than these */

    found_accounts accounts; /* its own; none unless all are known */
    found_accounts groups;   /* with the gids that a user could have */

    bool has_addresses;
    strings addresses; /* of now or of its next boot; some have a prefix */
    strings ports;     /* "ADDRESS INTERFACE", for those of now */

    bool has_checked_folders;
    strings wrong_folders; /* homes and exports that could not be made right */

    bool needs_keytab;
    int64_t size_bytes, free_bytes; /* of the homes' filesystem; 0 if unknown */
    struct results results;
};

void findings_free(struct findings *findings);
