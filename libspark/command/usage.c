#include "command/usage.h"

#include "base/text.h"

/* The next placeholder in a text such as "HOSTS -- COMMAND...", or its end. */
static const char *next_placeholder(const char *word)
{
    word += strcspn(word, " ");
    return word + strspn(word, " -");
}

static spark_status check_operands(const char *words, const spark_command *command,
                                   const char *const *operands, struct error *error)
{
    const char *usage = command->operands ? command->operands : "";
    size_t count = 0;
    size_t fewest = 0;
    size_t most = 0;

    while (operands[count])
        count++;
    for (const char *word = usage; *word; word = next_placeholder(word)) {
        most++;
        fewest += *word != '[';
    }
    if (count < fewest)
        return fail(error, BAD_USAGE,
                    "too few arguments; usage: sparklab %s %s, as in: sparklab %s", words, usage,
                    command->example);
    if (count <= most || strstr(usage, "..."))
        return SPARK_OK;
    if (streq(usage, "HOSTS") || streq(usage, "[HOSTS]"))
        return fail(
            error, BAD_USAGE,
            "unexpected argument '%.200s': several hosts are one word, as in 'a,b' or 'spark[1-8]'",
            operands[most]);
    return fail(error, BAD_USAGE,
                "unexpected argument '%.200s'; usage: sparklab %s%s%s, as in: sparklab %s",
                operands[most], words, *usage ? " " : "", usage, command->example);
}

static const spark_option_spec *find_spec(const spark_option_spec *specs,
                                          const spark_option_spec *more_specs, const char *name)
{
    for (const spark_option_spec *spec = specs; spec && spec->name; spec++)
        if (streq(spec->name, name))
            return spec;
    for (const spark_option_spec *spec = more_specs; spec && spec->name; spec++)
        if (streq(spec->name, name))
            return spec;
    return NULL;
}

static bool is_choice(const char *value)
{
    return !value[strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789-|")];
}

spark_status usage_check_options(const spark_option *options, const spark_option_spec *specs,
                                 const spark_option_spec *more_specs, struct error *error)
{
    for (const spark_option *option = options; option && option->name; option++) {
        const spark_option_spec *spec = find_spec(specs, more_specs, option->name);
        if (!spec)
            return fail(error, BAD_USAGE, "unknown option --%s", option->name);
        if (!spec->value != !option->value)
            return fail(error, BAD_USAGE, "--%s %s", option->name,
                        spec->value ? "needs a value" : "takes no value");
        if (!spec->value)
            continue;
        if (!strstr(spec->value, "...") && !streq(option->value, option_text(options, spec->name)))
            return fail(error, BAD_USAGE, "--%s is given twice; give it once", option->name);
        if (is_choice(spec->value))
            TRY(check_choice(option->name, option->value, spec->value, error));
    }
    return SPARK_OK;
}

spark_status usage_check(const char *words, const spark_command *command,
                         const struct spark_request *request, struct error *error)
{
    TRY(check_operands(words, command, request->operands, error));
    return usage_check_options(request->options, command->options, command->more_options, error);
}

static bool names_file(const char *placeholder, const char *value, bool has_input)
{
    placeholder += *placeholder == '[';
    return after_prefix(placeholder, "DIR") ||
           (after_prefix(placeholder, "FILE") && !(has_input && streq(value, "-")));
}

bool usage_names_file(const spark_command *command, const struct spark_request *request,
                      bool has_input)
{
    const char *word = command->operands;

    for (const char *const *operand = request->operands; *operand; operand++) {
        if (names_file(word, *operand, has_input))
            return true;
        word = *next_placeholder(word) ? next_placeholder(word) : word;
    }
    for (const spark_option *option = request->options; option && option->name; option++)
        if (option->value &&
            names_file(find_spec(command->options, command->more_options, option->name)->value,
                       option->value, has_input))
            return true;
    return false;
}
