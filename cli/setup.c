/* init and config. */
#include "output.h"
#include "terminal.h"

static spark_status init(struct call *call)
{
    if (has_option(call->change_options, "dry-run"))
        return usage_error("init has no dry run; it only writes what is missing");
    return spark_init(call->lab, call->options);
}

const struct noun init_noun = {
    "init",
    NULL,
    COMMANDS({
        .summary = "Write the configuration, the database and sparklab's SSH key",
        .details =
            "Identity starts as local. What exists already is kept. For the lab of /etc/sparklab/sparklab.conf, the systemd timers are switched on.",
        .example = "init",
        .options = OPTIONS({"state-dir", "DIR", "where the records go (/var/lib/sparklab)"},
                           {"no-timers", NULL, "leave the systemd timers as they are"}),
        .change_call = init,
    }),
};

static void print_setting(const struct call *call, const json_t *setting)
{
    (void)call;
    put_text(stdout, field_text(setting, "value"));
    put(stdout, "\n");
}

const struct noun config_noun = {
    "config",
    "Read and change the settings",
    COMMANDS(
        {
            .verb = "list",
            .summary = "List every setting",
            .example = "config list",
            .query = spark_config_list,
            .columns = COLUMNS({"key", "KEY", COLUMN_TEXT}, {"value", "VALUE", COLUMN_TEXT},
                               {"summary", "MEANING", COLUMN_TEXT}),
        },
        {
            .verb = "get",
            .operands = "KEY",
            .summary = "Print one setting",
            .example = "config get ssh.timeout",
            .query_one = spark_config_get,
            .print = print_setting,
        },
        {
            .verb = "set",
            .operands = "KEY VALUE",
            .summary = "Change one setting",
            .details = "The empty value '' restores the default.",
            .example =
                "config set directory.uri 'ldaps://ldap1.example.edu ldaps://ldap2.example.edu'",
            .change_two = spark_config_set,
        }),
};
