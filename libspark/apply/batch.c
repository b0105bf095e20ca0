#include "apply/batch.h"

#include <inttypes.h>

#include "apply/exports.h"
#include "base/quote.h"
#include "store/stale.h"

#define LOOPBACK "127.0.0.1"
#define NOT_READ_BACK                                                                              \
    "its exports could not be read back from here (%s); if a firewall is why, set nfs.read_back to no"
#define NOT_RELOADED "after a reload %s; the NFS server's log should say why"

enum {
    /* In a larger round, the time of one login hardly counts. */
    SMALL_ROUND = 8
};

void round_free(struct round *round)
{
    EACH (visit, &round->visits) {
        remote_job_clear(&visit->job);
        remote_job_clear(&visit->early_login);
        reply_free(&visit->reply);
        buffer_free(&visit->detail);
    }
    free(round->visits.items);
    memset(&round->visits, 0, sizeof(round->visits));
}

spark_status round_add(struct round *round, int64_t host_id)
{
    const struct host *host = model_find_host(&round->desired->model, host_id);

    EACH (visit, &round->visits)
        if (visit->host == host)
            return SPARK_OK;
    if (!host)
        return SPARK_OK;

    struct visit *visit = vector_push(&round->visits);
    if (!visit)
        return fail_memory(&round->lab->error);
    visit->host = host;
    visit->round = round;
    return SPARK_OK;
}

static bool reads_back(const struct visit *visit)
{
    return setting_flag(visit->round->lab->settings, "nfs.read_back");
}

/*
 * Such a node gets no exports yet, so it only waits for its old ones to be gone. One that is also a
 * server would wait for that script's lock anyway.
 */
static bool waits_to_change_hands(const struct visit *visit)
{
    const struct node *node = (const struct node *)visit->host;

    return !visit->host->is_server && node->handover && !node->also_server && !visit->started &&
           !visit->failure;
}

static bool has_waiting_hand_over(const struct round *round)
{
    EACH (visit, &round->visits)
        if (waits_to_change_hands(visit))
            return streq(round->action, "apply") && !round->after_restore;
    return false;
}

static spark_status describe(struct visit *visit, struct script *script)
{
    const struct round *round = visit->round;
    const struct model *model = &round->desired->model;
    AUTO_BUFFER(stamp);

    if (visit->host->is_server) {
        const struct server *server = (const struct server *)visit->host;
        TRY(desired_describe_server(round->lab, round->desired, server, script));
        TRY(server_describe_interim(round->lab, script, model, server));
        script_set(script, "checks_everything", round->checks_everything ? "yes" : "");
        script_set(script, "must_reload", visit->must_reload ? "yes" : "");
        script_set(script, "is_awaited", visit->job.milestone ? "yes" : "");
    } else {
        TRY(desired_describe_node(round->desired, (const struct node *)visit->host, script));
    }
    script_set(script, "peer_address", visit->job.peer_address);
    script_set(script, "action", round->action);
    if (streq(round->action, "undo"))
        script_set(script, "removed_machine", visit->host->machine);
    buffer_printf(&stamp, "%s %" PRId64 " %s", model->lab_id, model->generation,
                  visit->host->is_server ? buffer_text(&round->desired->highest_ids) : "0");
    script_set_buffer(script, "stamp", &stamp);
    buffer_add(&script->text, "main\n");
    return script_check(script);
}

static bool deserves_quick_check(const struct visit *visit, const struct script *script)
{
    const struct host *host = visit->host;

    return script->has_quick_check && !script->quick_check.is_ruled_out &&
           host->applied_generation >= host->wanted_generation &&
           !streq(visit->round->action, "undo");
}

