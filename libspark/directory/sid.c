#include "directory/sid.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/types.h>

#include <sss_idmap.h>

enum {
    SSSD_HELPER_SLICES = 10, /* the default of ldap_idmap_helper_table_size */
    SID_PART_LIMIT = 15,
};

#define ANY_SLICE ((id_t)-1)

/* A GUID's first three fields are stored with the low byte first. */
static const unsigned char guid_order[GUID_SIZE] = {3, 2, 1,  0,  5,  4,  7,  6,
                                                    8, 9, 10, 11, 12, 13, 14, 15};

static bool dash_precedes(size_t byte)
{
    return byte == 4 || byte == 6 || byte == 8 || byte == 10;
}

bool guid_format(const struct berval *value, char text[GUID_TEXT_SIZE])
{
    static const char digits[] = "0123456789abcdef";

    if (!value || value->bv_len != GUID_SIZE)
        return false;
    for (size_t i = 0; i < GUID_SIZE; i++) {
        unsigned char byte = (unsigned char)value->bv_val[guid_order[i]];
        if (dash_precedes(i))
            *text++ = '-';
        *text++ = digits[byte >> 4];
        *text++ = digits[byte & 15];
    }
    *text = '\0';
    return true;
}

bool guid_parse(const char *text, unsigned char bytes[GUID_SIZE])
{
    for (size_t i = 0; i < GUID_SIZE; i++, text += 2) {
        if (dash_precedes(i) && *text++ != '-')
            return false;
        if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]))
            return false;
        bytes[guid_order[i]] = (unsigned char)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    }
    return !*text;
}

bool sid_format(const struct berval *value, char text[SID_TEXT_SIZE])
{
    uint64_t authority = 0;

    if (!value || value->bv_len < 12)
        return false;
    const unsigned char *bytes = (const unsigned char *)value->bv_val;
    if (bytes[0] != 1 || bytes[1] > SID_PART_LIMIT || value->bv_len != 8 + (size_t)bytes[1] * 4)
        return false;
    for (size_t i = 2; i < 8; i++)
        authority = authority << 8 | bytes[i];
    int length = snprintf(text, SID_TEXT_SIZE, "S-1-%" PRIu64, authority);
    for (const unsigned char *part = bytes + 8; part < bytes + value->bv_len; part += 4)
        length += snprintf(text + length, SID_TEXT_SIZE - (size_t)length, "-%" PRIu32,
                           (uint32_t)part[3] << 24 | (uint32_t)part[2] << 16 |
                               (uint32_t)part[1] << 8 | part[0]);
    return true;
}

bool sid_with_rid(const char *sid, int64_t rid, char text[SID_TEXT_SIZE])
{
    const char *dash = strrchr(sid, '-');

    return dash && rid >= 0 && rid <= UINT32_MAX &&
           snprintf(text, SID_TEXT_SIZE, "%.*s-%" PRId64, (int)(dash - sid), sid, rid) <
               SID_TEXT_SIZE;
}

/* The same two calls that SSSD makes when it meets a domain. */
static bool add_domain(struct sss_idmap_ctx *map, const char *domain_sid, id_t slice)
{
    struct sss_idmap_range range;

    return sss_idmap_calculate_range(map, domain_sid, &slice, &range) == IDMAP_SUCCESS &&
           sss_idmap_add_auto_domain_ex(map, domain_sid, domain_sid, &range, NULL, 0, false, NULL,
                                        NULL) == IDMAP_SUCCESS;
}

spark_status sid_map_open(const struct settings *settings, struct sss_idmap_ctx **map,
                          struct error *error)
{
    int64_t lowest = setting_number(settings, "directory.idmap_range_min");
    int64_t highest = setting_number(settings, "directory.idmap_range_max");
    int64_t size = setting_number(settings, "directory.idmap_range_size");
    const char *pinned = setting_text(settings, "directory.idmap_default_domain_sid");

    if (highest - lowest < size)
        return fail(
            error, BAD_SETTING,
            "directory.idmap_range_size does not fit between idmap_range_min and idmap_range_max; copy all three from sssd.conf");
    if (sss_idmap_init(NULL, NULL, NULL, map) != IDMAP_SUCCESS)
        return fail_memory(error);
    if (sss_idmap_ctx_set_lower(*map, (id_t)lowest) != IDMAP_SUCCESS ||
        sss_idmap_ctx_set_upper(*map, (id_t)highest) != IDMAP_SUCCESS ||
        sss_idmap_ctx_set_rangesize(*map, (id_t)size) != IDMAP_SUCCESS ||
        sss_idmap_ctx_set_extra_slice_init(*map, SSSD_HELPER_SLICES) != IDMAP_SUCCESS)
        return fail(error, SYSTEM_ERROR, "libsss_idmap refuses the directory.idmap settings");
    if (*pinned && !add_domain(*map, pinned, 0))
        return fail(
            error, BAD_SETTING,
            "bad directory.idmap_default_domain_sid '%s': give a domain's SID, as in S-1-5-21-1-2-3",
            pinned);
    return SPARK_OK;
}

void sid_map_close(struct sss_idmap_ctx **map)
{
    if (*map)
        (void)sss_idmap_free(TAKE(*map));
}

bool sid_map_id(struct sss_idmap_ctx *map, const char *sid, int64_t *id)
{
    uint32_t mapped = 0;
    enum idmap_error_code code = sss_idmap_sid_to_unix(map, sid, &mapped);
    const char *dash = strrchr(sid, '-');

    if (code == IDMAP_NO_DOMAIN && dash) {
        AUTO_FREE char *domain = strndup(sid, (size_t)(dash - sid));
        if (domain && add_domain(map, domain, ANY_SLICE))
            code = sss_idmap_sid_to_unix(map, sid, &mapped);
    }
    *id = mapped;
    return code == IDMAP_SUCCESS;
}
