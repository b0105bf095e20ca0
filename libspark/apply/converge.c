#include "apply/converge.h"

#include <inttypes.h>

#include "apply/addresses.h"
#include "apply/commit.h"
#include "apply/exports.h"
#include "apply/job_results.h"
#include "apply/keytabs.h"
#include "apply/local_accounts.h"
#include "apply/results.h"
#include "store/apply.sql.h"
#include "store/health.sql.h"
#include "store/nodes.h"
#include "store/stale.h"
#include "store/states.sql.h"
#include "store/wanted.sql.h"

enum {
    /* A host is tried again each time another command has got there first with newer records. */
    BATCH_LIMIT = 50,
    /* Nodes that answer within this time of each other share one run on the servers. */
    SLOW_NODE_MS = 2000,
};

struct outcome {
    struct effects *effects;
    bool is_first;
    bool records_changed; /* so the wanted state must be worked out again */
    bool accounts_changed;
    integers again;
};

static void outcome_free(struct outcome *outcome)
{
    integers_free(&outcome->again);
}

/* The host has seen newer records: another command's, or those from before a restore. */
static spark_status take_ahead(spark_lab *lab, struct host_run *run, struct outcome *outcome)
{
    const struct host *host = run->host;
    bool overrules = outcome->effects->overrules_hosts;
    struct stamp seen = {0};
    struct stamp own;

    stamp_raise(&seen, &run->findings.stamp);
    TRY(stamp_of_records(lab, &own));
    if (!stamp_is_credible(host, &seen, &own)) {
        run->failure = "refused";
        buffer_add(
            &run->detail,
            "its stamp cannot be true; reinstall it, or remove /var/lib/sparklab-host/stamp.node there");
        return SPARK_OK;
    }

    bool is_ours = own.numbers[STAMP_GENERATION] > run->batch->desired->model.generation &&
                   !stamp_is_ahead(&seen, &own);
    run->failure = is_ours || overrules ? "pending" : "refused";
    if (!is_ours && !overrules) {
        buffer_add(
            &run->detail,
            "it has seen newer records than these, which may come from an old backup; `sparklab apply --force` makes these count");
        /* Else further changes would carry these records past its generation. */
        return host->is_server ? db_stale_mark(lab, "a server has seen newer ones", false)
                               : SPARK_OK;
    }
    if (!is_ours) {
        TRY(stamp_raise_records(lab, &seen));
        TRY(journal_add(lab, "apply.force", host->name, "over its generation %" PRId64,
                        seen.numbers[STAMP_GENERATION]));
    }
    buffer_add(&run->detail, "other commands kept getting there first");
    outcome->records_changed = true;
    return integers_add(&outcome->again, run->host->id, &lab->error);
}

/* A node stays pending while another waits for it, so that each apply looks again. */
static spark_status take_addresses(spark_lab *lab, struct host_run *run, struct outcome *outcome)
{
    AUTO(contested_address_rows, contested);

    TRY(record_seen_addresses(lab, run, &outcome->records_changed));
    if (!run_is_complete(run))
        return SPARK_OK;
    TRY(db_addresses_kept_by(lab, run->host->id, &contested));
    EACH (row, &contested) {
        run->failure = "failed";
        buffer_printf(
            &run->detail,
            "%sit still has %s, so %s gets no exports: take that address off its port and out of /etc/netplan",
            run->detail.length ? "; " : "", row->address, row->node);
    }
    return SPARK_OK;
}

static spark_status take_run(spark_lab *lab, struct host_run *run, struct outcome *outcome)
{
    const struct host *host = run->host;
    const struct model *model = &run->batch->desired->model;

    if (run->is_recorded)
        return SPARK_OK;
    run->is_recorded = true;
    if (run->findings.is_ahead)
        TRY(take_ahead(lab, run, outcome));
    if (run_hand_over(run) && run_has_reached(run, HANDED_OVER)) {
        TRY(db_handover_confirm(lab, host->id, run_hand_over(run)));
        outcome->records_changed = true;
    }
    /* Who has root there decides whether its word on a new address counts. */
    TRY(record_host_accounts(lab, host->id, &run->findings, false, &outcome->accounts_changed));
    TRY(take_addresses(lab, run, outcome));
    if (run_has_reached(run, EXPORTED))
        TRY(db_server_exported(lab, host->id, model->time));
    TRY(record_wrong_folders(lab, host->id, &run->findings));
    if (host->is_server)
        TRY(record_job_results(lab, host->id, &run->findings.results));
    if (run->findings.size_bytes)
        TRY(db_server_set_space(lab, host->id, run->findings.size_bytes, run->findings.free_bytes));
    if (run->state == RUN_FINISHED)
        TRY(db_host_set_unreachable(lab, host->id,
                                    !run->execution.talk.is_over &&
                                        run->execution.job.outcome != REMOTE_EXITED));
    if (!run->failure)
        TRY(db_host_applied(lab, host->id, model->generation));
    else if (host->enrolled && !integers_contain(&outcome->again, host->id))
        TRY(db_host_failed(lab, host->id, model->generation, buffer_text(&run->detail)));
    return report_host(lab, outcome->effects, host->name, host->is_server, run->failure,
                       buffer_text(&run->detail), &run->log);
}

