#include "base/settings.h"

#include <errno.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/inifile.h"
#include "base/names.h"
#include "base/text.h"

enum {
    CONFIG_LIMIT = 1 << 20
};

struct settings {
    size_t count;
    char *values[]; /* in the order of known_settings; NULL where the default holds */
};

struct settings *settings_new(void)
{
    size_t count = 0;

    while (known_settings[count].key)
        count++;
    struct settings *settings = calloc(1, sizeof(*settings) + count * sizeof(char *));
    if (settings)
        settings->count = count;
    return settings;
}

void settings_free(struct settings *settings)
{
    for (size_t i = 0; settings && i < settings->count; i++)
        free(settings->values[i]);
    free(settings);
}

/* Those whose name holds the one that was typed, or else those of its section that start like it.
 */
static void list_near_keys(const char *key, struct buffer *near)
{
    const char *dot = strchr(key, '.');
    const char *name = dot ? dot + 1 : key;
    size_t section_length = (size_t)(name - key);

    for (const struct setting *setting = known_settings; *name && setting->key; setting++)
        if (strncasecmp(setting->key, key, section_length) == 0 &&
            strcasestr(strchr(setting->key, '.'), name))
            buffer_add_item(near, ", ", setting->key);
    if (near->length || !dot)
        return;
    for (const struct setting *setting = known_settings; setting->key; setting++)
        if (strncasecmp(setting->key, key, section_length + 2) == 0)
            buffer_add_item(near, ", ", setting->key);
}

spark_status settings_find(const char *key, const struct setting **setting, struct error *error)
{
    for (*setting = known_settings; (*setting)->key; (*setting)++)
        if (strcasecmp((*setting)->key, key) == 0)
            return SPARK_OK;

    AUTO_BUFFER(near);
    list_near_keys(key, &near);
    if (near.length)
        return fail(error, BAD_SETTING, "unknown setting '%s'; perhaps %s", key,
                    buffer_text(&near));
    return fail(error, BAD_SETTING, "unknown setting '%s': `sparklab config list` shows them all",
                key);
}

/* Checks the value and brings it into the form that the getters expect. */
static spark_status normalise(const struct setting *setting, char *value, struct error *error)
{
    int64_t number;
    bool flag;

    TRY(check_text(setting->key, value, error));
    if (setting->type == SETTING_CHOICE)
        TRY(check_choice(setting->key, text_lower(value), setting->choices, error));
    if (setting->type == SETTING_NUMBER)
        TRY(parse_number(setting->key, value, setting->minimum, setting->maximum, &number, error));
    if (setting->type == SETTING_FLAG)
        TRY(parse_flag(setting->key, value, &flag, error));
    if (setting->type == SETTING_PATH && *value != '/')
        return fail(error, BAD_SETTING, "bad %s '%s': give an absolute path", setting->key, value);
    if (setting->check && setting->check(value, error) != SPARK_OK)
        return fail_again(error, "%s: %s", setting->key, error->message);
    return SPARK_OK;
}

spark_status settings_set(struct settings *settings, const char *key, const char *value,
                          struct error *error)
{
    const struct setting *setting;
    AUTO_FREE char *copy = strdup(value);

    if (!copy)
        return fail_memory(error);
    TRY(settings_find(key, &setting, error));
    if (*text_trim(copy) && normalise(setting, copy, error) != SPARK_OK)
        return fail(error, BAD_SETTING, "%s", error->message);

    char **slot = &settings->values[setting - known_settings];
    free(*slot);
    *slot = *copy ? TAKE(copy) : NULL;
    return SPARK_OK;
}

static void add_key(struct buffer *key, const struct ini_entry *entry)
{
    buffer_printf(key, "%s%s%s", entry->section, *entry->section ? "." : "", entry->name);
}

static spark_status load_entry(const struct ini_entry *entry, void *data, struct error *error)
{
    AUTO_BUFFER(key);

    if (!entry->name)
        return SPARK_OK;
    add_key(&key, entry);
    TRY(buffer_check(&key, error));
    return settings_set(data, buffer_text(&key), entry->value, error);
}

