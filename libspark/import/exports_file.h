/* exports(5), read as exportfs reads it. No name is resolved, and no symbolic link is followed. */
#pragma once

#include "base/file.h"
#include "base/vector.h"

enum {
    EXPORTS_FILE_LIMIT = 50 * 1024 * 1024
};

enum exports_client_kind {
    EXPORTS_HOST,
    EXPORTS_NETWORK,
    EXPORTS_WILDCARD,
    EXPORTS_NETGROUP,
    EXPORTS_KERBEROS, /* the old gss/krb5 */
    EXPORTS_ANYONE,
};

/* From the one that lets most requests in. */
enum exports_security {
    EXPORTS_SYS,
    EXPORTS_KRB5,
    EXPORTS_KRB5I,
    EXPORTS_KRB5P,
    EXPORTS_TLS, /* xprtsec, whatever the flavour */
};

/* As in sec=; "tls" for the last. */
const char *exports_security_name(enum exports_security security);
/* EXPORTS_SYS for any other name. */
enum exports_security exports_security_named(const char *name);

/* Paths, clients and options are the file's bytes: check or quote them before use. */
struct exports_entry {
    char *path;    /* without escapes, and without repeated or final slashes */
    char *client;  /* as written; "*" when none was */
    char *options; /* all that are in force, spelled as in /var/lib/nfs/etab */
    enum exports_client_kind kind;
    bool world;    /* no address is kept out */
    bool writable; /* these two: under any of its security flavours */
    bool no_root_squash;
    enum exports_security security; /* the least with which the client gets all of its access */
    size_t line;
};

struct exports_file {
    VECTOR(struct exports_entry) entries; /* one for each path and client; the first wins */
};

/*
 * Both add to `exports`, which starts zeroed, so /etc/exports.d can follow /etc/exports. What
 * exportfs would refuse or silently stop at is SPARK_INVALID with file and line, and empties it.
 */
spark_status exports_file_read(const struct input *input, struct exports_file *exports,
                               struct error *error);
spark_status exports_file_parse(const char *origin, const char *text, struct exports_file *exports,
                                struct error *error);
void exports_file_free(struct exports_file *exports);
