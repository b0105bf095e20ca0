#include "command.h"

#include <string.h>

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

bool command_is_change(const struct command *command)
{
    return !command->query && !command->query_one && !command->query_call && !command->query_text;
}

const struct option_spec *shared_options(const struct command *command)
{
    static const struct option_spec for_change[] = {
        {"reason", "TEXT", "why, for the journal"},
        {"dry-run", NULL, "only show what would change"},
        {"no-apply", NULL, "only record it, and leave the hosts for the next apply or sync"},
        {"strict", NULL, "exit with 3 if a node is still pending"},
        {"yes", NULL, "do not ask before data is destroyed"},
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
    if (command->query_text)
        return NULL;
    return command->columns ? for_query : for_query + 1;
}

bool has_option(const spark_option *options, const char *name)
{
    for (; options->name; options++)
        if (strcmp(options->name, name) == 0)
            return true;
    return false;
}