spark_status settings_load(struct settings *settings, const char *path, struct error *error)
{
    AUTO_BUFFER(text);

    TRY(file_read_text(path, CONFIG_LIMIT, &text, error));
    return ini_each(path, buffer_text(&text), load_entry, settings, error);
}

/* Where a key stands in the file, and else where it would belong. Lines count from 1. */
struct placement {
    const char *key;
    int key_line;
    bool key_in_section;
    int section_end;
};

static spark_status place_entry(const struct ini_entry *entry, void *data, struct error *error)
{
    struct placement *placement = data;
    size_t length = strcspn(placement->key, ".");
    AUTO_BUFFER(key);

    if (strlen(entry->section) == length &&
        strncasecmp(entry->section, placement->key, length) == 0)
        placement->section_end = entry->line;
    if (!entry->name)
        return SPARK_OK;
    add_key(&key, entry);
    if (strcasecmp(buffer_text(&key), placement->key) == 0) {
        placement->key_line = entry->line;
        placement->key_in_section = *entry->section;
    }
    return buffer_check(&key, error);
}

static spark_status add_assignment(struct buffer *out, const char *name, const char *value,
                                   struct error *error)
{
    const char *quote = strchr(value, '"') ? "'" : "\"";

    if (!strpbrk(value, "#;") && !(*value && strchr("\"'", *value)))
        quote = "";
    else if (strchr(value, *quote))
        return fail(error, BAD_SETTING, "the value of %s has both kinds of quote", name);
    buffer_printf(out, "%s = %s%s%s\n", name, quote, value, quote);
    return SPARK_OK;
}

static spark_status rewrite(const char *text, const struct placement *placement, const char *value,
                            struct buffer *out, struct error *error)
{
    const char *name = strchr(placement->key, '.') + 1;

    for (int line = 1; *text; line++) {
        size_t length = strcspn(text, "\n");
        if (line == placement->key_line)
            TRY(add_assignment(out, placement->key_in_section ? name : placement->key, value,
                               error));
        else
            buffer_printf(out, "%.*s\n", (int)length, text);
        if (!placement->key_line && line == placement->section_end)
            TRY(add_assignment(out, name, value, error));
        text += length + (text[length] == '\n');
    }
    if (placement->key_line || placement->section_end)
        return SPARK_OK;
    buffer_printf(out, "\n[%.*s]\n", (int)(name - 1 - placement->key), placement->key);
    return add_assignment(out, name, value, error);
}

spark_status settings_save(const struct settings *settings, const char *key, const char *path,
                           struct error *error)
{
    const struct setting *setting;
    struct stat file;
    AUTO_BUFFER(before);
    AUTO_BUFFER(after);
    AUTO_FREE char *target = realpath(path, NULL);

    if (!target || stat(target, &file) != 0)
        return fail(error, SYSTEM_ERROR, "cannot read %s: %s", path, strerror(errno));
    TRY(settings_find(key, &setting, error));

    struct placement placement = {.key = setting->key};
    const char *value = settings->values[setting - known_settings];
    TRY(file_read_text(target, CONFIG_LIMIT, &before, error));
    TRY(ini_each(path, buffer_text(&before), place_entry, &placement, error));
    TRY(rewrite(buffer_text(&before), &placement, value ? value : "", &after, error));
    return file_replace(target, &after, file.st_mode & 0777, error);
}

const char *setting_text(const struct settings *settings, const char *key)
{
    for (size_t i = 0; i < settings->count; i++)
        if (streq(known_settings[i].key, key))
            return settings->values[i] ? settings->values[i] : known_settings[i].fallback;
    return "";
}

int64_t setting_number(const struct settings *settings, const char *key)
{
    return strtoll(setting_text(settings, key), NULL, 10);
}

bool setting_flag(const struct settings *settings, const char *key)
{
    struct error ignored;
    bool flag = false;

    return parse_flag(key, setting_text(settings, key), &flag, &ignored) == SPARK_OK && flag;
}
