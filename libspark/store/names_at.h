/* Whom a uid, a login, an address or a path meant at some time. */
#pragma once

#include "store/db.h"

struct span {
    char *key;
    char *name;
    int64_t number;
    int64_t from, to;
};

/* Sorted by key. */
typedef VECTOR(struct span) spans;

struct history {
    spans by_uid;     /* name: the login */
    spans by_login;   /* number: the uid */
    spans by_address; /* name: the node */
    spans by_label;   /* name: the folder that Ganesha shows under that path */
    spans by_folder;  /* name: the export; number: its server's id */
};

MUST_USE spark_status history_load(spark_lab *lab, struct history *history);
void history_free(struct history *history);

/* NULL when the key meant nothing then. */
const struct span *span_at(const spans *list, const char *key, int64_t time);
/* The export of this server that held the path then, or NULL. */
const char *export_at(const struct history *history, int64_t server_id, const char *path,
                      int64_t time);
