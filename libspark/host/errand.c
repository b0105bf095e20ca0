#include "host/errand.h"

#include "host/fleet.h"

spark_status run_errand(const struct host *host, const struct script *script, struct reply *reply)
{
    spark_lab *lab = script->lab;
    CLEANUP(remote_job_clear) struct remote_job job = {0};
    AUTO_FLEET(fleet);
    AUTO_BUFFER(detail);
    struct remote_job *finished;

    TRY(script_check(script));
    if (!host->enrolled)
        return lab_fail(lab, SPARK_FAILED, "%s is not enrolled", host->name);
    TRY(fleet_open(lab, &fleet));
    fleet_address_job(&fleet, host, &job);
    buffer_add_buffer(&job.input, &script->text);
    TRY(job_run_input_as_root(&job, NULL, &lab->error));
    TRY(remote_pool_add(fleet.pool, &job, &lab->error));
    TRY(remote_pool_next(fleet.pool, &finished, &lab->error));
    TRY(reply_parse(&job, reply, &lab->error));
    if (reply_failure(&job, reply, &detail))
        return lab_fail(lab, SPARK_FAILED, "%s: %s", host->name, buffer_text(&detail));
    return SPARK_OK;
}
