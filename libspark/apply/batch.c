#include "apply/batch.h"

#include "apply/exports.h"
#include "apply/standby.h"
#include "base/date.h"
#include "base/quote.h"
#include "store/stale.h"

enum {
    /* For a server, which takes access away, before the logins to many nodes compete with it. */
    HEAD_START_MS = 400,
    /* Of ssh.timeout. The rest is for the commit and the servers' head start. */
    NODES_PERCENT = 90,
};

static void drop_wanted(struct host_run *run)
{
    if (run->server)
        wanted_server_free(run->server);
    if (run->node)
        wanted_node_free(run->node);
    free(TAKE(run->server));
    free(TAKE(run->node));
}

void batch_free(struct batch *batch)
{
    EACH (run, &batch->runs) {
        execution_free(&run->execution);
        plan_log_free(&run->log);
        findings_free(&run->findings);
        buffer_free(&run->detail);
        drop_wanted(run);
    }
    free(batch->runs.items);
    memset(&batch->runs, 0, sizeof(batch->runs));
}

bool run_is_complete(const struct host_run *run)
{
    return run->state == RUN_FINISHED && run->execution.talk.is_over && !run->findings.is_ahead;
}

static spark_status add_host(struct batch *batch, int64_t host_id)
{
    const struct host *host = model_find_host(&batch->desired->model, host_id);

    EACH (run, &batch->runs)
        if (run->host == host)
            return SPARK_OK;
    if (!host)
        return SPARK_OK;
    return vector_add(&batch->runs, &batch->lab->error,
                      (struct host_run){.host = host, .batch = batch});
}

spark_status batch_add(struct batch *batch, const integers *host_ids)
{
    EACH (id, host_ids)
        TRY(add_host(batch, *id));
    return SPARK_OK;
}

spark_status batch_add_with_servers(struct batch *batch, const integers *host_ids)
{
    EACH (server, &batch->desired->model.servers)
        if (host_is_pending(&server->host))
            TRY(add_host(batch, server->host.id));
    return batch_add(batch, host_ids);
}

static spark_status make_wanted(struct host_run *run)
{
    spark_lab *lab = run->batch->lab;
    const struct desired *desired = run->batch->desired;

    if (run->server || run->node)
        return SPARK_OK;
    if (run->host->is_server) {
        const struct server *server = (const struct server *)run->host;
        if (!(run->server = calloc(1, sizeof(*run->server))))
            return fail_memory(&lab->error);
        TRY(desired_server(lab, desired, server, run->server));
        return recall_former_rules(lab, server, run->server);
    }
    return (run->node = calloc(1, sizeof(*run->node)))
               ? wanted_node_make(run->node, &desired->nodes, (const struct node *)run->host)
               : fail_memory(&lab->error);
}

static bool is_waiting(const struct host_run *run)
{
    return run->state < RUN_STARTED && !run->failure;
}

/*
 * Such a node gets no exports yet, so it only waits for its old ones to be gone. One that is also a
 * server would wait for that run's lock anyway.
 */
static bool waits_to_change_hands(const struct host_run *run)
{
    return run_hand_over(run) && !((const struct node *)run->host)->also_server &&
           is_waiting(run) && !run->batch->after_restore;
}

static bool has_waiting_hand_over(const struct batch *batch)
{
    EACH (run, &batch->runs)
        if (waits_to_change_hands(run))
            return true;
    return false;
}

static bool has_hand_over(const struct batch *batch)
{
    EACH (run, &batch->runs)
        if (run_hand_over(run))
            return true;
    return false;
}

