#include "apply/clock.h"

#include "apply/fleet.h"
#include "apply/model.h"
#include "base/date.h"
#include "steps/plan.h"
#include "store/change.h"
#include "store/change.sql.h"

#define MS_PER_HOUR (MS_PER_DAY / 24)
#define SET_CLOCK "set it by NTP"

enum {
    /* With no host to ask, a lab may still have stood for a summer. */
    DAYS_WITHOUT_HOSTS = 180
};

static spark_status add_job(const struct fleet *fleet, const struct host *host, host_jobs *list)
{
    if (!host->enrolled)
        return SPARK_OK;

    struct host_job *task = vector_push(list);
    if (!task)
        return fail_memory(&fleet->lab->error);

    struct remote_job *job = &task->job;
    task->host = host;
    fleet_address_job(fleet, host, job);
    job->limit_ms = job->silence_ms;
    buffer_add(&job->command, "date +%s");
    return buffer_check(&job->command, &fleet->lab->error);
}

/* The account's shell may print something first. */
static int64_t time_told(struct remote_job *job)
{
    if (job->outcome != REMOTE_EXITED || job->exit_status || !job->out.length)
        return 0;
    buffer_truncate(&job->out, job->out.length - 1);

    const char *line = strrchr(buffer_text(&job->out), '\n');
    int64_t seconds = reported_number(line ? line + 1 : buffer_text(&job->out));
    return seconds > 0 && seconds < INT64_MAX / 1000 ? seconds * 1000 : 0;
}

/* The latest time on an enrolled host, or 0. It stops at the first that has reached `enough`. */
static spark_status ask_hosts(spark_lab *lab, int64_t enough, int64_t *time)
{
    AUTO(model, model);
    AUTO_HOST_JOBS(list);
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
    EACH (task, &list)
        TRY(remote_pool_add(fleet.pool, &task->job, &lab->error));
    for (size_t done = 0; done < list.count && *time < enough; done++) {
        struct remote_job *job;
        TRY(remote_pool_next(fleet.pool, &job, &lab->error));
        int64_t told = time_told(job);
        *time = told > *time ? told : *time;
    }
    return SPARK_OK;
}

static spark_status check_step(spark_lab *lab, int64_t last, int64_t now)
{
    struct error *fault = &lab->clock.fault;
    char dates[2][DATE_TEXT_SIZE];
    bool has_hosts;
    int64_t told = 0;

    TRY(db_lab_has_enrolled_hosts(lab, &has_hosts));
    if (has_hosts)
        TRY(ask_hosts(lab, now - MS_PER_HOUR, &told));
    else if (lab->asked.yes || now - last < DAYS_WITHOUT_HOSTS * MS_PER_DAY)
        return SPARK_OK;
    /* Kept, so that a lab in which nothing happens asks only once a day. */
    if (told >= now - MS_PER_HOUR)
        return lab->asked.dry_run ? SPARK_OK : db_lab_raise_clock(lab, now - 1);
    lab->clock.lead = now - (told > last ? told : last);
    if (told)
        error_set(fault, WRONG_CLOCK,
                  "this machine's clock says %s, and the hosts' say %s; " SET_CLOCK,
                  date_format(now, dates[0]), date_format(told, dates[1]));
    else
        error_set(fault, WRONG_CLOCK,
                  "this machine's clock says %s, and no host confirms that so long has passed since"
                  " %s; end dates wait until %s",
                  date_format(now, dates[0]), date_format(last, dates[1]),
                  has_hosts ? "one answers" : "it is set, or --yes says that it is right");
    return SPARK_OK;
}

static spark_status check(spark_lab *lab, bool warns)
{
    char dates[2][DATE_TEXT_SIZE];
    int64_t now = date_now();
    AUTO(lab_row, row);

    if (clock_is_checked(lab) || !lab->writable || change_is_open(lab))
        return SPARK_OK;
    memset(&lab->clock, 0, sizeof(lab->clock));
    TRY(db_lab(lab, &row));

    int64_t last = row.clock;
    if (last && now - last > MS_PER_DAY)
        TRY(check_step(lab, last, now));
    else if (last - now > MS_PER_HOUR)
        error_set(&lab->clock.fault, WRONG_CLOCK,
                  "this machine's clock says %s, and the records have reached %s, so end dates"
                  " wait; " SET_CLOCK,
                  date_format(now, dates[0]), date_format(last, dates[1]));
    lab->clock.checked_at = now;
    if (warns && lab->clock.fault.reason)
        lab_warn(lab, "%s", lab->clock.fault.message);
    return SPARK_OK;
}

spark_status clock_confirm(spark_lab *lab)
{
    return check(lab, true);
}

spark_status clock_require(spark_lab *lab)
{
    TRY(check(lab, false));
    if (clock_is_checked(lab) && lab->clock.fault.reason)
        return lab_fail(lab, WRONG_CLOCK, "%s", lab->clock.fault.message);
    return SPARK_OK;
}
