/* init and config. */
#include "brief.h"
#include "views.h"

spark_status run_init(struct call *call, char **answer)
{
    if (has_option(call->change_options, "dry-run"))
        return usage_error("init has no dry run; it only writes what is missing");
    return run_command(call, answer);
}

void print_setting(const struct call *call, const json_t *setting)
{
    (void)call;
    put_verbatim(stdout, field_text(setting, "value"));
    put(stdout, "\n");
}

/* The settings of a section stand together. */
static void print_sections(const json_t *settings)
{
    const char *last = "";

    EACH_JSON (setting, settings) {
        const char *key = field_text(setting, "key");
        size_t length = strcspn(key, ".");
        if (strncmp(key, last, length + 1) != 0)
            put(stdout, "%s%.*s", *last ? " " : "  ", (int)length, key);
        last = key;
    }
    put(stdout, "\n");
}

void print_settings(const struct call *call, const json_t *settings)
{
    json_auto_t *changed = must_have(json_array());

    if (call->operand_count || !needs_folding(settings)) {
        print_table(call->command->columns, settings);
        return;
    }
    EACH_JSON (setting, settings)
        if (!is(field_text(setting, "value"), field_text(setting, "default")))
            append(changed, json_incref(setting));
    if (json_array_size(changed))
        print_table(call->command->columns, changed);
    put(stdout,
        "%zu settings have their defaults (" VERBOSE_HINT
        "). `config list SECTION` shows one of:\n",
        json_array_size(settings) - json_array_size(changed));
    print_sections(settings);
}