static void plan_host(struct plan *plan, void *data)
{
    struct host_run *run = data;
    const struct batch *batch = run->batch;
    const struct order order = {.is_server = run->host->is_server,
                                .is_removal = batch->purpose == BATCH_REMOVAL,
                                .machine = run->host->machine,
                                .lab_id = batch->desired->model.lab_id,
                                .stamp = batch->desired->stamp,
                                .peer_address = run->execution.job.peer_address,
                                .is_first = !run->host->applied_generation,
                                .checks_everything = batch->checks_everything,
                                .must_reload = run->must_reload,
                                .is_awaited = run->host->is_server && has_waiting_hand_over(batch),
                                .handover = run_hand_over(run)};

    findings_free(&run->findings);
    PLAN_TRY(plan, make_wanted(run));
    if (plan->status != SPARK_OK || !plan_stamp(plan, &order, &run->findings))
        return;
    if (run->server)
        plan_server(plan, run->server, &order, &run->findings);
    else
        plan_node(plan, run->node, &order, &run->findings);
    if (plan_is_waiting(plan))
        findings_free(&run->findings);
}

static bool is_small(const struct batch *batch)
{
    return are_few_hosts(batch->lab, batch->runs.count);
}

static spark_status launch(struct host_run *run, bool is_held)
{
    struct batch *batch = run->batch;
    struct execution *execution = &run->execution;

    run->state = is_held ? RUN_HELD : RUN_STARTED;
    execution_free(execution);
    execution_init(execution, batch->lab, run->host, plan_host, run);
    execution->owner = run;
    execution->is_held = is_held;
    execution->talk.plan.lock = HOST_LOCK;
    execution->talk.plan.only_looks = batch->purpose == BATCH_PLAN || batch->purpose == BATCH_DIFF;
    execution->talk.plan.shows_diffs = batch->purpose == BATCH_DIFF;
    fleet_address_job(batch->fleet, run->host, &execution->job);
    /* A hand-over brings a server a second run. */
    if (run->host->is_server && batch->purpose == BATCH_APPLY && has_hand_over(batch))
        execution->stays_in = batch->fleet;
    /* A hung node costs a change about ssh.timeout. The next apply has more patience. */
    if (batch->purpose == BATCH_APPLY && !batch->checks_everything && !run->host->is_server)
        execution->job.first_output_ms = execution->job.silence_ms * NODES_PERCENT / 100;
    return standby_take_or_start(batch->fleet, execution);
}

static spark_status start(struct host_run *run)
{
    if (run->state != RUN_HELD)
        return launch(run, false);
    run->state = RUN_STARTED;
    return execution_release(&run->execution, run->batch->fleet->pool);
}

static bool is_over(const struct host_run *run)
{
    return run->state == RUN_FINISHED || (run->state < RUN_STARTED && run->failure);
}

static bool servers_are_over(const struct batch *batch)
{
    EACH (run, &batch->runs)
        if (run->host->is_server && !is_over(run))
            return false;
    return true;
}

/*
 * New people must not get onto a node while a server still exports to it what was meant for the old
 * ones, squashed to one owner or open to root. The same holds for the rules of an address that it
 * takes over. A node that is a server too would change that server's groups. On any other node, the
 * order gives nobody anything.
 */
static bool must_follow_servers(const struct host_run *run)
{
    const struct node *node = (const struct node *)run->host;

    return !run->host->is_server && run->batch->purpose != BATCH_REMOVAL &&
           (run->batch->after_restore || node->handover || node->awaits_address ||
            node->owners.count > 1 || node->also_server);
}

static const struct host_run *server_behind(const struct batch *batch)
{
    EACH (run, &batch->runs)
        if (run->host->is_server && run->host->enrolled && host_is_pending(run->host) &&
            !run_has_reached(run, EXPORTED))
            return run;
    return NULL;
}

static spark_status start_followers(struct batch *batch)
{
    const struct host_run *behind = batch->purpose == BATCH_APPLY ? server_behind(batch) : NULL;

    EACH (run, &batch->runs) {
        if (is_waiting(run) && !behind) {
            TRY(start(run));
        } else if (is_waiting(run)) {
            run->failure = "pending";
            run->is_held_back = true;
            buffer_printf(&run->detail, "it waits until %s has withdrawn its old exports",
                          behind->host->name);
        }
    }
    return SPARK_OK;
}

