#include "store/counters.h"

#include "store/stale.h"

/* These leave the low numbers to what a site has set up by hand. */
enum {
    FIRST_PROJECT_ID = 1000000,
    FIRST_GANESHA_ID = 2000,
};

static spark_status stale_check_ids(spark_lab *lab)
{
    AUTO_BUFFER(servers);

    TRY(db_stale_servers_with_ids(lab, &servers));
    if (!servers.length)
        return SPARK_OK;
    return lab_fail(lab, STALE_RECORDS,
                    "no new id is given out, since %s may know of ids that these records lack; run"
                    " `sparklab apply --force` once it answers",
                    buffer_text(&servers));
}

static spark_status allocate(spark_lab *lab, const char *counter, int64_t first, int64_t last,
                             int64_t *id)
{
    TRY(db_counter_next(lab, counter, first, id));
    if (*id > last)
        return lab_fail(lab, DATABASE_ERROR, "all numbers of the kind '%s' have been given out",
                        counter);
    return SPARK_OK;
}

spark_status allocate_unix_id(spark_lab *lab, int64_t *id)
{
    bool taken;

    TRY(stale_check_ids(lab));
    do {
        TRY(allocate(lab, "id", setting_number(lab->settings, "lab.first_id"), UINT32_MAX - 2, id));
        TRY(db_unix_id_is_taken(lab, *id, &taken));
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
