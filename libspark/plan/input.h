/* What the wanted state depends on, besides the model and the settings. apply/ loads it. */
#pragma once

#include "store/deadlines.sql.h"
#include "store/hand_ins.sql.h"
#include "store/model.h"
#include "store/repository.sql.h"

/* A home or an export, with its limits. apply/usage.h measures it. */
struct usage {
    const struct user *user; /* one of these two is NULL */
    const struct export *export;
    const struct server *server;
    bool measured; /* false where no quotas are kept, or the server did not answer */
    int64_t used_bytes, used_files;
    int64_t limit_bytes, limit_files; /* by the records; 0 is no limit */
};

typedef VECTOR(struct usage) usages;

/* The content of files that the settings name. */
struct sssd_files {
    struct buffer authority; /* directory.ca_file */
    struct buffer password;  /* sssd.password_file */
    struct buffer client;    /* sssd.cert_file, and its key */
    bool is_own_password;    /* sparklab itself binds with that password */
    bool is_own_key;         /* or with that key */
    struct error error;      /* has a reason if one cannot be read */
};

struct plan_input {
    strings purged;           /* "UID LOGIN" for every login that a purged user has had */
    strings local_logins;     /* of the users who are not from the directory */
    strings stale_keytabs;    /* Kerberos names of hosts that may lack their current keys */
    integers keeping_scratch; /* ids of nodes whose hand-over leaves scratch alone */
    integers held_projects;   /* of the homes that are under a hold */
    usages limits;
    struct hand_in_limit_rows hand_ins;
    struct deadline_rows deadlines;
    struct {
        struct buffer access; /* empty without a backup, or for a caller who may not read it */
        struct backup_archive_rows archives;
        struct backup_purge_rows purges;
        struct former_export_rows former_exports;
    } backup;
    struct sssd_files sssd;
    struct buffer realm_secret; /* empty for a caller who may not read it */
};
