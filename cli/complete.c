#include "complete.h"

#include "output.h"

/* What the words before the last one have said. */
struct line {
    const char *config_path;
    const spark_noun *noun;
    const spark_command *command;
    const spark_option_spec *open_option; /* it still lacks its value */
    size_t operand_count;
    bool options_ended;
    const char *typed;
};

/* Where the names for a placeholder are listed. NAME is one of those of the noun or option. */
static const struct source {
    const char *placeholder;
    const char *owner;
    const char *list;
    const char *field;
    const char *prefix;
} sources[] = {
    {"LOGIN", "user", "user list", "login", ""},     {"GROUP", "group", "group list", "name", ""},
    {"HOSTS", "", "node list", "name", ""},          {"HOSTS", "", "pool list", "name", "@"},
    {"NODE", "node", "node list", "name", ""},       {"POOL", "pool", "pool list", "name", ""},
    {"SERVER", "server", "server list", "name", ""}, {"TERM", "term", "term list", "name", ""},
    {"KEY", "", "config list", "key", ""},           {"", "export", "export list", "name", ""},
};

static void offer(const struct line *line, const char *prefix, const char *word,
                  const char *meaning)
{
    char *whole = NULL;

    (void)must_have(asprintf(&whole, "%s%s", prefix, word) < 0 ? NULL : whole);
    if (strncmp(whole, line->typed, strlen(line->typed)) == 0) {
        put_text(stdout, whole);
        put(stdout, "\t%s\n", meaning);
    }
    free(whole);
}

static void offer_names(const struct line *line, const struct source *source)
{
    spark_lab *lab = must_have(spark_new(line->config_path));
    char *text = NULL;

    /* Someone who may not read the records just gets no names. */
    json_auto_t *rows = spark_call(lab, source->list, NULL, NULL, &text) == SPARK_OK
                            ? json_loads(text, 0, NULL)
                            : NULL;
    EACH_JSON (row, rows)
        offer(line, source->prefix, field_text(row, source->field), "");
    free(text);
    spark_free(lab);
}

static void offer_values(const struct line *line, const char *usage, const char *owner)
{
    char *placeholder = must_have(strndup(usage, strcspn(usage, ".")));

    if (is(placeholder, "FILE") || is(placeholder, "DIR"))
        put(stdout, ":files\n");
    for (size_t i = 0; i < sizeof(sources) / sizeof(sources[0]); i++)
        if (is(placeholder, "NAME") ? is(owner, sources[i].owner)
                                    : *placeholder && is(placeholder, sources[i].placeholder))
            offer_names(line, &sources[i]);
    for (char *rest = strchr(placeholder, '|') ? placeholder : NULL; rest;) {
        const char *choice = strsep(&rest, "|");
        if (*choice >= 'a' && *choice <= 'z')
            offer(line, "", choice, "");
    }
    free(placeholder);
}

static void offer_operand(const struct line *line)
{
    char *usage = must_have(strdup(line->command->operands ? line->command->operands : ""));
    char *rest = NULL;
    char *word = strtok_r(usage, " []", &rest);

    for (size_t i = 0; word && i < line->operand_count && !strstr(word, "..."); i++)
        word = strtok_r(NULL, " []", &rest);
    if (word)
        offer_values(line, word, line->noun->name);
    free(usage);
}

/* False after a word that the parser would refuse. */
static bool take_word(struct line *line, const char *word)
{
    const spark_option_spec *option = line->open_option;

    if (option) {
        line->config_path = is(option->name, "config") ? word : line->config_path;
        line->open_option = NULL;
    } else if (!line->options_ended && strncmp(word, "--", 2) == 0) {
        line->options_ended = !word[2];
        if (strncmp(word, "--config=", strlen("--config=")) == 0)
            line->config_path = strchr(word, '=') + 1;
        for (size_t i = 0; (option = option_at(line->command, i, NULL)); i++)
            if (option->value && is(word + 2, option->name))
                line->open_option = option;
    } else if (!line->noun) {
        line->noun = find_noun(word);
        line->command = line->noun ? sole_command(line->noun) : NULL;
        return line->noun || is(word, "help");
    } else if (!line->command) {
        line->command = find_verb(line->noun, word);
        return line->command;
    } else {
        line->operand_count++;
    }
    return true;
}

void print_completions(char **words)
{
    struct line line = {0};
    const spark_option_spec *option;

    for (; words[0] && words[1]; words++)
        if (!take_word(&line, *words))
            return;
    line.typed = *words ? *words : "";
    if (line.open_option)
        offer_values(&line, line.open_option->value, line.open_option->name);
    else if (*line.typed == '-' && !line.options_ended)
        for (size_t i = 0; (option = option_at(line.command, i, NULL)); i++)
            offer(&line, "--", option->name, option->help);
    else if (line.command)
        offer_operand(&line);
    else if (line.noun)
        for (const spark_command *command = line.noun->commands; command->summary; command++)
            offer(&line, "", command->verb, command->summary);
    else
        for (const spark_noun *const *noun = spark_nouns(); *noun; noun++)
            offer(&line, "", (*noun)->name, noun_summary(*noun));
}
