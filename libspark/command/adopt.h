/* The two halves of `adopt`. Each looks first, and records only when it is told to take. */
#pragma once

#include "apply/execution.h"
#include "import/exports_file.h"

struct adoption {
    spark_lab *lab;
    struct effects *effects;
    struct model model;
    const struct server *server; /* NULL while none is recorded */
    const struct host *host;     /* the server, or else this machine */
    struct buffer managers;      /* its accounts that must not be locked out */
    bool may_chown;
    bool takes_orphans;
    strings skipped;   /* the names that are to be left */
    strings names;     /* all that were met */
    const char *homes; /* the real path of the folder of homes, if one was given */
    json_t *findings;
};

enum adopt_action {
    ACTION_TAKE,
    ACTION_LEAVE,
    ACTION_MANAGED, /* an earlier run has taken it */
};

/* A row of the answer. */
struct finding {
    const char *kind;
    const char *name;
    const char *path;
    const char *client; /* these two are an export's */
    const char *options;
    int64_t uid; /* of the folder; -1 if it is missing */
    const strings *flags;
    enum adopt_action action;
    const struct buffer *detail;
};

spark_status adoption_report(struct adoption *adoption, const struct finding *finding);
/* Keeps a host's text past the plan, made safe for a terminal. NULL stays NULL. */
const char *adoption_keep(struct plan *plan, strings *texts, const char *text);
/* Appends why the folder cannot be exported beside all else on the server, if it cannot. */
void adoption_check_overlap(const struct adoption *adoption, const char *path, struct buffer *why);

struct old_exports {
    struct exports_file file;
    strings texts; /* from the server */
    VECTOR(struct old_export) list;
};

void old_exports_free(struct old_exports *exports);
/* `path` is NULL for all of the server's own files. */
spark_status exports_survey(struct adoption *adoption, const char *path,
                            struct old_exports *exports);
/* Appends why the homes cannot be taken, if their old rules demand more than the server would. */
spark_status exports_check_homes(const struct adoption *adoption, const char *path,
                                 struct buffer *why);
spark_status exports_take(const struct adoption *adoption, const struct old_exports *exports);

struct old_homes {
    strings texts; /* from the server */
    VECTOR(struct old_home) list;
    const char *mount_point;
    struct buffer obstacle; /* why the folder as a whole cannot be taken */
};

void old_homes_free(struct old_homes *homes);
spark_status homes_survey(struct adoption *adoption, const char *path, struct old_homes *homes);
/* Starts the change. */
spark_status homes_take(const struct adoption *adoption, const struct old_homes *homes);
/* Commits what is recorded, if there are owners to change, and then changes them. */
spark_status homes_change_owners(const struct adoption *adoption, const struct old_homes *homes);
