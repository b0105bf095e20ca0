#include "parse.h"

#include "suggest.h"
#include "terminal.h"

struct parser {
    char **rest; /* the arguments still to read */
    struct invocation *invocation;
    const char **operands;
};

static spark_status unknown_word(const struct parser *parser, const char *what, const char *dashes,
                                 const struct suggestion *suggestion)
{
    const char *words = parser->invocation->call.words;

    if (suggestion->best)
        return usage_error("unknown %s '%s%s'; did you mean '%s%s'?", what, dashes,
                           suggestion->typed, dashes, suggestion->best);
    return usage_error("unknown %s '%s%s'; `sparklab %s%s--help` lists them", what, dashes,
                       suggestion->typed, words, *words ? " " : "");
}

static void add_word(struct call *call, const char *word)
{
    size_t used = strlen(call->words);

    (void)snprintf(call->words + used, sizeof(call->words) - used, "%s%s", used ? " " : "", word);
}

static spark_status take_noun(struct parser *parser, const char *word)
{
    struct invocation *invocation = parser->invocation;
    struct suggestion suggestion = {.typed = word};
    const char *noun_of_verb = NULL;
    size_t nouns_with_verb = 0;

    invocation->noun = find_noun(word);
    if (invocation->noun) {
        invocation->call.command = sole_command(invocation->noun);
        add_word(&invocation->call, word);
        return SPARK_OK;
    }
    for (const spark_noun *const *noun = spark_nouns(); *noun; noun++) {
        suggestion_consider(&suggestion, (*noun)->name);
        if (!find_verb(*noun, word))
            continue;
        noun_of_verb = (*noun)->name;
        nouns_with_verb++;
        if (*parser->rest && strncmp(*parser->rest, noun_of_verb, strlen(noun_of_verb)) == 0)
            return usage_error("the noun comes first: did you mean '%s %s'?", noun_of_verb, word);
    }
    if (nouns_with_verb == 1)
        return usage_error("the noun comes first: did you mean '%s %s'?", noun_of_verb, word);
    return unknown_word(parser, "command", "", &suggestion);
}

static spark_status take_verb(struct parser *parser, const char *word)
{
    struct invocation *invocation = parser->invocation;
    struct suggestion suggestion = {.typed = word};

    invocation->call.command = find_verb(invocation->noun, word);
    if (invocation->call.command) {
        add_word(&invocation->call, word);
        return SPARK_OK;
    }
    for (const spark_command *command = invocation->noun->commands; command->verb; command++)
        suggestion_consider(&suggestion, command->verb);
    return unknown_word(parser, "command", "", &suggestion);
}

static const spark_option_spec *find_option(const spark_command *command,
                                            struct suggestion *suggestion, enum option_owner *owner)
{
    const spark_option_spec *option;

    for (size_t i = 0; (option = option_at(command, i, owner)); i++) {
        if (is(suggestion->typed, option->name))
            return option;
        suggestion_consider(suggestion, option->name);
    }
    return NULL;
}

static spark_status keep_shared_option(struct parser *parser, spark_option option)
{
    struct call *call = &parser->invocation->call;

    if (is(option.name, "json") || is(option.name, "csv")) {
        enum format format = is(option.name, "json") ? FORMAT_JSON : FORMAT_CSV;
        if (call->format != FORMAT_TEXT && call->format != format)
            return usage_error("give one of --json and --csv");
        call->format = format;
    } else if (is(option.name, "verbose")) {
        call->verbose = true;
    } else if (is(option.name, "config")) {
        parser->invocation->config_path = option.value;
    } else {
        add_option(call->change_options, option);
    }
    return SPARK_OK;
}

static spark_status take_option(struct parser *parser, char *name)
{
    struct call *call = &parser->invocation->call;
    const spark_command *command = call->command;
    char *value = strchr(name, '=');
    struct suggestion suggestion = {.typed = name};
    enum option_owner owner = OPTION_OF_PROGRAM;

    if (value)
        *value++ = '\0';
    const spark_option_spec *spec = find_option(command, &suggestion, &owner);
    if (!spec && !command)
        return usage_error("the option '--%s' must come after the command", name);
    if (!spec)
        return unknown_word(parser, "option", "--", &suggestion);
    if (value && !spec->value)
        return usage_error("--%s takes no value", name);
    /* A forgotten value must not swallow the next option, which may be --dry-run. */
    if (spec->value && !value && (!*parser->rest || strncmp(*parser->rest, "--", 2) == 0))
        return usage_error("--%s needs a value: --%s %.*s", name, name, placeholder_length(spec),
                           spec->value);
    if (spec->value && !value)
        value = *parser->rest++;
    if (owner != OPTION_OF_COMMAND || is(spec->name, "verbose"))
        return keep_shared_option(parser, (spark_option){spec->name, value});
    add_option(call->options, (spark_option){spec->name, value});
    return SPARK_OK;
}

static spark_status take_word(struct parser *parser, const char *word)
{
    struct invocation *invocation = parser->invocation;

    if (!invocation->noun && is(word, "help"))
        invocation->wants_help = true;
    else if (!invocation->noun)
        return take_noun(parser, word);
    else if (!invocation->call.command)
        return take_verb(parser, word);
    else
        parser->operands[invocation->call.operand_count++] = word;
    return SPARK_OK;
}

spark_status parse_command_line(int argc, char **argv, struct invocation *invocation)
{
    struct parser parser = {.rest = argv + (argc > 0), .invocation = invocation};
    struct call *call = &invocation->call;
    spark_status status = SPARK_OK;
    bool options_ended = false;

    call->operands = parser.operands = must_have(calloc((size_t)argc + 1, sizeof(char *)));
    call->options = must_have(calloc((size_t)argc + 1, sizeof(spark_option)));
    call->change_options = must_have(calloc((size_t)argc + 1, sizeof(spark_option)));
    while (*parser.rest && status == SPARK_OK) {
        char *word = *parser.rest++;
        if (options_ended || word[0] != '-' || !word[1])
            status = take_word(&parser, word);
        else if (is(word, "--"))
            options_ended = true;
        else if (is(word, "--help") || is(word, "-h"))
            invocation->wants_help = true;
        else if (is(word, "--version"))
            invocation->wants_version = true;
        else if (word[1] == '-')
            status = take_option(&parser, word + 2);
        else if (call->command && call->command->operands && strstr(call->command->operands, "--"))
            status = usage_error("put '--' before a command that has options, as in: sparklab %s",
                                 call->command->example);
        else
            status = usage_error(
                "bad argument '%s': a name cannot start with '-', and options start with '--'",
                word);
    }
    return status;
}

void invocation_free(struct invocation *invocation)
{
    free((void *)invocation->call.operands);
    free(invocation->call.options);
    free(invocation->call.change_options);
}