static spark_status prepare(struct remote_job *job, struct error *error)
{
    struct visit *visit = job->data;
    AUTO_SCRIPT(script, visit->round->lab);

    if (describe(visit, &script) != SPARK_OK)
        return fail(error, SPARK_FAILED, "%s", script.error->message);
    buffer_free(&job->input);
    if (!deserves_quick_check(visit, &script)) {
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

static bool is_small(const struct round *round)
{
    return round->visits.count <= SMALL_ROUND &&
           (int64_t)round->visits.count <= setting_number(round->lab->settings, "ssh.parallel");
}

static spark_status log_in_early(struct fleet *fleet, struct visit *visit)
{
    fleet_address_job(fleet, visit->host, &visit->early_login);
    buffer_add(&visit->early_login.command, "true");
    visit->early_login.keeps_connection = true;
    visit->early_login.data = visit;
    visit->is_logging_in = true;
    return remote_pool_add(fleet->pool, &visit->early_login, &fleet->lab->error);
}

static spark_status start(struct fleet *fleet, struct visit *visit)
{
    visit->started = true;
    remote_job_clear(&visit->job);
    fleet_address_job(fleet, visit->host, &visit->job);
    visit->job.marks_its_end = true;
    /* A hand-over brings a server a second visit. */
    visit->job.keeps_connection = visit->host->is_server && is_small(visit->round);
    visit->job.milestone = visit->host->is_server && has_waiting_hand_over(visit->round)
                               ? "sparklab:confirmed withdrawal\n"
                               : NULL;
    visit->had_nothing_to_withdraw = false;
    visit->job.prepare = prepare;
    visit->job.data = visit;
    return remote_pool_add(fleet->pool, &visit->job, &fleet->lab->error);
}

/*
 * New people must not get onto a node while a server still exports to it what was meant for the old
 * ones, squashed to one owner or open to root. The same holds for the rules of an address that it
 * takes over. A node that is a server too would change that server's groups. On any other node, the
 * order gives nobody anything.
 */
static bool must_follow_servers(const struct visit *visit)
{
    const struct node *node = (const struct node *)visit->host;

    return !visit->host->is_server && !streq(visit->round->action, "undo") &&
           (visit->round->after_restore || node->handover || node->awaits_address ||
            node->owners.count > 1 || node->also_server);
}

static const struct visit *server_behind(const struct round *round)
{
    EACH (visit, &round->visits) {
        const struct host *host = visit->host;
        if (host->is_server && host->enrolled &&
            host->applied_generation < host->wanted_generation &&
            !strings_contain(&visit->reply.confirmed, "exports"))
            return visit;
    }
    return NULL;
}

static spark_status start_followers(struct fleet *fleet, struct round *round)
{
    const struct visit *behind = streq(round->action, "apply") ? server_behind(round) : NULL;

    EACH (visit, &round->visits) {
        if (visit->started || visit->failure)
            continue;
        if (behind) {
            visit->failure = "pending";
            visit->is_held_back = true;
            buffer_printf(&visit->detail, "it waits until %s has withdrawn its old exports",
                          behind->host->name);
        } else if (!visit->is_logging_in) {
            TRY(start(fleet, visit));
        }
    }
    return SPARK_OK;
}

static spark_status start_hand_overs(struct round *round)
{
    EACH (visit, &round->visits)
        if (visit->host->is_server && !visit->had_nothing_to_withdraw)
            return SPARK_OK;
    EACH (visit, &round->visits)
        if (waits_to_change_hands(visit) && !visit->is_logging_in)
            TRY(start(round->fleet, visit));
    return SPARK_OK;
}

static const char *address_of(const struct visit *visit)
{
    return visit->host->address ? visit->job.peer_address : LOOPBACK;
}

static spark_status ask_running_server(const struct visit *visit, enum server_answer *answer,
                                       struct buffer *detail)
{
    return server_read_back(visit->round->lab, &visit->round->desired->model,
                            (const struct server *)visit->host, address_of(visit), answer, detail);
}

/* The milestone's text could stand inside another line, so the reply so far decides. */
static spark_status take_early_word(struct visit *visit)
{
    CLEANUP(reply_free) struct reply so_far = {0};
    enum server_answer answer = SERVER_AGREES;
    AUTO_BUFFER(detail);

    TRY(reply_parse(&visit->job, &so_far, &visit->round->lab->error));
    if (!strings_contain(&so_far.confirmed, "withdrawal"))
        return SPARK_OK;
    if (reads_back(visit))
        TRY(ask_running_server(visit, &answer, &detail));
    visit->had_nothing_to_withdraw = answer == SERVER_AGREES;
    return SPARK_OK;
}

/* Sets `again` when a reload may mend what the server's own export list shows. */
static spark_status read_back(struct visit *visit, bool *again)
{
    struct round *round = visit->round;
    struct error *error = &round->lab->error;
    bool applying = streq(round->action, "apply");
    enum server_answer answer;
    AUTO_BUFFER(raw);
    AUTO_BUFFER(detail);

    if (!reads_back(visit) || streq(round->action, "undo") || visit->reply.ahead.count ||
        (!applying && visit->reply.changes.count))
        return SPARK_OK;
    TRY(ask_running_server(visit, &answer, &raw));
    quote_terminal(&detail, buffer_text(&raw));
    if (answer == SERVER_SILENT)
        return strings_addf(&visit->reply.notes, error, NOT_READ_BACK, buffer_text(&detail));
    if (answer == SERVER_AGREES)
        return SPARK_OK;
    if (!applying)
        return strings_addf(&visit->reply.changes, error, "exports %s", buffer_text(&detail));
    *again = !visit->must_reload;
    visit->must_reload = true;
    strings_free(&visit->reply.confirmed);
    if (!*again) {
        visit->failure = "failed";
        buffer_printf(&visit->detail, NOT_RELOADED, buffer_text(&detail));
    }
    return SPARK_OK;
}

static spark_status finish(struct visit *visit, bool *again)
{
    visit->reply.ended = false;
    strings_free(&visit->reply.accounts);
    TRY(reply_parse(&visit->job, &visit->reply, &visit->round->lab->error));
    visit->failure = reply_failure(&visit->job, &visit->reply, &visit->detail);
    /* All that matters is in the reply, and a thousand hosts' output would add up. */
    buffer_free(&visit->job.out);
    return visit->host->is_server && !visit->failure ? read_back(visit, again) : SPARK_OK;
}

/* A plan still looks, and so shows what records that are in doubt would change. */
static spark_status refuse_in_doubt(struct round *round, bool *refused)
{
    AUTO_BUFFER(doubt);

    if (streq(round->action, "apply") || streq(round->action, "undo"))
        TRY(stale_describe(round->lab, &doubt));
    *refused = doubt.length;
    for (size_t i = 0; *refused && i < round->visits.count; i++) {
        round->visits.items[i].failure = "refused";
        buffer_add_buffer(&round->visits.items[i].detail, &doubt);
    }
    return SPARK_OK;
}

static bool is_over(const struct visit *visit)
{
    return visit->started ? visit->finished : visit->failure != NULL;
}

static bool servers_are_over(const struct round *round)
{
    EACH (visit, &round->visits)
        if (visit->host->is_server && !is_over(visit))
            return false;
    return true;
}

static size_t count_over(const struct round *round)
{
    size_t count = 0;

    EACH (visit, &round->visits)
        count += is_over(visit);
    return count;
}

static spark_status start_leaders(struct round *round)
{
    int64_t after_restore;

    TRY(stale_rules_remain(round->lab, &after_restore));
    round->after_restore = after_restore;
    EACH (visit, &round->visits) {
        if (!visit->host->enrolled) {
            visit->failure = "pending";
            buffer_printf(&visit->detail, "not enrolled: run `sparklab %s enroll`",
                          visit->host->is_server ? "server" : "node");
        } else if (!must_follow_servers(visit)) {
            TRY(start(round->fleet, visit));
        }
    }
    if (!is_small(round) || servers_are_over(round))
        return SPARK_OK;
    EACH (visit, &round->visits)
        if (!visit->started && !visit->failure)
            TRY(log_in_early(round->fleet, visit));
    return SPARK_OK;
}

static spark_status take_answer(struct remote_job *job)
{
    struct visit *visit = job->data;
    struct round *round = visit->round;
    bool again = false;

    if (job == &visit->early_login) {
        visit->is_logging_in = false;
        /* A failure before the node's turn may be stale. A later one is not waited out twice. */
        if (job->outcome != REMOTE_EXITED && !visit->failure && servers_are_over(round))
            visit->failure = reply_failure(job, &visit->reply, &visit->detail);
        return SPARK_OK;
    }
    if (job->is_at_milestone)
        return take_early_word(visit);
    TRY(finish(visit, &again));
    visit->finished = !again;
    return again ? start(round->fleet, visit) : SPARK_OK;
}

spark_status round_start(struct round *round)
{
    bool refused;

    TRY(refuse_in_doubt(round, &refused));
    round->is_over = refused || !round->visits.count;
    if (round->is_over)
        return SPARK_OK;
    if (!round->fleet->pool)
        TRY(fleet_open(round->lab, round->fleet));
    return start_leaders(round);
}

spark_status round_wait(struct round *round, int64_t quiet_ms)
{
    spark_lab *lab = round->lab;
    const char *task = streq(round->action, "apply") ? "applying" : "checking";

    while (!round->is_over) {
        struct remote_job *job;
        if (servers_are_over(round))
            TRY(start_followers(round->fleet, round));
        else
            TRY(start_hand_overs(round));

        size_t over = count_over(round);
        lab_progress(lab, task, over, round->visits.count);
        round->is_over = over == round->visits.count;
        if (round->is_over)
            break;
        TRY(remote_pool_next_within(round->fleet->pool, quiet_ms, &job, &lab->error));
        if (!job)
            return SPARK_OK;
        TRY(take_answer(job));
    }
    /* A login that is no longer needed is not waited for, and must not outlive its job. */
    EACH (visit, &round->visits)
        if (visit->is_logging_in)
            fleet_close(round->fleet);
    return SPARK_OK;
}

spark_status round_run(struct round *round)
{
    TRY(round_start(round));
    return round_wait(round, 0);
}
