/* Folders as a host has reported them, and as the steps so far will have left them. */
#pragma once

#include "plan/folders.h"

#define FOLDERS "folders"

enum {
    /* On a frozen filesystem, a step would else hold the lock that every withdrawal needs. */
    FOLDER_SECONDS = 15,
    AS_IT_IS = -1,
};

struct permissions {
    int64_t uid, gid;
    mode_t mode;
    const char *acl; /* as executor/folder.pl has it; NULL stays as it is */
};

struct entry {
    const char *name;
    const char *path, *real; /* for people, and for steps */
    int64_t holder;          /* the uid of whoever is to have this name, or 0 */
    struct status {
        mode_t mode; /* with the type; 0 if there is none */
        int64_t uid, gid;
        const char *identity, *acl;
        const char *failure; /* why it could not be looked at, or NULL */
    } is;
};

struct listing {
    struct entry self;
    struct entry **items;
    size_t count, capacity;
    struct lookup_table positions;
};

/* One pass over a host's folders. */
struct work {
    struct plan *plan;
    const char *ssh_user;
    bool is_unsure; /* a fact is missing */
    bool has_moved; /* a step makes or renames a folder */
    const char *manager;
    struct pieces spared;              /* the way to that account's keys, once it is asked for */
    const struct volume_kind *volumes; /* NULL where all are plain folders */
    struct step *making;               /* which makes several volumes */
    size_t made;
};

void listing_free(struct listing *listing);
/* Follows links to the folder itself. There is room for the names that these people may need. */
void fact_listing(struct work *work, struct listing *listing, const char *path, bool reads_acls,
                  struct holders people);
/* Adds it as absent if it is not there. NULL when the plan has failed. */
struct entry *entry_named(struct work *work, struct listing *listing, const char *name);
/* With its ACL. */
struct entry fact_entry(struct work *work, const char *path);
struct pieces fact_spared(struct work *work);
bool is_spared(struct work *work, const struct entry *entry);

/* These work in the present group, and give whether that is still sound. */
bool check_is_folder_or_absent(struct work *work, const struct entry *entry);
bool has_permissions(const struct entry *entry, struct permissions wanted);
bool set_permissions(struct work *work, struct entry *entry, struct permissions wanted);
/* `type` is that of the step. A home is filled at `staged`, which is else NULL. */
void make_folder(struct work *work, struct entry *entry, const char *type, const char *staged,
                 struct permissions wanted);
void rename_entry(struct work *work, struct entry *from, struct entry *to);
/* Makes or mends a folder of root's. One that is adopted is never made. */
bool plan_roots_folder(struct work *work, struct entry *entry, bool is_adopted,
                       struct permissions wanted);
/* The words of a step or of the guard's line, between tabs. */
const char *permissions_text(struct plan *plan, struct permissions permissions);