static spark_status start_hand_overs(struct batch *batch)
{
    EACH (run, &batch->runs)
        if (run->host->is_server && !run->had_nothing_to_withdraw)
            return SPARK_OK;
    EACH (run, &batch->runs)
        if (waits_to_change_hands(run))
            TRY(start(run));
    return SPARK_OK;
}

/* Without nfs.read_back, it is taken to agree. */
static spark_status ask_running_server(const struct host_run *run, enum server_answer *answer,
                                       struct buffer *detail)
{
    const struct batch *batch = run->batch;

    *answer = SERVER_AGREES;
    if (!setting_flag(batch->lab->settings, "nfs.read_back"))
        return SPARK_OK;
    return server_read_back(batch->lab, &batch->desired->model, (const struct server *)run->host,
                            run->host->address ? run->execution.job.peer_address : "127.0.0.1",
                            answer, detail);
}

/* Nodes that change hands need not wait for the rest of a run that has no old rule left. */
static spark_status take_withdrawal(struct host_run *run)
{
    enum server_answer answer;
    AUTO_BUFFER(detail);

    if (run->was_read_back || !run_has_reached(run, WITHDRAWN))
        return SPARK_OK;
    run->was_read_back = true;
    if (!has_waiting_hand_over(run->batch))
        return SPARK_OK;
    TRY(ask_running_server(run, &answer, &detail));
    run->had_nothing_to_withdraw = answer == SERVER_AGREES;
    return SPARK_OK;
}

/* Starts the run again if a reload may mend what the server's own export list shows. */
static spark_status read_back(struct host_run *run)
{
    struct batch *batch = run->batch;
    struct error *error = &batch->lab->error;
    bool applying = batch->purpose == BATCH_APPLY;
    enum server_answer answer;
    AUTO_BUFFER(raw);
    AUTO_BUFFER(detail);

    if (batch->purpose == BATCH_REMOVAL || run->findings.is_ahead ||
        (!applying && run->log.changes.count))
        return SPARK_OK;
    TRY(ask_running_server(run, &answer, &raw));
    quote_terminal(&detail, buffer_text(&raw));
    if (answer == SERVER_SILENT)
        return strings_addf(
            &run->log.notes, error,
            "its exports could not be read back from here (%s); if a firewall is why, set nfs.read_back to no",
            buffer_text(&detail));
    if (answer == SERVER_AGREES)
        return SPARK_OK;
    if (!applying)
        return strings_addf(&run->log.changes, error, "exports %s", buffer_text(&detail));
    if (!run->must_reload) {
        run->must_reload = true;
        run->had_nothing_to_withdraw = false;
        return launch(run, false);
    }
    lookup_table_free(&run->execution.talk.plan.milestones);
    run->failure = "failed";
    buffer_printf(&run->detail, "after a reload %s; the NFS server's log should say why",
                  buffer_text(&detail));
    return SPARK_OK;
}

static spark_status finish(struct host_run *run)
{
    struct plan *plan = &run->execution.talk.plan;

    run->state = RUN_FINISHED;
    run->failure = run->execution.failure;
    buffer_add_buffer(&run->detail, &run->execution.detail);
    /* An apply first finds out whose records those are. */
    if (run->findings.is_ahead && !run->failure && run->batch->purpose != BATCH_APPLY) {
        run->failure = "refused";
        buffer_add(&run->detail, "it has seen newer records than these");
    }
    TRY(plan_log_move(&run->log, &plan->log, plan->error));
    /* A thousand hosts' facts would add up. */
    plan_forget(plan);
    drop_wanted(run);
    return run->host->is_server && !run->failure ? read_back(run) : SPARK_OK;
}

