/* Reads and changes the settings. */
#include "apply/management.h"
#include "command/command.h"
#include "store/auditors.h"

static json_t *describe(const spark_lab *lab, const struct setting *setting)
{
    return json_pack("{ss so ss ss}", "key", setting->key, "value",
                     json_text(lab_setting(lab, setting->key)), "default", setting->fallback,
                     "summary", setting->summary);
}

static spark_status cmd_config_list(spark_lab *lab, struct spark_request *request)
{
    const char *start = request->operands[0] ? request->operands[0] : "";
    json_auto_t *list = json_array();

    TRY(lab_load_settings(lab));
    for (const struct setting *setting = known_settings; setting->key; setting++)
        if (after_prefix(setting->key, start))
            TRY(json_push(list, describe(lab, setting), &lab->error));
    if (!json_array_size(list))
        return lab_fail(lab, BAD_USAGE,
                        "no setting starts with '%.100s'; `sparklab config list` shows them",
                        start);
    return json_give(list, &request->answer, &lab->error);
}

static spark_status cmd_config_get(spark_lab *lab, struct spark_request *request)
{
    const struct setting *setting;

    TRY(lab_load_settings(lab));
    TRY(settings_find(request->operands[0], &setting, &lab->error));

    json_auto_t *description = describe(lab, setting);
    return json_give(description, &request->answer, &lab->error);
}

spark_status cmd_config_set(spark_lab *lab, struct spark_request *request)
{
    const char *value = request->operands[1];
    const struct setting *setting;
    AUTO_BUFFER(before);

    TRY(settings_find(request->operands[0], &setting, &lab->error));
    if (streq(setting->key, "backup.repository"))
        return lab_fail(lab, BAD_USAGE, "use `sparklab backup set`, or `sparklab backup off`");
    TRY(management_check_setting(lab, setting->key, value));
    TRY(change_start(lab));
    buffer_add(&before, lab_setting(lab, setting->key));
    TRY(change_save_setting(lab, setting->key));
    TRY(settings_set(lab->settings, setting->key, value, &lab->error));
    if (streq(setting->key, "audit.group"))
        TRY(auditors_find_gid(lab, &(gid_t){0}));

    const char *after = lab_setting(lab, setting->key);
    if (streq(buffer_text(&before), after))
        return SPARK_OK;
    if (streq(setting->key, "lab.state_dir"))
        return lab_fail(lab, UNSAFE,
                        "the records would be left behind in %s: move that folder, then edit %s",
                        buffer_text(&before), lab->config_path);
    return journal_add(lab, "config.set", setting->key, "%s -> %s",
                       before.length ? buffer_text(&before) : "none", *after ? after : "none");
}

// clang-format off
const struct spark_noun config_noun = {"config", "Read and change the settings", COMMANDS(
    {
        .verb = "list",
        .operands = "[SECTION]",
        .summary = "List the settings, or those of one section",
        .details = "Without SECTION, a terminal gets those that differ from their defaults.",
        .example = "config list ssh",
        .run = cmd_config_list, .kind = SPARK_READS, .who = ADMINS, .flags = SPARK_NO_RECORDS,
        .columns = COLUMNS({"key", "KEY", SPARK_TEXT}, {"value", "VALUE", SPARK_TEXT},
                           {"summary", "MEANING", SPARK_TEXT}),
    }, {
        .verb = "get",
        .operands = "KEY",
        .summary = "Print one setting",
        .example = "config get ssh.timeout",
        .run = cmd_config_get, .kind = SPARK_READS, .who = ADMINS, .flags = SPARK_NO_RECORDS,
    }, {
        .verb = "set",
        .operands = "KEY VALUE",
        .summary = "Change one setting",
        .details = "The empty value '' restores the default.",
        .example = "config set directory.uri 'ldaps://ldap1.example.edu ldaps://ldap2.example.edu'",
        .run = cmd_config_set, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_SLOW,
    })};
// clang-format on
