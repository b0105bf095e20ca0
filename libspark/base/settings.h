/* The configuration file: known keys (section.name), their defaults, and the site's values. */
#pragma once

#include "base/buffer.h"

enum setting_type {
    SETTING_TEXT,
    SETTING_CHOICE,
    SETTING_NUMBER,
    SETTING_FLAG,
    SETTING_PATH,
};

struct setting {
    const char *key;
    const char *fallback;
    const char *summary;
    enum setting_type type;
    const char *choices;
    int64_t minimum, maximum;
    spark_status (*check)(const char *value, struct error *error);
};

/* Ended by an entry without a key. */
extern const struct setting known_settings[];

struct settings;

/* Defaults only. NULL when memory ran out. */
struct settings *settings_new(void);
void settings_free(struct settings *settings);
spark_status settings_load(struct settings *settings, const char *path, struct error *error);
spark_status settings_find(const char *key, const struct setting **setting, struct error *error);
/* Checks a value and takes it, in memory. An empty one restores the default. */
spark_status settings_set(struct settings *settings, const char *key, const char *value,
                          struct error *error);
/* Writes one key's value into the file, keeping its comments and all other lines. */
spark_status settings_save(const struct settings *settings, const char *key, const char *path,
                           struct error *error);

/* The value in force; "" for one that is unset and has no default. */
const char *setting_text(const struct settings *settings, const char *key);
int64_t setting_number(const struct settings *settings, const char *key);
bool setting_flag(const struct settings *settings, const char *key);
