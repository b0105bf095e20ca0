#include "apply/observations.h"

#include <math.h>

#include "apply/survey.h"
#include "store/change.h"

enum {
    FULL_PERCENT = 90
};

spark_status observations_keep(spark_lab *lab, spark_status (*write)(spark_lab *, const void *),
                               const void *data)
{
    if (!lab->writable)
        return SPARK_OK;
    if (change_is_open(lab))
        return write(lab, data);
    TRY(sql_script(lab, "BEGIN IMMEDIATE"));

    spark_status status = clock_read(lab);
    if (status == SPARK_OK)
        status = write(lab, data);
    if (status == SPARK_OK)
        status = sql_script(lab, "COMMIT");
    change_undo(lab);
    return status;
}

spark_status observations_write_answers(spark_lab *lab, const void *answers)
{
    const surveys *list = answers;

    EACH (survey, list)
        TRY(db_run(lab, "UPDATE hosts SET unreachable = ?2 WHERE id = ?1 AND unreachable != ?2",
                   survey->host->id, survey->host->enrolled && survey->failure));
    return SPARK_OK;
}

static double percent_of(int64_t used, int64_t limit)
{
    return limit > 0 ? fmin(999, 100 * (double)used / (double)limit) : 0;
}

static spark_status write_usage(spark_lab *lab, const void *data)
{
    const struct usage_report *report = data;

    EACH (capacity, &report->servers) {
        int64_t id = capacity->server->host.id;
        if (!capacity->measured)
            continue;
        TRY(db_run(lab, "UPDATE servers SET size_bytes = ?, free_bytes = ? WHERE id = ?",
                   capacity->size_bytes, capacity->free_bytes, id));
        TRY(db_run(lab, "DELETE FROM full_folders WHERE server_id = ?", id));
        EACH (folder, &report->folders) {
            int64_t percent = (int64_t)fmax(percent_of(folder->used_bytes, folder->limit_bytes),
                                            percent_of(folder->used_files, folder->limit_files));
            if (folder->server == capacity->server && folder->measured && percent >= FULL_PERCENT)
                TRY(db_run(lab, "INSERT INTO full_folders VALUES (?, ?, ?, ?)", id,
                           folder->user ? "home" : "export",
                           folder->user ? folder->user->login : folder->export->name, percent));
        }
    }
    return SPARK_OK;
}

spark_status observations_keep_usage(spark_lab *lab, const struct usage_report *report)
{
    return observations_keep(lab, write_usage, report);
}
