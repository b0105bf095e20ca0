#include "apply/observations.h"

#include <math.h>

#include "apply/commit.h"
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

static spark_status write_hosts(spark_lab *lab, const struct lab_facts *hosts,
                                const findings *found)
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

spark_status observations_keep_hosts(spark_lab *lab, const struct lab_facts *hosts,
                                     const findings *found)
{
    return observations_keep(lab, write_hosts(lab, hosts, found));
}

static double percent_of(int64_t used, int64_t limit)
{
    return limit > 0 ? fmin(999, 100 * (double)used / (double)limit) : 0;
}

static spark_status write_usage(spark_lab *lab, const struct usage_report *report)
{

    EACH (capacity, &report->servers) {
        int64_t id = capacity->server->host.id;
        if (!capacity->measured)
            continue;
        TRY(db_server_reset_usage(lab, id, capacity->size_bytes, capacity->free_bytes));
        EACH (folder, &report->folders) {
            int64_t percent = (int64_t)fmax(percent_of(folder->used_bytes, folder->limit_bytes),
                                            percent_of(folder->used_files, folder->limit_files));
            if (folder->server == capacity->server && folder->measured && percent >= FULL_PERCENT)
                TRY(db_full_folder_add(lab, id, folder->user ? "home" : "export",
                                       folder->user ? folder->user->login : folder->export->name,
                                       percent));
        }
    }
    return SPARK_OK;
}

spark_status observations_keep_usage(spark_lab *lab, const struct usage_report *report)
{
    return observations_keep(lab, write_usage(lab, report));
}
