#include "base/options.h"

#include "base/text.h"

/* What follows the name in the list: '=', '*', ' ' for a flag, or 0 when it is not there. */
static char kind_of(const char *name, const char *allowed)
{
    for (const char *at = allowed; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, "=* ");
        if (length == strlen(name) && strncmp(at, name, length) == 0)
            return (char)(at[length] ? at[length] : ' ');
        at += strcspn(at, " ");
    }
    return 0;
}

spark_status options_check(const spark_option *options, const char *allowed, struct error *error)
{
    for (const spark_option *option = options; option && option->name; option++) {
        char kind = kind_of(option->name, allowed);
        if (!kind)
            return fail(error, SPARK_INVALID, "unknown option --%s", option->name);
        if ((kind == ' ') != !option->value)
            return fail(error, SPARK_INVALID, "--%s %s", option->name,
                        kind == ' ' ? "takes no value" : "needs a value");
        if (kind == '=' && !streq(option->value, option_text(options, option->name)))
            return fail(error, SPARK_INVALID, "--%s is given twice; give it once", option->name);
    }
    return SPARK_OK;
}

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
            return fail(error, SPARK_INVALID, "--%s needs a value", name);
    }
    return SPARK_OK;
}

spark_status option_check_choice(const spark_option *options, const char *name, const char *choices,
                                 struct error *error)
{
    const char *value = option_text(options, name);

    return value ? check_choice(name, value, choices, error) : SPARK_OK;
}
