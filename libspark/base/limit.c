#include "base/limit.h"

spark_status limit_parse(const char *text, struct limit *limit, struct error *error)
{
    size_t digits = strspn(text, "0123456789");
    const char *rest = text + digits + strspn(text + digits, " ");

    limit->value = strtoll(text, NULL, 10);
    limit->is_percent = streq(rest, "%");
    if (!digits || digits > 9 || (limit->is_percent ? limit->value > 100 : *rest != '\0'))
        return fail(error, BAD_VALUE,
                    "bad limit '%s': give a count such as 5, or a share such as 20%%", text);
    return SPARK_OK;
}

bool limit_allows(const struct limit *limit, int64_t count, int64_t total)
{
    return limit->is_percent ? count * 100 <= limit->value * total : count <= limit->value;
}
