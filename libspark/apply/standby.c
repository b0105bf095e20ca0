#include "apply/standby.h"

#include "base/date.h"
#include "policy/hosts.h"

enum {
    /* Nobody watches a connection while a person is asked, and it may have died in silence. */
    LONGEST_WAIT_MS = 10000
};

struct standby {
    struct execution execution;
    struct buffer account; /* a command may change the way to a host */
    int64_t since;
    bool is_taken;
    struct standby *next;
};

static spark_status describe_account(const struct host *host, struct buffer *out,
                                     struct error *error)
{
    if (host->address)
        buffer_printf(out, "%s\n%s\n%d\n%s", host_login(host), host->address, host->port,
                      host->host_key);
    return buffer_check(out, error);
}

static spark_status add(struct fleet *fleet, const struct host *host)
{
    struct standby *standby = calloc(1, sizeof(*standby));

    if (!standby)
        return fail_memory(&fleet->lab->error);
    standby->next = fleet->standbys;
    fleet->standbys = standby;
    standby->since = monotonic_ms();
    execution_init(&standby->execution, fleet->lab, host, NULL, NULL);
    standby->execution.is_held = true;
    fleet_address_job(fleet, host, &standby->execution.job);
    return describe_account(host, &standby->account, &fleet->lab->error);
}

static bool is_running(const struct standby *standby)
{
    return standby->execution.job.has_more_input && !standby->execution.is_over;
}

static void drop(struct fleet *fleet, struct standby *standby)
{
    remote_pool_drop(fleet->pool, &standby->execution.job);
    standby->execution.is_over = true;
}

spark_status standby_start(struct fleet *fleet, const struct host *host)
{
    TRY(add(fleet, host));
    return execution_start(&fleet->standbys->execution, fleet->pool);
}

void standbys_drop_unready(struct fleet *fleet)
{
    for (struct standby *standby = fleet->standbys; standby; standby = standby->next)
        if (!is_running(standby))
            drop(fleet, standby);
}

spark_status standby_keep(struct fleet *fleet, struct execution *execution)
{
    TRY(add(fleet, execution->host));

    struct execution *kept = &fleet->standbys->execution;
    execution_pass(execution, kept, fleet->pool);
    talk_greet(&kept->job.input);
    remote_pool_resume(fleet->pool, &kept->job);
    return buffer_check(&kept->job.input, &fleet->lab->error);
}

static void standby_free(struct standby *standby)
{
    execution_free(&standby->execution);
    buffer_free(&standby->account);
    free(standby);
}

/* A fleet that stays open for hours would gather them without end. */
static void free_finished(struct fleet *fleet)
{
    for (struct standby **link = &fleet->standbys; *link;) {
        struct standby *standby = *link;
        if (!standby->is_taken) {
            link = &standby->next;
            continue;
        }
        *link = standby->next;
        standby_free(standby);
    }
}

spark_status standby_take_or_start(struct fleet *fleet, struct execution *execution)
{
    AUTO_BUFFER(account);

    TRY(describe_account(execution->host, &account, &fleet->lab->error));
    free_finished(fleet);
    for (struct standby *standby = fleet->standbys; standby; standby = standby->next) {
        if (monotonic_ms() - standby->since > LONGEST_WAIT_MS)
            drop(fleet, standby);
        if (!is_running(standby) || !streq(buffer_text(&standby->account), buffer_text(&account)))
            continue;
        execution_pass(&standby->execution, execution, fleet->pool);
        standby->is_taken = true;
        return execution->is_held ? SPARK_OK : execution_release(execution, fleet->pool);
    }
    return execution_start(execution, fleet->pool);
}

void standbys_free(struct fleet *fleet)
{
    while (fleet->standbys) {
        struct standby *standby = fleet->standbys;
        fleet->standbys = standby->next;
        standby_free(standby);
    }
}
