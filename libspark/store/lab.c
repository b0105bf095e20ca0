#include "store/lab.h"

#include <errno.h>

#include "base/date.h"
#include "base/file.h"
#include "base/hostlist.h"
#include "base/quote.h"
#include "store/change.h"
#include "store/open.h"

const char *spark_version(void)
{
    return PACKAGE_VERSION;
}

spark_lab *spark_new(const char *config_path)
{
    spark_lab *lab = calloc(1, sizeof(*lab));

    if (!config_path)
        config_path = secure_getenv("SPARKLAB_CONFIG");
    if (!lab)
        return NULL;
    lab->state_lock = -1;
    lab->caller.role = SPARK_ADMIN;
    lab->config_path = strdup(is_blank(config_path) ? DEFAULT_CONFIG : config_path);
    if (lab->config_path)
        return lab;
    free(lab);
    return NULL;
}

void spark_free(spark_lab *lab)
{
    if (!lab)
        return;
    if (lab->watch.data)
        lab->watch.end(lab->watch.data);
    spark_rollback(lab);
    store_close(lab);
    store_unlock(lab);
    settings_free(lab->settings);
    free(lab->caller.name);
    free(lab->config_path);
    free(lab);
}

const char *spark_message(const spark_lab *lab)
{
    return lab->error.message;
}

spark_status lab_load_settings(spark_lab *lab)
{
    if (lab->settings)
        return SPARK_OK;
    if (access(lab->config_path, F_OK) != 0 && errno == ENOENT)
        return lab_fail(
            lab, NO_LAB,
            "there is no lab here: %s does not exist; run `sparklab init`, or name another file with --config",
            lab->config_path);

    struct settings *settings = settings_new();
    if (!settings)
        return fail_memory(&lab->error);
    spark_status status = settings_load(settings, lab->config_path, &lab->error);
    if (status == SPARK_OK)
        lab->settings = settings;
    else
        settings_free(settings);
    return status;
}

const char *spark_reason(const spark_lab *lab)
{
    return reason_code(lab->error.reason);
}

void spark_set_input(spark_lab *lab, const void *bytes, size_t size)
{
    lab->input.bytes = bytes;
    lab->input.size = size;
}

spark_status lab_read_input(spark_lab *lab, const char *path, size_t limit, struct buffer *bytes)
{
    if (!lab->input.bytes || !streq(path, "-"))
        return file_read(path, limit, bytes, &lab->error);
    if (lab->input.size > limit)
        return lab_fail(lab, TOO_LARGE, "the input is larger than the limit of %zu bytes", limit);
    buffer_add_bytes(bytes, lab->input.bytes, lab->input.size);
    return buffer_check(bytes, &lab->error);
}

spark_status lab_open(spark_lab *lab)
{
    TRY(lab_load_settings(lab));
    if (!lab->db)
        TRY(store_open(lab, false));
    return change_is_open(lab) ? SPARK_OK : clock_read(lab);
}

spark_status lab_refuse_open_change(spark_lab *lab)
{
    if (!change_is_open(lab))
        return SPARK_OK;
    /* The commit that this advises must still be possible. */
    lab->change.call_is_change = false;
    return lab_fail(lab, BAD_USAGE, "commit or roll back the open change first");
}

const char *lab_setting(const spark_lab *lab, const char *key)
{
    return setting_text(lab->settings, key);
}

bool lab_has_directory(const spark_lab *lab)
{
    return !streq(lab_setting(lab, "directory.type"), "local");
}

spark_status lab_state_path(spark_lab *lab, const char *name, struct buffer *path)
{
    buffer_printf(path, "%s/%s", lab_setting(lab, "lab.state_dir"), name);
    return buffer_check(path, &lab->error);
}

char *spark_fold_hosts(const char *const *names, size_t count)
{
    const strings list = {.items = (char **)names, .count = count};
    struct buffer folded = {0};

    hostlist_fold(&list, &folded);
    return buffer_take(&folded);
}

char *spark_escape_text(const char *text)
{
    struct buffer escaped = {0};

    quote_terminal(&escaped, text);
    return buffer_take(&escaped);
}

char *spark_local_times(spark_lab *lab, const char *text)
{
    struct buffer local = {0};

    if (!lab->settings) {
        const struct error last = lab->error;
        spark_status status = lab_load_settings(lab);
        lab->error = last;
        if (status != SPARK_OK)
            return strdup(text);
    }
    dates_localise(text, lab_setting(lab, "lab.timezone"), &local);
    return buffer_take(&local);
}
