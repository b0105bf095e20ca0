/* What a server must export, and to whom, whatever its backend. */
#pragma once

#include "store/model.h"

struct client {
    const char *address;
    bool writable;
    int64_t squash_uid; /* 0 squashes only root; else every request acts as this uid and gid */
    int64_t squash_gid;
};

struct share {
    char *path;
    char *label; /* "home", "own/LOGIN", "share/NAME" or "staff/NAME/PART": they never nest */
    const char *security;
    int64_t id; /* its export id, for a backend that needs one; see apply/exports.h */
    VECTOR(struct client) clients; /* never empty, and sorted by address */
};

typedef VECTOR(struct share) shares;

/* Sorted by path. They point into the model, which must outlive them. */
spark_status shares_of_server(const struct model *model, const struct server *server, shares *list,
                              struct error *error);
/*
 * Cuts `wanted` down to what `before` allowed too, which is safe with the old groups and with the
 * new. Returns whether `before` allowed anything more than that.
 */
bool shares_keep_common(shares *wanted, const shares *before);
/* For a list that is read from a host. It has no labels, and needs sorting at the end. */
spark_status shares_add_rule(shares *list, const char *path, const char *security,
                             struct client client, struct error *error);
void shares_sort(shares *list);
spark_status shares_add_copy(shares *list, const struct share *share, struct error *error);
/* The one with the same path, or NULL. */
const struct share *shares_find(const shares *list, const struct share *like);
void shares_free(shares *list);
#define AUTO_SHARES(name) CLEANUP(shares_free) shares name = {0}

/* The first part of the label under which the node finds the export: "share" or "staff". */
const char *export_tree(const struct model *model, const struct export *export,
                        const struct node *node);
/* The group through which an export's writers write. */
int64_t export_folder_gid(const struct export *export);
/* Both are for an export that has a server. */
const char *export_security(const struct export *export);
