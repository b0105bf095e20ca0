/* Reads and changes the settings. */
#include "apply/management.h"
#include "base/options.h"
#include "store/auditors.h"
#include "store/change.h"

static json_t *describe(const spark_lab *lab, const struct setting *setting)
{
    return json_pack("{ss so ss ss}", "key", setting->key, "value",
                     json_text(lab_setting(lab, setting->key)), "default", setting->fallback,
                     "summary", setting->summary);
}

spark_status spark_config_list(spark_lab *lab, const spark_option *options, char **json)
{
    json_auto_t *list = json_array();

    lab_new_call(lab);
    TRY(options_check(options, "", &lab->error));
    TRY(lab_load_settings(lab));
    for (const struct setting *setting = known_settings; setting->key; setting++)
        TRY(json_push(list, describe(lab, setting), &lab->error));
    return json_give(list, json, &lab->error);
}

spark_status spark_config_get(spark_lab *lab, const char *key, const spark_option *options,
                              char **json)
{
    const struct setting *setting;

    lab_new_call(lab);
    TRY(options_check(options, "", &lab->error));
    TRY(lab_load_settings(lab));
    TRY(settings_find(key, &setting, &lab->error));

    json_auto_t *description = describe(lab, setting);
    return json_give(description, json, &lab->error);
}

spark_status spark_config_set(spark_lab *lab, const char *key, const char *value,
                              const spark_option *options)
{
    const struct setting *setting;
    AUTO_BUFFER(before);

    TRY(change_prepare(lab, options, ""));
    TRY(settings_find(key, &setting, &lab->error));
    TRY(management_check_setting(lab, setting->key, value));
    TRY(change_start(lab));
    buffer_add(&before, lab_setting(lab, setting->key));
    TRY(strings_add(&lab->change.saved_keys, setting->key, &lab->error));
    TRY(settings_set(lab->settings, setting->key, value, &lab->error));
    if (streq(setting->key, "audit.group"))
        TRY(auditors_check(lab));

    const char *after = lab_setting(lab, setting->key);
    if (streq(buffer_text(&before), after))
        return SPARK_OK;
    if (streq(setting->key, "lab.state_dir"))
        return lab_fail(lab, SPARK_REFUSED,
                        "the records would be left behind in %s: move that folder, then edit %s",
                        buffer_text(&before), lab->config_path);
    return journal_add(lab, "config.set", setting->key, "%s -> %s",
                       before.length ? buffer_text(&before) : "none", *after ? after : "none");
}
