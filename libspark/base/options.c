#include "base/options.h"

static const spark_option *find(const spark_option *options, const char *name)
{
    for (; options && options->name; options++)
        if (streq(options->name, name))
            return options;
    return NULL;
}

const char *option_text(const spark_option *options, const char *name)
{
    return option_or(options, name, NULL);
}

const char *option_or(const spark_option *options, const char *name, const char *fallback)
{
    const spark_option *option = find(options, name);

    return option ? option->value : fallback;
}

bool option_flag(const spark_option *options, const char *name)
{
    return find(options, name) != NULL;
}

spark_status option_values(const spark_option *options, const char *name, const char *separators,
                           strings *values, struct error *error)
{
    for (options = find(options, name); options; options = find(options + 1, name)) {
        size_t before = values->count;
        TRY(strings_split(values, options->value, separators, error));
        if (values->count == before)
            return fail(error, BAD_USAGE, "--%s needs a value", name);
    }
    return SPARK_OK;
}

spark_status options_only(const spark_option *options, const char *chosen,
                          const char *const *others, struct error *error)
{
    for (; options && options->name; options++) {
        const char *const *other = others;
        while (*other && !streq(*other, options->name))
            other++;
        if (!*other && !streq(options->name, chosen))
            return fail(error, BAD_USAGE, "give only one of --%s and --%s", chosen, options->name);
    }
    return SPARK_OK;
}
