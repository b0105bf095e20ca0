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

#define LIMIT(parameter, present)                                                                  \
    "CASE " parameter " WHEN -1 THEN " present " WHEN -2 THEN NULL ELSE " parameter " END"

spark_status quota_set(spark_lab *lab, const struct quota *quota)
{
    return db_record(
        lab, "quota.set",
        "INSERT INTO quotas SELECT ?1, ?2, " LIMIT("?3", "NULL") ", " LIMIT(
            "?4",
            "NULL") ", nullif(?5, 0)"
                    " WHERE ?3 >= 0 OR ?4 >= 0 OR EXISTS (SELECT 1 FROM quotas WHERE holder = ?1 AND holder_id = ?2"
                    " AND (ends_at IS NULL) = (?5 = 0))"
                    " ON CONFLICT DO UPDATE SET bytes = " LIMIT("?3", "bytes") ", files = " LIMIT("?4", "files") ", ends_at = excluded.ends_at WHERE (bytes, files, ends_at) IS NOT (" LIMIT(
                        "?3",
                        "bytes") ", " LIMIT("?4",
                                            "files") ", excluded.ends_at)"
                                                     " RETURNING " QUOTA_HOLDER
                                                     ", holder || ': ' || iif(bytes = 0, 'no limit', coalesce(size_text(bytes), 'default'))"
                                                     " || coalesce(', ' || nullif(files, 0) || ' files', '') || " UNTIL_TEXT,
        quota->holder, quota->holder_id, quota->bytes, quota->files, quota->ends_at);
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
