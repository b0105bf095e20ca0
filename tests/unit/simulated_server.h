/* A server in memory that answers facts, does steps, and tells who reaches what. */
#pragma once

#include "unit.h"

#include "plan/server.h"

#define HOMES "/srv/home"

enum {
    PEOPLE = 3,
    NODES = 3,
    EXPORTS = 2,
    FIRST_UID = 2000,
    FIRST_EXPORT_GID = 3000, /* each has its readers', and then its writers' */
};

extern const char *const logins[PEOPLE], *const addresses[NODES], *const export_paths[EXPORTS];

struct stored {
    char *path, *text, *acl;
    mode_t mode; /* 0 while it does not exist */
    int64_t uid, gid;
};

struct simulated_server {
    const char *backend, *exports_file;
    struct stored files[160];
    char *loaded;                   /* the exports file as the NFS server has read it */
    unsigned cached_groups[PEOPLE]; /* all that each has been in since the last flush */
    bool rejects_reloads;           /* in silence, where the NFS server can */
};

void simulated_server_init(struct simulated_server *server, const char *backend);
void simulated_server_free(struct simulated_server *server);
struct stored *stored_at(struct simulated_server *server, const char *path);
/* NULL removes it. */
void store_text(struct simulated_server *server, const char *path, const char *text);
/* Sets the step's outcome and answer. */
void simulate_step(struct simulated_server *server, struct step *step);

/* The folders are the exports and then the homes. The last index is 1 with a Kerberos ticket. */
struct access {
    unsigned char modes[PEOPLE][NODES][EXPORTS + PEOPLE][2];
};

struct access access_now(struct simulated_server *server);
