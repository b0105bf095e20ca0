#include "base/size.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

static const char units[] = "BKMGTPE";

/* The unit's power of two, or -1. */
static int unit_shift(const char *text)
{
    if (!*text || strcasecmp(text, "b") == 0)
        return 0;

    const char *unit = strchr(units + 1, toupper((unsigned char)*text));
    if (!unit || (text[1] && strcasecmp(text + 1, "b") != 0 && strcasecmp(text + 1, "ib") != 0))
        return -1;
    return (int)(unit - units) * 10;
}

spark_status size_parse(const char *text, int64_t *bytes, struct error *error)
{
    __extension__ unsigned __int128 value = 0;
    uint64_t scale = 1;
    int digits = 0;
    bool in_fraction = false;
    const char *at = text;

    for (; digits < 19 && (isdigit((unsigned char)*at) || (*at == '.' && !in_fraction)); at++) {
        if (*at == '.') {
            in_fraction = true;
            continue;
        }
        value = value * 10 + (unsigned)(*at - '0');
        scale *= in_fraction ? 10 : 1;
        digits++;
    }

    int shift = unit_shift(at + strspn(at, " "));
    if (!digits || shift < 0 || (in_fraction && !shift))
        return fail(error, BAD_VALUE,
                    "bad size '%s': give a number and a unit, such as 500G or 1.5TiB", text);
    value = (value << shift) / scale;
    if (value > (uint64_t)1 << 62)
        return fail(error, BAD_VALUE, "bad size '%s': the largest is 4E", text);
    *bytes = (int64_t)value;
    return SPARK_OK;
}

const char *size_format(int64_t bytes, char out[SIZE_TEXT_SIZE])
{
    size_t unit = 0;

    while (units[unit + 1] && bytes >> (10 * (unit + 1)) > 0)
        unit++;

    int64_t tenths = (int64_t)((double)bytes * 10 / (double)((int64_t)1 << (10 * unit)) + 0.5);
    if (tenths % 10)
        (void)snprintf(out, SIZE_TEXT_SIZE, "%d.%d%c", (int)(tenths / 10), (int)(tenths % 10),
                       units[unit]);
    else
        (void)snprintf(out, SIZE_TEXT_SIZE, "%" PRId64 "%c", tenths / 10, units[unit]);
    return out;
}
