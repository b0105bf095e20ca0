/* Where hosts' keys come from: kadmind, or Active Directory with adcli on the host. */
#pragma once

#include "apply/host_task.h"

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
/*
 * The script that goes first, so that no key changes for a host that cannot take the new one. A
 * host that has renewed its keys by itself answers with the fact "renewed".
 */
void issuer_describe_survey(const struct issuer *issuer, const char *name, bool may_renew,
                            struct script *script);
/* Changes the host's keys in the realm, and fills the script that brings them to the host. */
spark_status issuer_issue(struct issuer *issuer, const char *name, const struct reply *survey,
                          struct script *script);
spark_status issuer_delete(struct issuer *issuer, const char *name);