static spark_status take_answer(struct remote_pool *pool, struct remote_job *job)
{
    struct execution *execution = job->data;
    struct host_run *run = execution->owner;

    TRY(execution_go_on(execution, pool));
    if (!run)
        return SPARK_OK;
    if (!execution->is_over)
        return run->host->is_server ? take_withdrawal(run) : SPARK_OK;
    if (run->state != RUN_HELD)
        return finish(run);
    /* A failure before the node's turn may be stale by then. */
    run->state = RUN_QUEUED;
    return SPARK_OK;
}

/* Starts the nodes that need not follow the servers, unless those still have their head start. */
static spark_status start_free_nodes(struct batch *batch)
{
    int64_t left = batch->head_start_ends - date_now();

    EACH (run, &batch->runs)
        if (left > 0 && left <= HEAD_START_MS && run->host->is_server &&
            host_is_pending(run->host) && !is_over(run) && !run_has_reached(run, LOCKED))
            return SPARK_OK;
    batch->head_start_ends = 0;
    EACH (run, &batch->runs)
        if (is_waiting(run) && !must_follow_servers(run))
            TRY(start(run));
    return SPARK_OK;
}

static spark_status start_leaders(struct batch *batch)
{
    TRY(db_stale_rules_remain(batch->lab, &batch->after_restore));
    EACH (run, &batch->runs) {
        if (!run->host->enrolled) {
            run->failure = "pending";
            buffer_printf(&run->detail, "not enrolled: run `sparklab %s enroll`",
                          run->host->is_server ? "server" : "node");
        } else if (run->host->is_server) {
            TRY(start(run));
        }
    }
    if (batch->purpose == BATCH_APPLY && !is_small(batch))
        batch->head_start_ends = date_now() + HEAD_START_MS;
    TRY(start_free_nodes(batch));
    if (!is_small(batch) || servers_are_over(batch))
        return SPARK_OK;
    EACH (run, &batch->runs)
        if (is_waiting(run))
            TRY(launch(run, true));
    return SPARK_OK;
}

spark_status batch_start(struct batch *batch)
{
    AUTO_BUFFER(stale);

    /* A plan still looks, and so shows what stale records would change. */
    if (batch->purpose == BATCH_APPLY || batch->purpose == BATCH_REMOVAL)
        TRY(stale_describe(batch->lab, &stale));
    for (size_t i = 0; stale.length && i < batch->runs.count; i++) {
        batch->runs.items[i].failure = "refused";
        buffer_add_buffer(&batch->runs.items[i].detail, &stale);
    }
    batch->is_over = stale.length || !batch->runs.count;
    if (batch->is_over)
        return SPARK_OK;
    TRY(fleet_open(batch->lab, batch->fleet));
    return start_leaders(batch);
}

spark_status batch_wait(struct batch *batch, int64_t quiet_ms)
{
    spark_lab *lab = batch->lab;
    const char *task = batch->purpose == BATCH_APPLY ? "applying" : "checking";

    while (!batch->is_over) {
        struct remote_job *job;
        if (batch->head_start_ends)
            TRY(start_free_nodes(batch));
        if (servers_are_over(batch))
            TRY(start_followers(batch));
        else
            TRY(start_hand_overs(batch));

        size_t over = 0;
        EACH (run, &batch->runs)
            over += is_over(run);
        lab_progress(lab, task, over, batch->runs.count);
        batch->is_over = over == batch->runs.count;
        if (batch->is_over)
            break;
        TRY(remote_pool_next_within(batch->fleet->pool,
                                    batch->head_start_ends ? HEAD_START_MS / 8 : quiet_ms, &job,
                                    &lab->error));
        if (job)
            TRY(take_answer(batch->fleet->pool, job));
        else if (!batch->head_start_ends)
            return SPARK_OK;
    }
    /* A login that is no longer needed is not waited for, and must not outlive its job. */
    EACH (run, &batch->runs)
        if (run->state == RUN_HELD)
            remote_pool_drop(batch->fleet->pool, &run->execution.job);
    return SPARK_OK;
}
