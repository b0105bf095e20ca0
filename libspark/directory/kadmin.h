/* A host's principals, host/FQDN and nfs/FQDN, in an MIT realm. */
#pragma once

#include "base/buffer.h"

struct realm_access {
    const char *realm;
    const char *kdcs;         /* between spaces or commas; "" leaves it to krb5.conf and DNS */
    const char *admin_server; /* HOST or HOST:PORT; "" is the first KDC */
    const char *principal;    /* with the rights a, c, d and i in kadm5.acl */
    const char *keytab;       /* the path of that principal's keytab */
};

struct realm;

/* Logs in to kadmind. The strings must outlive the handle. */
spark_status realm_open(const struct realm_access *login, struct realm **realm,
                        struct error *error);
/* Takes the variable's address, to serve as a cleanup function. */
void realm_close(struct realm **realm);

/*
 * Creates the host's principals if they are missing, gives them new random keys, and appends the
 * bytes of a keytab, which never touch a disk here. The keytab on the host is stale from then on,
 * and may be so after a failure too; calling again mends that.
 *
 * `present` is NULL or the keytab that the host has now. Its keys of other principals are carried
 * over. With `keep_previous` so is its newest version of these two, so that tickets already issued
 * stay valid.
 */
spark_status realm_issue_keytab(struct realm *realm, const char *fqdn, const struct buffer *present,
                                bool keep_previous, struct buffer *keytab, struct error *error);
/* The key version of SERVICE/FQDN, or 0 when there is no such principal. */
spark_status realm_key_version(struct realm *realm, const char *service, const char *fqdn,
                               int64_t *version, struct error *error);
/* Deletes the host's principals. One that is already gone is no error. */
spark_status realm_delete_host(struct realm *realm, const char *fqdn, struct error *error);
