/* Calls to templates/snapshots/main.pl on a server, and the folder that a command names. */
#pragma once

#include "store/model.h"
#include "store/request.h"

enum {
    SNAPSHOT_ID_SIZE = 48
};

struct snapshot_call {
    const struct model *model;
    const struct server *server;
    const char *what; /* follows "cannot" */
    strings words;
    bool changes_owners;  /* so a home need not be its user's yet */
    bool is_fine_without; /* the program, which a server lacks before its first apply */
    strings lines;        /* the answer */
};

void snapshot_call_free(struct snapshot_call *call);
/* Adds words, which end with NULL, and makes the call. */
spark_status snapshot_call_run(spark_lab *lab, struct snapshot_call *call,
                               const char *const *words);
/* Replaces `columns` with those of a line, without escapes. There are at least `count`. */
spark_status snapshot_columns(spark_lab *lab, const char *line, size_t count, strings *columns);

/* A home or an export. */
struct subject {
    const char *kind, *name;
    int64_t project; /* 0 for none */
    const struct server *server;
};

/* From the options `home` and `export`. One that is needed must be named, and have a server. */
spark_status subject_from_options(spark_lab *lab, const struct model *model,
                                  const spark_option *options, bool is_needed,
                                  struct subject *subject);
/* Times are in seconds here, as on the server. Returns `out`. */
const char *snapshot_id(int64_t project, int64_t time, char out[SNAPSHOT_ID_SIZE]);
bool snapshot_id_parse(const char *text, int64_t *project, int64_t *time);
/* An object with id, time, server, subject and kind. NULL if memory has run out. */
json_t *snapshot_json(const struct subject *subject, int64_t time);
