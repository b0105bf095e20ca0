#include "store/quotas.h"

#include "base/options.h"
#include "base/size.h"
#include "store/change.h"
#include "store/counters.h"

enum {
    SMALLEST_QUOTA = 64 * 1024
};

spark_status quota_parse(spark_lab *lab, const char *text, int64_t *bytes)
{
    *bytes = !text ? QUOTA_KEEP : streq(text, "default") ? QUOTA_UNSET : 0;
    if (*bytes || streq(text, "none"))
        return SPARK_OK;
    TRY(size_parse(text, bytes, &lab->error));
    if (*bytes && *bytes < SMALLEST_QUOTA)
        return lab_fail(lab, BAD_VALUE,
                        "bad size '%s': the smallest quota is 64K; is a unit missing, as in 500G?",
                        text);
    return SPARK_OK;
}

spark_status quota_set(spark_lab *lab, const struct quota_setting *quota)
{
    /* One warning is enough for a change that sets many. */
    bool is_first = !change_has_entry(lab, "quota.set", NULL);
    AUTO_BUFFER(servers);

    TRY(streq(quota->holder, "hand-in")
            ? db_hand_in_quota_set(lab, quota->holder_id, quota->bytes, quota->files)
            : db_quota_set(lab, quota->holder, quota->holder_id, quota->bytes, quota->files,
                           quota->ends_at));
    if (is_first && change_has_entry(lab, "quota.set", NULL) &&
        (quota->bytes > 0 || quota->files > 0))
        TRY(db_servers_without_quotas(lab, quota->holder, quota->holder_id, &servers));
    if (servers.length)
        lab_warn(lab, "the quota is recorded, but %s " QUOTAS_OFF, buffer_text(&servers));
    return SPARK_OK;
}

spark_status quota_set_from_option(spark_lab *lab, const char *holder, int64_t holder_id,
                                   const spark_option *options)
{
    struct quota_setting quota = {.holder = holder, .holder_id = holder_id, .files = QUOTA_KEEP};

    TRY(quota_parse(lab, option_text(options, "quota"), &quota.bytes));
    return quota.bytes == QUOTA_KEEP ? SPARK_OK : quota_set(lab, &quota);
}

spark_status quota_default(spark_lab *lab, int64_t *bytes)
{
    return size_parse(lab_setting(lab, "quota.default"), bytes, &lab->error);
}

spark_status hand_in_default(spark_lab *lab, int64_t *bytes)
{
    return size_parse(lab_setting(lab, "quota.hand_in"), bytes, &lab->error);
}

spark_status hand_ins_get_projects(spark_lab *lab)
{
    AUTO(new_hand_in_rows, hand_ins);
    int64_t bytes;

    TRY(hand_in_default(lab, &bytes));
    TRY(db_hand_ins_without_project(lab, bytes, &hand_ins));
    EACH (hand_in, &hand_ins) {
        int64_t project;
        spark_status status = allocate_project_id(lab, &project);
        /* This waits for the next transaction rather than refuse one that may take access away. */
        if (status != SPARK_OK)
            return status == SPARK_REFUSED ? SPARK_OK : status;
        TRY(db_hand_in_add(lab, hand_in->export_id, hand_in->user_id, project));
    }
    return SPARK_OK;
}

spark_status hand_in_limits_load(spark_lab *lab, struct hand_in_limit_rows *limits)
{
    int64_t bytes;

    TRY(hand_in_default(lab, &bytes));
    return db_hand_in_limits(lab, bytes, setting_number(lab->settings, "quota.hand_in_files"),
                             limits);
}
