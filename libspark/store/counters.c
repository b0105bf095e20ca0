#include "store/counters.h"

#include "store/db.h"
#include "store/stale.h"

/* These leave the low numbers to what a site has set up by hand. */
enum {
    FIRST_PROJECT_ID = 1000000,
    FIRST_GANESHA_ID = 2000,
};

static spark_status allocate(spark_lab *lab, const char *counter, int64_t first, int64_t last,
                             int64_t *id)
{
    TRY(db_integer(
        lab, id,
        "UPDATE counters SET highest = max(highest + 1, ?) WHERE name = ? RETURNING highest", first,
        counter));
    if (*id > last)
        return lab_fail(lab, SPARK_FAILED, "all numbers of the kind '%s' have been given out",
                        counter);
    return SPARK_OK;
}

spark_status allocate_unix_id(spark_lab *lab, int64_t *id)
{
    int64_t taken;

    TRY(stale_check_ids(lab));
    do {
        TRY(allocate(lab, "id", setting_number(lab->settings, "lab.first_id"), UINT32_MAX - 2, id));
        TRY(db_integer(lab, &taken,
                       "SELECT ?1 IN (65534, 65535) OR EXISTS (SELECT 1 FROM users WHERE uid = ?1)"
                       " OR EXISTS (SELECT 1 FROM host_accounts WHERE uid = ?1)"
                       " OR EXISTS (SELECT 1 FROM host_groups WHERE gid = ?1)"
                       " OR EXISTS (SELECT 1 FROM users WHERE gid = ?1)",
                       *id));
    } while (taken);
    return SPARK_OK;
}

spark_status allocate_project_id(spark_lab *lab, int64_t *id)
{
    TRY(stale_check_ids(lab));
    return allocate(lab, "project", FIRST_PROJECT_ID, UINT32_MAX - 2, id);
}

spark_status allocate_ganesha_id(spark_lab *lab, int64_t *id)
{
    return allocate(lab, "ganesha", FIRST_GANESHA_ID, GANESHA_MARK_ID - 1, id);
}

spark_status counters_raise(spark_lab *lab, int64_t unix_id, int64_t project_id, int64_t ganesha_id)
{
    return db_run(lab,
                  "UPDATE counters SET highest = max(highest, CASE name WHEN 'id' THEN ?"
                  " WHEN 'project' THEN ? WHEN 'ganesha' THEN ? ELSE 0 END)",
                  unix_id, project_id, ganesha_id);
}
