/* A keytab in the file format, held in memory. */
#pragma once

#include <krb5.h>

#include "base/buffer.h"

struct memory_keytab {
    krb5_context context;
    krb5_keytab keytab;
    int file;
    char path[32];
};

/* `content` is NULL or empty for a keytab without keys. Close it after a failure too. */
MUST_USE spark_status memory_keytab_open(krb5_context context, const struct buffer *content,
                                         struct memory_keytab *memory, struct error *error);
void memory_keytab_close(struct memory_keytab *memory);
/* Appends the keytab's bytes. */
MUST_USE spark_status memory_keytab_read(const struct memory_keytab *memory, struct buffer *out,
                                         struct error *error);
