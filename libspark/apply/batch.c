#include "apply/batch.h"

#include <inttypes.h>

#include "apply/exports.h"
#include "base/quote.h"
#include "store/stale.h"

enum {
    /* In a larger batch, the time of one login hardly counts. */
    SMALL_BATCH = 8
};

void batch_free(struct batch *batch)
{
    EACH (run, &batch->runs) {
        remote_job_clear(&run->job);
        remote_job_clear(&run->early_login);
        reply_free(&run->reply);
        buffer_free(&run->detail);
    }
    free(batch->runs.items);
    memset(&batch->runs, 0, sizeof(batch->runs));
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

/*
 * Such a node gets no exports yet, so it only waits for its old ones to be gone. One that is also a
 * server would wait for that script's lock anyway.
 */
static bool waits_to_change_hands(const struct host_run *run)
{
    return run_hand_over(run) && !((const struct node *)run->host)->also_server && !run->started &&
           !run->failure;
}

static bool has_waiting_hand_over(const struct batch *batch)
{
    EACH (run, &batch->runs)
        if (waits_to_change_hands(run))
            return streq(batch->action, "apply") && !batch->after_restore;
    return false;
}

static spark_status describe(struct host_run *run, struct script *script)
{
    const struct batch *batch = run->batch;
    const struct model *model = &batch->desired->model;
    AUTO_BUFFER(stamp);

    if (run->host->is_server) {
        const struct server *server = (const struct server *)run->host;
        TRY(desired_describe_server(batch->lab, batch->desired, server, script));
        TRY(server_describe_interim(batch->lab, script, model, server));
        script_set(script, "checks_everything", batch->checks_everything ? "yes" : "");
        script_set(script, "must_reload", run->must_reload ? "yes" : "");
        script_set(script, "is_awaited", run->job.milestone ? "yes" : "");
    } else {
        TRY(node_scripts_describe(&batch->desired->nodes, (const struct node *)run->host, script));
    }
    script_set(script, "peer_address", run->job.peer_address);
    script_set(script, "action", batch->action);
    if (streq(batch->action, "undo"))
        script_set(script, "removed_machine", run->host->machine);
    buffer_add(&stamp, model->lab_id);
    for (size_t i = 0; i < stamp_length(run->host); i++)
        buffer_printf(&stamp, " %" PRId64, batch->desired->stamp.numbers[i]);
    buffer_add(&stamp, run->host->is_server ? "" : " 0");
    script_set_buffer(script, "stamp", &stamp);
    buffer_add(&script->text, "main\n");
    return script_check(script);
}

static spark_status prepare(struct remote_job *job, struct error *error)
{
    struct host_run *run = job->data;
    AUTO_SCRIPT(script, run->batch->lab);

    if (describe(run, &script) != SPARK_OK)
        return fail(error, SYSTEM_ERROR, "%s", script.error->message);
    buffer_free(&job->input);
    if (!script.has_quick_check || script.quick_check.is_ruled_out || host_is_pending(run->host) ||
        streq(run->batch->action, "undo")) {
        job->input = script.text;
        script.text = (struct buffer){0};
        return job_run_input_as_root(job, NULL, error);
    }
    TRY(quick_check_render(&script.quick_check, script.text.length, &job->input, error));
    TRY(job_run_input_as_root(job, NULL, error));
    buffer_add_buffer(&job->input, &script.text);
    job->held_back = script.text.length;
    job->cue = QUICK_CHECK_CUE;
    return buffer_check(&job->input, error);
}

static bool is_small(const struct batch *batch)
{
    return batch->runs.count <= SMALL_BATCH &&
           (int64_t)batch->runs.count <= setting_number(batch->lab->settings, "ssh.parallel");
}

static spark_status log_in_early(struct fleet *fleet, struct host_run *run)
{
    fleet_address_job(fleet, run->host, &run->early_login);
    buffer_add(&run->early_login.command, "true");
    run->early_login.keeps_connection = true;
    run->early_login.data = run;
    run->is_logging_in = true;
    return remote_pool_add(fleet->pool, &run->early_login, &fleet->lab->error);
}

static spark_status start(struct fleet *fleet, struct host_run *run)
{
    run->started = true;
    remote_job_clear(&run->job);
    fleet_address_job(fleet, run->host, &run->job);
    run->job.marks_its_end = true;
    /* A hand-over brings a server a second run. */
    run->job.keeps_connection = run->host->is_server && is_small(run->batch);
    run->job.milestone = run->host->is_server && has_waiting_hand_over(run->batch)
                             ? "sparklab:confirmed withdrawal\n"
                             : NULL;
    run->had_nothing_to_withdraw = false;
    run->job.prepare = prepare;
    run->job.data = run;
    return remote_pool_add(fleet->pool, &run->job, &fleet->lab->error);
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

    return !run->host->is_server && !streq(run->batch->action, "undo") &&
           (run->batch->after_restore || node->handover || node->awaits_address ||
            node->owners.count > 1 || node->also_server);
}

static const struct host_run *server_behind(const struct batch *batch)
{
    EACH (run, &batch->runs)
        if (run->host->is_server && run->host->enrolled && host_is_pending(run->host) &&
            !strings_contain(&run->reply.confirmed, "exports"))
            return run;
    return NULL;
}

static spark_status start_followers(struct fleet *fleet, struct batch *batch)
{
    const struct host_run *behind = streq(batch->action, "apply") ? server_behind(batch) : NULL;

    EACH (run, &batch->runs) {
        if (run->started || run->failure)
            continue;
        if (behind) {
            run->failure = "pending";
            run->is_held_back = true;
            buffer_printf(&run->detail, "it waits until %s has withdrawn its old exports",
                          behind->host->name);
        } else if (!run->is_logging_in) {
            TRY(start(fleet, run));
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
        if (waits_to_change_hands(run) && !run->is_logging_in)
            TRY(start(batch->fleet, run));
    return SPARK_OK;
}

/* Without nfs.read_back, it is taken to agree. */
static spark_status ask_running_server(const struct host_run *run, enum server_answer *answer,
                                       struct buffer *detail)
{
    *answer = SERVER_AGREES;
    if (!setting_flag(run->batch->lab->settings, "nfs.read_back"))
        return SPARK_OK;
    return server_read_back(
        run->batch->lab, &run->batch->desired->model, (const struct server *)run->host,
        run->host->address ? run->job.peer_address : "127.0.0.1", answer, detail);
}

/* The milestone's text could stand inside another line, so the reply so far decides. */
static spark_status take_milestone(struct host_run *run)
{
    AUTO(reply, so_far);
    enum server_answer answer;
    AUTO_BUFFER(detail);

    TRY(reply_parse(&run->job, &so_far, &run->batch->lab->error));
    if (!strings_contain(&so_far.confirmed, "withdrawal"))
        return SPARK_OK;
    TRY(ask_running_server(run, &answer, &detail));
    run->had_nothing_to_withdraw = answer == SERVER_AGREES;
    return SPARK_OK;
}

/* Sets `again` when a reload may mend what the server's own export list shows. */
static spark_status read_back(struct host_run *run, bool *again)
{
    struct batch *batch = run->batch;
    struct error *error = &batch->lab->error;
    bool applying = streq(batch->action, "apply");
    enum server_answer answer;
    AUTO_BUFFER(raw);
    AUTO_BUFFER(detail);

    if (streq(batch->action, "undo") || run->reply.ahead.count ||
        (!applying && run->reply.changes.count))
        return SPARK_OK;
    TRY(ask_running_server(run, &answer, &raw));
    quote_terminal(&detail, buffer_text(&raw));
    if (answer == SERVER_SILENT)
        return strings_addf(
            &run->reply.notes, error,
            "its exports could not be read back from here (%s); if a firewall is why, set nfs.read_back to no",
            buffer_text(&detail));
    if (answer == SERVER_AGREES)
        return SPARK_OK;
    if (!applying)
        return strings_addf(&run->reply.changes, error, "exports %s", buffer_text(&detail));
    *again = !run->must_reload;
    run->must_reload = true;
    strings_free(&run->reply.confirmed);
    if (!*again) {
        run->failure = "failed";
        buffer_printf(&run->detail, "after a reload %s; the NFS server's log should say why",
                      buffer_text(&detail));
    }
    return SPARK_OK;
}

static spark_status finish(struct host_run *run, bool *again)
{
    run->reply.ended = false;
    strings_free(&run->reply.accounts);
    TRY(reply_parse(&run->job, &run->reply, &run->batch->lab->error));
    run->failure = reply_failure(&run->job, &run->reply, &run->detail);
    /* An apply first finds out whose records those are. */
    if (run->reply.ahead.count && !run->failure && !streq(run->batch->action, "apply")) {
        run->failure = "refused";
        buffer_add(&run->detail, "it has seen newer records than these");
    }
    /* All that matters is in the reply, and a thousand hosts' output would add up. */
    buffer_free(&run->job.out);
    return run->host->is_server && !run->failure ? read_back(run, again) : SPARK_OK;
}

static bool is_over(const struct host_run *run)
{
    return run->started ? run->finished : run->failure != NULL;
}

static bool servers_are_over(const struct batch *batch)
{
    EACH (run, &batch->runs)
        if (run->host->is_server && !is_over(run))
            return false;
    return true;
}

static spark_status start_leaders(struct batch *batch)
{
    TRY(db_stale_rules_remain(batch->lab, &batch->after_restore));
    EACH (run, &batch->runs) {
        if (!run->host->enrolled) {
            run->failure = "pending";
            buffer_printf(&run->detail, "not enrolled: run `sparklab %s enroll`",
                          run->host->is_server ? "server" : "node");
        } else if (!must_follow_servers(run)) {
            TRY(start(batch->fleet, run));
        }
    }
    if (!is_small(batch) || servers_are_over(batch))
        return SPARK_OK;
    EACH (run, &batch->runs)
        if (!run->started && !run->failure)
            TRY(log_in_early(batch->fleet, run));
    return SPARK_OK;
}

static spark_status take_answer(struct remote_job *job)
{
    struct host_run *run = job->data;
    struct batch *batch = run->batch;
    bool again = false;

    if (job == &run->early_login) {
        run->is_logging_in = false;
        /* A failure before the node's turn may be stale. A later one is not waited out twice. */
        if (job->outcome != REMOTE_EXITED && !run->failure && servers_are_over(batch))
            run->failure = reply_failure(job, &run->reply, &run->detail);
        return SPARK_OK;
    }
    if (job->is_at_milestone)
        return take_milestone(run);
    TRY(finish(run, &again));
    run->finished = !again;
    return again ? start(batch->fleet, run) : SPARK_OK;
}

spark_status batch_start(struct batch *batch)
{
    AUTO_BUFFER(stale);

    /* A plan still looks, and so shows what stale records would change. */
    if (streq(batch->action, "apply") || streq(batch->action, "undo"))
        TRY(stale_describe(batch->lab, &stale));
    for (size_t i = 0; stale.length && i < batch->runs.count; i++) {
        batch->runs.items[i].failure = "refused";
        buffer_add_buffer(&batch->runs.items[i].detail, &stale);
    }
    batch->is_over = stale.length || !batch->runs.count;
    if (batch->is_over)
        return SPARK_OK;
    if (!batch->fleet->pool)
        TRY(fleet_open(batch->lab, batch->fleet));
    return start_leaders(batch);
}

spark_status batch_wait(struct batch *batch, int64_t quiet_ms)
{
    spark_lab *lab = batch->lab;
    const char *task = streq(batch->action, "apply") ? "applying" : "checking";

    while (!batch->is_over) {
        struct remote_job *job;
        if (servers_are_over(batch))
            TRY(start_followers(batch->fleet, batch));
        else
            TRY(start_hand_overs(batch));

        size_t over = 0;
        EACH (run, &batch->runs)
            over += is_over(run);
        lab_progress(lab, task, over, batch->runs.count);
        batch->is_over = over == batch->runs.count;
        if (batch->is_over)
            break;
        TRY(remote_pool_next_within(batch->fleet->pool, quiet_ms, &job, &lab->error));
        if (!job)
            return SPARK_OK;
        TRY(take_answer(job));
    }
    /* A login that is no longer needed is not waited for, and must not outlive its job. */
    EACH (run, &batch->runs)
        if (run->is_logging_in)
            fleet_close(batch->fleet);
    return SPARK_OK;
}
