#include "directory/dn.h"

#include <ldap.h>
#include <locale.h>
#include <wctype.h>

#include "base/text.h"
#include "directory/directory.h"

/* Appends one character outside ASCII in lower case, and gives the bytes that it took. */
static size_t fold_wide(struct buffer *out, const char *text)
{
    uint32_t code_point;
    size_t length = utf8_next(text, &code_point);
    locale_t utf8 = length ? newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0) : (locale_t)0;

    if (!utf8) {
        buffer_add_char(out, *text);
        return 1;
    }
    utf8_add(out, towlower_l(code_point, utf8));
    freelocale(utf8);
    return length;
}

void fold_text(struct buffer *out, const char *text)
{
    size_t start = out->length;

    text += strspn(text, " ");
    while (*text) {
        size_t plain = 0;
        while (text[plain] && text[plain] != ' ' && (unsigned char)text[plain] < 0x80)
            plain++;
        buffer_add_bytes(out, text, plain);
        text += plain;
        if (*text == ' ') {
            text += strspn(text, " ");
            buffer_add(out, *text ? " " : "");
        } else if (*text) {
            text += fold_wide(out, text);
        }
    }
    if (out->length > start)
        text_lower(out->data + start);
}

/* Most DNs are name=value,name=value in plain letters, and need no parser. */
static bool is_simple(const char *dn)
{
    for (char separator = '=';; separator = separator == '=' ? ',' : '=') {
        const char *start = dn;
        while ((*dn >= 'a' && *dn <= 'z') || (*dn >= 'A' && *dn <= 'Z') ||
               (separator == ',' && ((*dn >= '0' && *dn <= '9') || *dn == '-' || *dn == '.')))
            dn++;
        if (dn == start || *dn != separator)
            return dn != start && !*dn && separator == ',';
        dn++;
    }
}

bool dn_fold(const char *dn, struct buffer *out)
{
    char *normal = NULL;
    AUTO_BUFFER(spelled);

    buffer_truncate(out, 0);
    if (is_simple(dn)) {
        fold_text(out, dn);
        return true;
    }
    if (ldap_dn_normalize(dn, LDAP_DN_FORMAT_LDAP, &normal,
                          LDAP_DN_FORMAT_LDAPV3 | LDAP_DN_PRETTY) != LDAP_SUCCESS ||
        !normal)
        return false;
    /* A comma within a value is written in hexadecimal, so that the others all separate. */
    for (const char *at = normal; *at; at++) {
        bool is_escape = *at == '\\' && at[1];
        if (is_escape)
            buffer_add_char(&spelled, *at++);
        if (is_escape && *at == ',')
            buffer_add(&spelled, "2c");
        else
            buffer_add_char(&spelled, *at);
    }
    fold_text(out, buffer_text(&spelled));
    out->failed |= spelled.failed;
    ldap_memfree(normal);
    return out->length || out->failed;
}

bool dn_is_within(const char *dn, const char *base)
{
    while (*dn && !streq(dn, base))
        dn = dn_parent(dn);
    return streq(dn, base);
}

const char *dn_parent(const char *dn)
{
    const char *comma = strchr(dn, ',');

    return comma ? comma + 1 : "";
}

bool dn_first_part(const char *dn, struct buffer *attribute, struct buffer *value)
{
    LDAPRDN rdn = NULL;
    char *rest;

    if (ldap_str2rdn(dn, &rdn, &rest, LDAP_DN_FORMAT_LDAP) != LDAP_SUCCESS || !rdn)
        return false;
    buffer_add_bytes(attribute, rdn[0]->la_attr.bv_val, rdn[0]->la_attr.bv_len);
    buffer_add_bytes(value, rdn[0]->la_value.bv_val, rdn[0]->la_value.bv_len);
    ldap_rdnfree(rdn);
    return true;
}

void filter_add(struct buffer *filter, const char *attribute, const void *value, size_t length)
{
    struct berval raw = {.bv_len = length, .bv_val = (char *)value};
    struct berval escaped = {0};

    if (ldap_bv2escaped_filter_value(&raw, &escaped) != 0) {
        filter->failed = true;
        return;
    }
    buffer_printf(filter, "(%s=%s)", attribute, escaped.bv_val ? escaped.bv_val : "");
    ber_memfree(escaped.bv_val);
}

spark_status directory_check_dn(const char *dn, struct error *error)
{
    AUTO_BUFFER(folded);

    if (!text_is_plain(dn) || !dn_fold(dn, &folded))
        return fail(
            error, BAD_VALUE,
            "bad DN '%.300s': give a whole one, such as cn=cs101,ou=groups,dc=example,dc=edu", dn);
    return buffer_check(&folded, error);
}
