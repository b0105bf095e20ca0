/*
 * The keys of the lab's own realm. Each follows from the realm's secret, a principal and a version,
 * so keytabs and the KDC's database can be made anew at any time, and nothing else is stored.
 */
#pragma once

#include "base/buffer.h"

#define MASTER_PRINCIPAL "K/M"

struct realm_keys {
    const char *realm;
    const char *secret;
    struct evp_mac_ctx_st *mac; /* made at the first use, which costs more than a key does */
};

void realm_keys_free(struct realm_keys *keys);

struct principal {
    const char *name; /* of one or two parts, without the realm */
    int64_t version;
    bool keeps_previous; /* it has the version before, too */
    bool is_service;     /* tickets are issued for it, and not to it */
    int64_t lifetime;    /* of its tickets, in seconds */
};

/* Appends its entries to a keytab, which may be empty. */
spark_status keytab_add(struct buffer *keytab, struct realm_keys *keys, struct principal principal,
                        struct error *error);

struct keytab_entry {
    const char *bytes;
    size_t length;
    char realm[256], service[256]; /* the first part of its name; "" if it is longer */
};

/* Starts with a zeroed entry. False at the end; then `bytes` is NULL if it is no keytab. */
bool keytab_next(const char *keytab, size_t length, struct keytab_entry *entry);
/* Of an entry that keytab_add() has made. */
int64_t keytab_entry_version(const struct keytab_entry *entry);
void keytab_add_entry(struct buffer *keytab, const struct keytab_entry *entry);

/* Appends the KDC's whole database, as `kdb5_util load` reads it. */
spark_status kdc_dump(struct buffer *out, struct realm_keys *keys,
                      const struct principal *principals, size_t count, struct error *error);
