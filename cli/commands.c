#include "command.h"

const struct noun *const nouns[] = {
    &init_noun,  &config_noun, &directory_noun, &server_noun, &node_noun,    &pool_noun,
    &image_noun, &user_noun,   &group_noun,     &export_noun, &quota_noun,   &term_noun,
    &adopt_noun, &keytab_noun, &sync_noun,      &plan_noun,   &apply_noun,   &status_noun,
    &why_noun,   &audit_noun,  &doctor_noun,    &bench_noun,  &metrics_noun, &inventory_noun,
    &db_noun,    NULL,
};

const struct option_spec global_options[] = {
    {"config", "FILE", "the configuration file of the lab"},
    {"help", NULL, "show the options and an example"},
    {"version", NULL, "show the version"},
    {0},
};

const struct option_spec enroll_options[] = {
    {"ssh-user", "USER", "the management account, which may use sudo"},
    {"ssh-port", "PORT", "the SSH port"},
    {"identity", "FILE", "your private key for this first login"},
    {"accept-new", NULL, "pin a host key that is not known yet without asking"},
    {"new-host-key", NULL, "forget the pinned host key"},
    {"no-install", NULL, "do not install missing packages"},
    {"force", NULL, "take the host over from another lab"},
    {0},
};

const struct noun *find_noun(const char *word)
{
    const struct noun *const *noun = nouns;

    while (*noun && !is(word, (*noun)->name))
        noun++;
    return *noun;
}

const struct command *find_verb(const struct noun *noun, const char *word)
{
    for (const struct command *command = noun->commands; command->verb; command++)
        if (is(word, command->verb))
            return command;
    return NULL;
}

const struct command *sole_command(const struct noun *noun)
{
    return noun->commands->verb ? NULL : noun->commands;
}

const char *noun_summary(const struct noun *noun)
{
    return noun->summary ? noun->summary : noun->commands->summary;
}

bool command_is_change(const struct command *command)
{
    return !command->query && !command->query_one && !command->query_call &&
           !command_gives_text(command);
}

bool command_gives_text(const struct command *command)
{
    return command->query_text || command->query_text_one;
}

const struct option_spec *shared_options(const struct command *command)
{
    static const struct option_spec for_change[] = {
        {"reason", "TEXT", "why, for the journal"},
        {"dry-run", NULL, "only show what would change"},
        {"no-apply", NULL, "only record it, and leave the hosts for the next apply or sync"},
        {"strict", NULL, "exit with 3 if a node is still pending"},
        {"yes", NULL, "do not ask before data is destroyed, or people's work is ended"},
        {"verbose", NULL, "list every change"},
        {"json", NULL, "print JSON"},
        {0},
    };
    static const struct option_spec for_query[] = {
        {"csv", NULL, "print CSV"},
        {"json", NULL, "print JSON"},
        {0},
    };

    if (command_is_change(command))
        return for_change;
    if (command_gives_text(command))
        return NULL;
    return command->columns ? for_query : for_query + 1;
}

const struct option_spec *option_at(const struct command *command, size_t index, bool *is_own)
{
    const struct {
        const struct option_spec *options;
        bool is_own;
    } lists[] = {
        {command ? command->options : NULL, true},
        {command ? command->more_options : NULL, true},
        {command ? shared_options(command) : NULL, false},
        {global_options, false},
    };

    for (size_t i = 0; i < sizeof(lists) / sizeof(lists[0]); i++) {
        if (is_own)
            *is_own = lists[i].is_own;
        for (const struct option_spec *option = lists[i].options; option && option->name; option++)
            if (index-- == 0)
                return option;
    }
    return NULL;
}

bool has_option(const spark_option *options, const char *name)
{
    for (; options->name; options++)
        if (is(options->name, name))
            return true;
    return false;
}
