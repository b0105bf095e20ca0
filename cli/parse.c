#include "parse.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "suggest.h"
#include "terminal.h"

struct parser {
    char **rest; /* the arguments still to read */
    struct invocation *invocation;
    const char **operands;
    size_t option_count;
    size_t change_option_count;
    char name[64]; /* "sparklab user add", as far as it is known */
};

static spark_status unknown_word(const struct parser *parser, const char *what, const char *dashes,
                                 const struct suggestion *suggestion)
{
    if (suggestion->best)
        return usage_error("unknown %s '%s%s'; did you mean '%s%s'?", what, dashes,
                           suggestion->typed, dashes, suggestion->best);
    return usage_error("unknown %s '%s%s'; `%s --help` lists them", what, dashes, suggestion->typed,
                       parser->name);
}

static void extend_name(struct parser *parser, const char *word)
{
    size_t used = strlen(parser->name);

    (void)snprintf(parser->name + used, sizeof(parser->name) - used, " %s", word);
}

static const struct noun *only_noun_with(const char *verb)
{
    const struct noun *found = NULL;

    for (const struct noun *const *noun = nouns; *noun; noun++) {
        if (!find_verb(*noun, verb))
            continue;
        if (found)
            return NULL;
        found = *noun;
    }
    return found;
}

static spark_status take_noun(struct parser *parser, const char *word)
{
    struct invocation *invocation = parser->invocation;
    struct suggestion suggestion = {.typed = word};

    invocation->noun = find_noun(word);
    if (invocation->noun) {
        invocation->call.command = sole_command(invocation->noun);
        extend_name(parser, word);
        return SPARK_OK;
    }
    for (const struct noun *const *noun = nouns; *noun; noun++) {
        if (*parser->rest && strncmp(*parser->rest, (*noun)->name, strlen((*noun)->name)) == 0 &&
            find_verb(*noun, word))
            return usage_error("the noun comes first: did you mean '%s %s'?", (*noun)->name, word);
        suggestion_consider(&suggestion, (*noun)->name);
    }
    if (only_noun_with(word))
        return usage_error("the noun comes first: did you mean '%s %s'?",
                           only_noun_with(word)->name, word);
    return unknown_word(parser, "command", "", &suggestion);
}

static spark_status take_verb(struct parser *parser, const char *word)
{
    struct invocation *invocation = parser->invocation;
    struct suggestion suggestion = {.typed = word};

    invocation->call.command = find_verb(invocation->noun, word);
    if (invocation->call.command) {
        extend_name(parser, word);
        return SPARK_OK;
    }
    for (const struct command *command = invocation->noun->commands; command->verb; command++)
        suggestion_consider(&suggestion, command->verb);
    return unknown_word(parser, "command", "", &suggestion);
}

static const struct option_spec *find_option(const struct command *command,
                                             struct suggestion *suggestion, bool *is_own)
{
    const struct option_spec *option;

    for (size_t i = 0; (option = option_at(command, i, is_own)); i++) {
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
        call->change_options[parser->change_option_count++] = option;
    }
    return SPARK_OK;
}

static spark_status take_option(struct parser *parser, char *name)
{
    struct call *call = &parser->invocation->call;
    const struct command *command = call->command;
    char *value = strchr(name, '=');
    struct suggestion suggestion = {.typed = name};
    bool is_own = false;

    if (value)
        *value++ = '\0';
    const struct option_spec *spec = find_option(command, &suggestion, &is_own);
    if (!spec && !command)
        return usage_error("the option '--%s' must come after the command", name);
    if (!spec)
        return unknown_word(parser, "option", "--", &suggestion);
    if (value && !spec->value)
        return usage_error("--%s takes no value", name);
    /* A forgotten value must not swallow the next option, which may be --dry-run. */
    if (spec->value && !value && (!*parser->rest || strncmp(*parser->rest, "--", 2) == 0))
        return usage_error("--%s needs a value: --%s %s", name, name, spec->value);
    if (spec->value && !value)
        value = *parser->rest++;
    if (!is_own || is(spec->name, "verbose"))
        return keep_shared_option(parser, (spark_option){spec->name, value});
    call->options[parser->option_count++] = (spark_option){spec->name, value};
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

static spark_status check_operand_count(const struct parser *parser)
{
    const struct call *call = &parser->invocation->call;
    const char *usage = call->command->operands ? call->command->operands : "";
    size_t fewest = 0;
    size_t most = 0;

    for (const char *word = usage; *word; word += strspn(word, " ")) {
        most += *word != '-';
        fewest += *word != '-' && *word != '[';
        word += strcspn(word, " ");
    }
    if (call->operand_count < fewest)
        return usage_error("too few arguments; usage: %s %s, as in: sparklab %s", parser->name,
                           usage, call->command->example);
    if (call->operand_count > most && (is(usage, "HOSTS") || is(usage, "[HOSTS]")))
        return usage_error(
            "unexpected argument '%s': several hosts are one word, as in 'a,b' or 'spark[1-8]'",
            call->operands[most]);
    if (call->operand_count > most && !strstr(usage, "..."))
        return usage_error("unexpected argument '%s'; usage: %s%s%s, as in: sparklab %s",
                           call->operands[most], parser->name, *usage ? " " : "", usage,
                           call->command->example);
    return SPARK_OK;
}

spark_status parse_command_line(int argc, char **argv, struct invocation *invocation)
{
    struct parser parser = {
        .rest = argv + (argc > 0), .invocation = invocation, .name = "sparklab"};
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
    if (status != SPARK_OK || invocation->wants_help || invocation->wants_version || !call->command)
        return status;
    return check_operand_count(&parser);
}

void invocation_free(struct invocation *invocation)
{
    free((void *)invocation->call.operands);
    free(invocation->call.options);
    free(invocation->call.change_options);
}
