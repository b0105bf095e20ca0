#include "apply/observations.h"

#include <math.h>

#include "apply/commit.h"
#include "apply/job_results.h"
#include "store/health.sql.h"

enum {
    FULL_PERCENT = 90
};

spark_status observations_end(spark_lab *lab, spark_status status)
{
    if (status == SPARK_OK)
        status = commit_step(lab, NULL);
    change_undo(lab);
    return status;
}

const char *grade_text(enum grade grade)
{
    static const char *const texts[] = {"ok", "skip", "warn", "fail"};

    return texts[grade];
}

spark_status observe_hosts(spark_lab *lab, const struct lab_facts *hosts, const findings *found)
{
    EACH (facts, hosts)
        TRY(db_host_set_unreachable(lab, facts->host->id, facts->host->enrolled && facts->failure));
    if (!found)
        return SPARK_OK;
    TRY(db_findings_clear(lab, 0));
    EACH (facts, hosts)
        TRY(db_findings_clear(lab, facts->host->id));
    EACH (finding, found)
        TRY(db_finding_add(lab, finding->host ? finding->host->id : 0, finding->check,
                           grade_text(finding->grade), buffer_text(&finding->detail),
                           finding->fix));
    return SPARK_OK;
}

void refresh_results(spark_lab *lab, const struct lab_facts *hosts)
{
    EACH (facts, hosts)
        if (facts->server && !facts->failure && lab->writable)
            refresh_job_results(lab, facts->server);
}

int64_t percent_full(const struct usage *folder)
{
    double bytes =
        folder->limit_bytes ? 100.0 * (double)folder->used_bytes / (double)folder->limit_bytes : -1;
    double files =
        folder->limit_files ? 100.0 * (double)folder->used_files / (double)folder->limit_files : -1;

    return folder->measured ? (int64_t)fmin(INT32_MAX, fmax(bytes, files)) : -1;
}

spark_status observe_usage(spark_lab *lab, const struct usage_report *report)
{
    EACH (capacity, &report->servers) {
        int64_t id = capacity->server->host.id;
        if (!capacity->measured)
            continue;
        TRY(db_server_reset_usage(lab, id, capacity->size_bytes, capacity->free_bytes));
        EACH (folder, &report->folders)
            if (folder->server == capacity->server && percent_full(folder) >= FULL_PERCENT)
                TRY(db_full_folder_add(lab, id, folder->user ? "home" : "export",
                                       folder_name(folder), percent_full(folder)));
    }
    return SPARK_OK;
}
