/* One entry of a search result. It points into the message, and lives only during the callback. */
#pragma once

#include <ldap.h>

#include "base/vector.h"

struct attribute {
    struct berval name;
    struct berval *values; /* ended by one without bv_val; NULL when there are none */
};

struct entry {
    struct buffer dn;
    VECTOR(struct attribute) attributes;
};

/* False at the end of a list of values, and for no list. */
static inline bool is_value(const struct berval *value)
{
    return value && value->bv_val;
}

spark_status entry_parse(LDAP *ldap, LDAPMessage *message, struct entry *entry,
                         struct error *error);
void entry_free(struct entry *entry);

/* The attribute's values, or NULL when it has none. */
const struct berval *entry_values(const struct entry *entry, const char *name);
/* Whether any value is this text, in any case. */
bool entry_has(const struct entry *entry, const char *name, const char *text);
/* False unless the first value is a whole number. */
bool entry_number(const struct entry *entry, const char *name, int64_t *number);

bool value_is(const struct berval *value, const char *text);
/* Replaces `out` with the value and returns its text. A NUL becomes a control character. */
const char *value_text(const struct berval *value, struct buffer *out);
