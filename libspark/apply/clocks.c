/* Asks the hosts for the time. */
#include "apply/fleet.h"
#include "apply/model.h"
#include "remote/reply.h"
#include "store/clock.h"

typedef VECTOR(struct remote_job) jobs;

static void jobs_free(jobs *list)
{
    EACH (job, list)
        remote_job_clear(job);
    free(list->items);
}

static spark_status add_job(const struct fleet *fleet, const struct host *host, jobs *list)
{
    if (!host->enrolled)
        return SPARK_OK;

    struct remote_job *job = vector_push(list);
    if (!job)
        return fail_memory(&fleet->lab->error);
    fleet_address_job(fleet, host, job);
    job->limit_ms = job->silence_ms;
    buffer_add(&job->command, "date +%s");
    return buffer_check(&job->command, &fleet->lab->error);
}

/* The account's shell may print something first. */
static int64_t time_told(struct remote_job *job)
{
    int64_t seconds;

    if (job->outcome != REMOTE_EXITED || job->exit_status || !job->out.length)
        return 0;
    buffer_truncate(&job->out, job->out.length - 1);

    const char *line = strrchr(buffer_text(&job->out), '\n');
    return parse_reported_numbers(line ? line + 1 : buffer_text(&job->out), &seconds, 1) &&
                   seconds > 0 && seconds < INT64_MAX / 1000
               ? seconds * 1000
               : 0;
}

spark_status hosts_tell_time(spark_lab *lab, int64_t enough, int64_t *time)
{
    AUTO_MODEL(model);
    CLEANUP(jobs_free) jobs list = {0};
    AUTO_FLEET(fleet);

    *time = 0;
    TRY(model_load_now(lab, &model));
    TRY(fleet_open(lab, &fleet));
    /* A host that is this machine would only repeat its clock, unless there is no other. */
    for (int local = 0; local <= 1 && !list.count; local++) {
        EACH (server, &model.servers)
            if (local || server->host.address)
                TRY(add_job(&fleet, &server->host, &list));
        EACH (node, &model.nodes)
            if (local || !node->also_server || node->also_server->host.address)
                TRY(add_job(&fleet, &node->host, &list));
    }
    EACH (job, &list)
        TRY(remote_pool_add(fleet.pool, job, &lab->error));
    for (size_t done = 0; done < list.count && *time < enough; done++) {
        struct remote_job *job;
        TRY(remote_pool_next(fleet.pool, &job, &lab->error));
        int64_t told = time_told(job);
        *time = told > *time ? told : *time;
    }
    return SPARK_OK;
}