/* Nodes that have waited for a server get another turn when that server does. */
static spark_status retry_followers(const struct batch *batch, struct outcome *outcome)
{
    bool server_goes_again = false;

    EACH (run, &batch->runs)
        server_goes_again |=
            run->host->is_server && integers_contain(&outcome->again, run->host->id);
    EACH (run, &batch->runs)
        if (server_goes_again && run->is_held_back)
            TRY(integers_add(&outcome->again, run->host->id, &batch->lab->error));
    return SPARK_OK;
}

/* Whether a node that has answered may be due its exports now, and the servers can give them. */
static bool has_node_to_serve(const struct batch *batch, bool addresses_pass)
{
    bool found = false;

    EACH (run, &batch->runs) {
        if (run->host->is_server && run->host->enrolled && !run_is_complete(run))
            return false;
        found |= run_is_complete(run) && !run->is_recorded &&
                 (run_has_reached(run, HANDED_OVER) || addresses_pass);
    }
    return found;
}

/* The exports of a node that has changed hands do not wait for slow or hanging nodes. */
// NOLINTNEXTLINE(misc-no-recursion): the inner call has no slow node to wait for
static spark_status serve_meanwhile(struct batch *batch, struct outcome *outcome)
{
    spark_lab *lab = batch->lab;
    AUTO(desired, newer);
    const integers only_servers = {0};
    bool addresses_pass;

    TRY(db_addresses_are_passing(lab, &addresses_pass));
    if (!has_node_to_serve(batch, addresses_pass))
        return SPARK_OK;
    TRY(change_start(lab));
    EACH (run, &batch->runs)
        if (run_is_complete(run))
            TRY(take_run(lab, run, outcome));
    TRY(commit_step(lab, &newer));
    outcome->records_changed = true;
    EACH (id, &newer.affected)
        if (model_find(&newer.model.nodes, *id))
            TRY(integers_add(&outcome->again, *id, &lab->error));
    return converge(lab, outcome->effects, &newer, &only_servers);
}

// NOLINTNEXTLINE(misc-no-recursion): see serve_meanwhile()
static spark_status run_batch(spark_lab *lab, struct fleet *fleet, const struct desired *desired,
                              const integers *host_ids, struct outcome *outcome)
{
    CLEANUP(batch_free)
    struct batch batch = {.lab = lab,
                          .desired = desired,
                          .purpose = BATCH_APPLY,
                          .fleet = fleet,
                          .checks_everything = outcome->effects->checks_all_hosts};
    AUTO_INTEGERS(without_keytab);
    bool addresses_pass;

    TRY(batch_add_with_servers(&batch, host_ids));
    TRY(batch_start(&batch));
    while (!batch.is_over) {
        TRY(batch_wait(&batch, SLOW_NODE_MS));
        if (!batch.is_over)
            TRY(serve_meanwhile(&batch, outcome));
    }
    EACH (run, &batch.runs)
        if (run->findings.needs_keytab)
            TRY(integers_add(&without_keytab, run->host->id, &lab->error));
    if (outcome->is_first)
        TRY(keytabs_provide(lab, outcome->effects, &desired->model, &without_keytab,
                            &outcome->again));
    if (!batch.runs.count && !change_is_open(lab))
        return SPARK_OK;
    outcome->records_changed |= change_is_open(lab);
    TRY(change_start_note(lab));
    /* What has run out while the hosts were at work is withdrawn by this apply, too. */
    TRY(change_expire(lab));
    EACH (run, &batch.runs)
        TRY(take_run(lab, run, outcome));
    TRY(retry_followers(&batch, outcome));
    if (outcome->accounts_changed)
        TRY(warn_of_host_accounts(lab));
    TRY(db_addresses_are_passing(lab, &addresses_pass));
    outcome->records_changed |=
        outcome->accounts_changed || addresses_pass || journal_is_behind(lab);
    return SPARK_OK;
}

// NOLINTNEXTLINE(misc-no-recursion): see serve_meanwhile()
spark_status converge_in(spark_lab *lab, struct fleet *fleet, struct effects *effects,
                         struct desired *desired, const integers *host_ids)
{
    AUTO_INTEGERS(next);

    for (int count = 0; count < BATCH_LIMIT && (!count || next.count); count++) {
        CLEANUP(outcome_free) struct outcome outcome = {.effects = effects, .is_first = !count};
        TRY(run_batch(lab, fleet, desired, count ? &next : host_ids, &outcome));
        next.count = 0;
        /* Most answers are only noted, and leave the wanted state as it is. */
        if (outcome.records_changed)
            TRY(change_start(lab));
        if (change_is_open(lab))
            TRY(commit_step(lab, desired));
        if (!outcome.records_changed)
            break;
        EACH (id, &desired->affected)
            TRY(integers_add(&next, *id, &lab->error));
        EACH (id, &outcome.again)
            TRY(integers_add(&next, *id, &lab->error));
    }
    return SPARK_OK;
}

// NOLINTNEXTLINE(misc-no-recursion): see serve_meanwhile()
spark_status converge(spark_lab *lab, struct effects *effects, struct desired *desired,
                      const integers *host_ids)
{
    AUTO_FLEET(fleet);

    return converge_in(lab, &fleet, effects, desired, host_ids);
}
