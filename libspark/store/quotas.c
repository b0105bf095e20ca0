#include "store/quotas.h"

#include "base/options.h"
#include "base/size.h"
#include "store/change.h"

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
        return lab_fail(lab, SPARK_INVALID,
                        "bad size '%s': the smallest quota is 64K; is a unit missing, as in 500G?",
                        text);
    return SPARK_OK;
}

/* The limits that the parameters ask for, given those of the row that is there. */
#define NEW_BYTES "CASE ?3 WHEN -1 THEN bytes WHEN -2 THEN NULL ELSE ?3 END"
#define NEW_FILES "CASE ?4 WHEN -1 THEN files WHEN -2 THEN NULL ELSE ?4 END"

static spark_status warn_if_not_enforced(spark_lab *lab, const struct quota *quota)
{
    AUTO_BUFFER(servers);

    TRY(db_text(
        lab, &servers,
        "SELECT name FROM current_servers WHERE quota_backend = 'none' AND id = coalesce(CASE ?1"
        " WHEN 'user' THEN (SELECT server_id FROM users WHERE id = ?2)"
        " WHEN 'export' THEN (SELECT server_id FROM exports WHERE id = ?2) END, id)",
        quota->holder, quota->holder_id));
    if (servers.length && (quota->bytes > 0 || quota->files > 0))
        lab_warn(lab, "the quota is recorded, but %s " QUOTAS_OFF, buffer_text(&servers));
    return SPARK_OK;
}

spark_status quota_set(spark_lab *lab, const struct quota *quota)
{
    size_t entries = json_array_size(lab->change.entries);
    bool is_first = true;

    /* One warning is enough for a change that sets many. */
    for (size_t i = entries; is_first && i-- > 0;)
        is_first =
            !streq(json_field(json_array_get(lab->change.entries, i), "action"), "quota.set");
    TRY(db_record(
        lab, "quota.set",
        "INSERT INTO quotas SELECT ?1, ?2, iif(?3 < 0, NULL, ?3), iif(?4 < 0, NULL, ?4), nullif(?5, 0)"
        " WHERE ?3 >= 0 OR ?4 >= 0 OR EXISTS"
        " (SELECT 1 FROM quotas WHERE holder = ?1 AND holder_id = ?2 AND (ends_at IS NULL) = (?5 = 0))"
        " ON CONFLICT DO UPDATE SET bytes = " NEW_BYTES ", files = " NEW_FILES
        ", ends_at = excluded.ends_at"
        " WHERE (bytes, files, ends_at) IS NOT (" NEW_BYTES ", " NEW_FILES ", excluded.ends_at)"
        " RETURNING " QUOTA_HOLDER
        ", holder || ': ' || iif(bytes = 0, 'no limit', coalesce(size_text(bytes), 'default'))"
        " || coalesce(', ' || nullif(files, 0) || ' files', '') || " UNTIL_TEXT,
        quota->holder, quota->holder_id, quota->bytes, quota->files, quota->ends_at));
    return is_first && json_array_size(lab->change.entries) > entries
               ? warn_if_not_enforced(lab, quota)
               : SPARK_OK;
}

spark_status quota_set_from_option(spark_lab *lab, const char *holder, int64_t holder_id,
                                   const spark_option *options)
{
    struct quota quota = {.holder = holder, .holder_id = holder_id, .files = QUOTA_KEEP};

    TRY(quota_parse(lab, option_text(options, "quota"), &quota.bytes));
    return quota.bytes == QUOTA_KEEP ? SPARK_OK : quota_set(lab, &quota);
}

spark_status quota_default(spark_lab *lab, int64_t *bytes)
{
    return size_parse(lab_setting(lab, "quota.default"), bytes, &lab->error);
}
