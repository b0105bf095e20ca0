/* Where hosts' keys come from: kadmind, or Active Directory with adcli on the host. */
#pragma once

#include "plan/keytab.h"
#include "store/lab.h"

struct issuer {
    spark_lab *lab;
    bool keep_previous;  /* so that tickets already issued stay good */
    int lock;            /* -1 until it is open */
    struct realm *realm; /* one of these two is open */
    struct domain *domain;
};

/* Waits until no other command is issuing keys, and logs in as kerberos.admin_principal. */
spark_status issuer_open(struct issuer *issuer);
void issuer_close(struct issuer *issuer);

/* It grows with each change of the host's keys in an MIT realm; 0 for an unknown host. */
spark_status issuer_key_version(struct issuer *issuer, const char *name, int64_t *version);
/* The name must outlast it. */
struct keytab_task issuer_task(const struct issuer *issuer, const char *name, bool may_renew);
/* Changes the host's keys in the realm, and gives the surveyed task its secret. */
spark_status issuer_issue(struct issuer *issuer, struct keytab_task *task);
spark_status issuer_delete(struct issuer *issuer, const char *name);
