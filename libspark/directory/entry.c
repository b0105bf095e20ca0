#include "directory/entry.h"

#include <errno.h>
#include <strings.h>

static void free_reader(BerElement **reader)
{
    if (*reader)
        ber_free(*reader, 0);
}

spark_status entry_parse(LDAP *ldap, LDAPMessage *message, struct entry *entry, struct error *error)
{
    CLEANUP(free_reader) BerElement *reader = NULL;
    struct berval dn;

    if (ldap_get_dn_ber(ldap, message, &reader, &dn) != LDAP_SUCCESS)
        return fail(error, DIRECTORY_FAILED, "the server sent a malformed entry");
    value_text(&dn, &entry->dn);
    for (;;) {
        struct attribute *attribute = vector_push(&entry->attributes);
        if (!attribute)
            return fail_memory(error);
        int code =
            ldap_get_attribute_ber(ldap, message, reader, &attribute->name, &attribute->values);
        if (code != LDAP_SUCCESS || !attribute->name.bv_val)
            entry->attributes.count--;
        if (code != LDAP_SUCCESS)
            return fail(error, DIRECTORY_FAILED, "the server sent a malformed entry");
        if (!attribute->name.bv_val)
            return buffer_check(&entry->dn, error);
    }
}

void entry_free(struct entry *entry)
{
    EACH (attribute, &entry->attributes)
        ber_memfree(attribute->values);
    free(entry->attributes.items);
    buffer_free(&entry->dn);
}

const struct berval *entry_values(const struct entry *entry, const char *name)
{
    size_t length = strlen(name);

    EACH (attribute, &entry->attributes)
        if (attribute->name.bv_len == length &&
            strncasecmp(attribute->name.bv_val, name, length) == 0)
            return attribute->values && attribute->values->bv_val ? attribute->values : NULL;
    return NULL;
}

bool entry_has(const struct entry *entry, const char *name, const char *text)
{
    for (const struct berval *value = entry_values(entry, name); is_value(value); value++)
        if (value_is(value, text))
            return true;
    return false;
}

bool entry_number(const struct entry *entry, const char *name, int64_t *number)
{
    const struct berval *value = entry_values(entry, name);
    char digits[24] = "";
    char *end;

    if (!value || !value->bv_len || value->bv_len >= sizeof(digits))
        return false;
    memcpy(digits, value->bv_val, value->bv_len);
    errno = 0;
    *number = strtoll(digits, &end, 10);
    return errno == 0 && end == digits + value->bv_len;
}

bool value_is(const struct berval *value, const char *text)
{
    return value->bv_len == strlen(text) && strncasecmp(value->bv_val, text, value->bv_len) == 0;
}

const char *value_text(const struct berval *value, struct buffer *out)
{
    buffer_truncate(out, 0);
    if (value->bv_len)
        buffer_add_bytes(out, value->bv_val, value->bv_len);
    for (size_t i = strlen(buffer_text(out)); i < out->length; i++)
        if (!out->data[i])
            out->data[i] = '\x7f';
    return buffer_text(out);
}
