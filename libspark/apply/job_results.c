#include "apply/job_results.h"

#include "apply/execution.h"
#include "apply/observations.h"
#include "store/job_results.sql.h"

spark_status record_job_results(spark_lab *lab, int64_t server_id, const struct results *results)
{
    bool lacks_backup = !*lab_setting(lab, "backup.repository");

    TRY(db_job_expect(lab, server_id, "snapshot",
                      streq(lab_setting(lab, "snapshot.kinds"), "none")));
    TRY(db_job_expect(lab, server_id, "backup", lacks_backup));
    TRY(db_job_expect(lab, server_id, "check", lacks_backup));
    if (!results->are_known)
        return SPARK_OK;
    TRY(db_job_results_clear(lab, server_id));
    EACH (result, results)
        TRY(db_job_result_set(lab, server_id, result->job, result->tried_at, result->good_at,
                              buffer_text(&result->problems), buffer_text(&result->notes)));
    return SPARK_OK;
}

static void plan_results(struct plan *plan, void *results)
{
    results_free(results);
    observe_results(plan, results);
}

void refresh_job_results(spark_lab *lab, const struct server *server)
{
    AUTO(results, results);

    if (execute_on(lab, &server->host, NULL, plan_results, &results, NULL) == SPARK_OK &&
        observations_keep(lab, record_job_results(lab, server->host.id, &results)) == SPARK_OK)
        return;
    lab_warn(lab, "`sparklab status` will not show the latest snapshot and backup: %s",
             lab->error.message);
    lab->error = (struct error){0};
}

const char *job_title(const char *job)
{
    return streq(job, "check")      ? "check of the backup"
           : streq(job, "deadline") ? "collection at a deadline"
                                    : job;
}
