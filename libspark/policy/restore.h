/* Whether the records are older than what a host has seen, and what they would undo there. */
#pragma once

#include "base/json.h"
#include "store/model.h"

/* The numbers of a host's stamp, in its order. See plan/host.h. */
enum stamp_number {
    STAMP_GENERATION,
    STAMP_ID,
    STAMP_PROJECT,
    STAMP_GANESHA,
    STAMP_SIZE,
};

struct stamp {
    int64_t numbers[STAMP_SIZE];
};

/* How many of them a host is believed about: a user may have root on a node. */
size_t stamp_length(const struct host *host);
/* A node must not be able to push the generation to where no stamp is believed any more. */
bool stamp_is_credible(const struct host *host, const struct stamp *seen, const struct stamp *own);
bool stamp_is_ahead(const struct stamp *seen, const struct stamp *own);
/* No number goes down, or past what a uid can be. */
void stamp_raise(struct stamp *highest, const struct stamp *seen);

/* Whom a host lets in. Each list is sorted. */
struct host_access {
    strings groups;   /* GID:LOGIN,... */
    strings roots;    /* LOGIN */
    strings accounts; /* UID:LOGIN */
    strings homes;    /* UID:GID; a locked home is root's, and its group is the uid */
};

void host_access_free(struct host_access *access);
int64_t home_uid(const char *home);

struct differences {
    json_t *list;   /* each with host and detail */
    strings rooted; /* nodes on which someone has root whom the records do not know as such */
    integers taken; /* ids of assigned nodes that let others in than their owners, or may */
};

void differences_free(struct differences *differences);
/* Adds who would gain or lose something on the host, if the model came to count. */
spark_status differences_add(struct differences *differences, const struct model *model,
                             const struct host *host, const struct host_access *access,
                             struct error *error);
