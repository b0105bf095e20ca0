/* Every setting that the configuration file may hold. */
#include <fnmatch.h>

#include "base/address.h"
#include "base/date.h"
#include "base/limit.h"
#include "base/names.h"
#include "base/settings.h"
#include "base/size.h"
#include "base/text.h"
#include "base/vector.h"

static spark_status check_size(const char *value, struct error *error)
{
    int64_t bytes;

    return size_parse(value, &bytes, error);
}

static spark_status check_time_of_day(const char *value, struct error *error)
{
    if (fnmatch("[0-2][0-9]:[0-5][0-9]", value, 0) != 0 || strcmp(value, "24") > 0)
        return fail(error, BAD_SETTING, "bad time '%s': write it like 02:30", value);
    return SPARK_OK;
}

static spark_status check_limit(const char *value, struct error *error)
{
    struct limit limit;

    return limit_parse(value, &limit, error);
}

/* These go unquoted into maps and account files, so they are kept to plain words. */
static spark_status check_plain(const char *value, struct error *error)
{
    if (value[strspn(value,
                     "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-,=")])
        return fail(error, BAD_SETTING,
                    "bad value '%s': use letters, digits and / . _ - , =", value);
    return SPARK_OK;
}

static spark_status check_node_folder(const char *value, struct error *error)
{
    AUTO_BUFFER(path);

    TRY(check_plain(value, error));
    TRY(data_path_parse(value, &path, error));
    if (!streq(buffer_text(&path), value))
        return fail(error, BAD_SETTING, "write '%s' as %s", value, buffer_text(&path));
    return SPARK_OK;
}

static spark_status check_kinds(const char *value, struct error *error)
{
    AUTO_STRINGS(kinds);

    TRY(strings_split(&kinds, value, " ,", error));
    EACH (kind, &kinds)
        if (!is_one_of(*kind, streq(value, "none") ? "none" : "home|project|course|dataset|models"))
            return fail(
                error, BAD_SETTING,
                "bad kind '%s': give any of home, project, course, dataset and models, or only none",
                *kind);
    return SPARK_OK;
}

static spark_status check_uris(const char *value, struct error *error)
{
    AUTO_STRINGS(uris);

    TRY(strings_split(&uris, value, " ,", error));
    EACH (uri, &uris)
        if (!after_prefix(*uri, "ldap://") && !after_prefix(*uri, "ldaps://"))
            return fail(error, BAD_SETTING, "bad URI '%s': give ldap://HOST or ldaps://HOST", *uri);
    return SPARK_OK;
}

static spark_status check_endpoints(const char *value, struct error *error)
{
    if (value[strspn(value,
                     "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[], ")])
        return fail(error, BAD_SETTING, "bad value '%s': give HOST or HOST:PORT", value);
    return SPARK_OK;
}

static spark_status check_ipv4(const char *value, struct error *error)
{
    struct address address;

    TRY(address_parse(value, &address, error));
    if (address.is_ipv6 || address.prefix >= 0)
        return fail(error, BAD_SETTING, "bad value '%s': give one IPv4 address", value);
    return SPARK_OK;
}

static spark_status check_attribute(const char *value, struct error *error)
{
    return check_name("attribute", value, error);
}

/* It must be one whole filter, since it is put inside others. */
static spark_status check_filter(const char *value, struct error *error)
{
    const char *at = value;
    int depth = 0;

    do
        depth += (*at == '(') - (*at == ')');
    while (*++at && depth > 0);
    if (*value != '(' || *at || depth || !strchr(value, '='))
        return fail(error, BAD_SETTING,
                    "bad filter '%s': give one in parentheses, such as (accountStatus=active)",
                    value);
    return SPARK_OK;
}

#define TEXT(checker) .type = SETTING_TEXT, .check = (checker)
#define PATH(checker) .type = SETTING_PATH, .check = (checker)
#define CHOICE(words) .type = SETTING_CHOICE, .choices = (words)
#define NUMBER(low, high) .type = SETTING_NUMBER, .minimum = (low), .maximum = (high)
#define FLAG .type = SETTING_FLAG

// clang-format off
const struct setting known_settings[] = {
#include "base/settings/lab.inc"
#include "base/settings/storage.inc"
#include "base/settings/directory.inc"
#include "base/settings/semester.inc"
#include "base/settings/audit.inc"
#include "base/settings/health.inc"
#include "base/settings/reimage.inc"
    {0},
};
// clang-format on
