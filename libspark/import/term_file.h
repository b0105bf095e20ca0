/* The INI file of `sparklab term onboard`. examples/fall26.ini shows every key. */
#pragma once

#include "base/file.h"
#include "base/vector.h"

enum {
    TERM_FILE_LIMIT = 1024 * 1024
};

struct term_course {
    char *name;          /* has passed check_name(), as have the pools and datasets */
    char *roster_path;   /* ready to open; NULL when the members come from `ldap_group` */
    char *column;        /* for struct roster_options; or NULL */
    char *map_path;      /* likewise */
    char *ldap_group;    /* a DN; NULL when there is a roster */
    strings staff;       /* have passed login_parse() */
    strings pools;       /* whose nodes all members may use */
    strings datasets;    /* exports that members may read */
    int64_t quota_bytes; /* -1 when not given; 0 is no limit */
    char *assign_pool;   /* each student gets a Spark of this pool; or NULL */
    bool assign_sudo;    /* and sudo on it */
    int line;
};

struct term_file {
    char *name; /* has passed check_name() */
    int64_t start;
    int64_t end;                        /* the first moment after the term; later than `start` */
    int64_t grace_days;                 /* -1 when not given */
    VECTOR(struct term_course) courses; /* at least one; their names differ */
};

/* Does not read the rosters that the file names. Free `term` after a failure too. */
spark_status term_file_read(const struct input *input, const char *timezone, int64_t now,
                            struct term_file *term, struct error *error);
void term_file_free(struct term_file *term);
