#include "apply/converge.h"

#include <inttypes.h>

#include "apply/batch.h"
#include "apply/commit.h"
#include "apply/exports.h"
#include "apply/keytabs.h"
#include "apply/local_accounts.h"
#include "apply/results.h"
#include "apply/usage.h"
#include "base/hostlist.h"
#include "store/nodes.h"
#include "store/states.sql.h"
#include "store/attempts.h"
#include "store/change.h"
#include "store/counters.h"
#include "store/stale.h"

enum {
    /* A host is visited again each time another command has got there first with newer records. */
    ROUND_LIMIT = 50,
    STAMP_NUMBERS = 4,
    /* Nodes that answer within this time of each other share one visit to the servers. */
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
static spark_status take_ahead(spark_lab *lab, struct visit *visit, struct outcome *outcome)
{
    int64_t seen[STAMP_NUMBERS] = {0};
    int64_t is_ours;

    /* A node's stamp has no ids. What is no number counts as 0. */
    (void)parse_reported_numbers(visit->reply.ahead.items[0], seen, STAMP_NUMBERS);
    for (size_t i = 0; i < STAMP_NUMBERS; i++)
        if (seen[i] > UINT32_MAX)
            seen[i] = 0;
    TRY(db_integer(
        lab, &is_ours,
        "SELECT generation > ?5 AND generation >= ?1 AND NOT EXISTS (SELECT 1 FROM counters WHERE highest <"
        " CASE name WHEN 'id' THEN ?2 WHEN 'project' THEN ?3 WHEN 'ganesha' THEN ?4 END) FROM lab",
        seen[0], seen[1], seen[2], seen[3], visit->round->desired->model.generation));
    if (!visit->host->is_server &&
        seen[0] > visit->round->desired->model.generation + CREDIBLE_LEAD) {
        visit->failure = "refused";
        buffer_add(
            &visit->detail,
            "its stamp cannot be true; reinstall it, or remove /var/lib/sparklab-host/stamp.node there");
        return SPARK_OK;
    }
    visit->failure = is_ours || outcome->effects->overrules_hosts ? "pending" : "refused";
    if (!is_ours && !outcome->effects->overrules_hosts) {
        buffer_add(
            &visit->detail,
            "it has seen newer records than these, which may come from an old backup; `sparklab apply --force` makes these count");
        /* Else further changes would carry these records past its generation. */
        return visit->host->is_server ? stale_mark(lab, "a server has seen newer ones", false)
                                      : SPARK_OK;
    }
    if (!is_ours) {
        TRY(db_run(lab, "UPDATE lab SET generation = max(generation, ?)", seen[0]));
        /* Only a server is believed about ids: a user may have root on a node. */
        if (visit->host->is_server)
            TRY(counters_raise(lab, seen[1], seen[2], seen[3]));
        TRY(journal_add(lab, "apply.force", visit->host->name, "over its generation %" PRId64,
                        seen[0]));
    }
    buffer_add(&visit->detail, "other commands kept getting there first");
    outcome->records_changed = true;
    return integers_add(&outcome->again, visit->host->id, &lab->error);
}

static spark_status take_confirmation(spark_lab *lab, const struct visit *visit,
                                      struct outcome *outcome)
{
    const struct node *node = (const struct node *)visit->host;

    if (visit->host->is_server || !node->handover || !visit->reply.cleared.count)
        return SPARK_OK;
    outcome->records_changed = true;
    return db_record(lab, "node.cleared",
                     "UPDATE node_holds SET valid_to = now() WHERE id = ? AND " OPEN
                     " RETURNING " NODE_NAME ", 'its last users are gone'",
                     node->handover);
}

spark_status record_seen_addresses(spark_lab *lab, const struct visit *visit)
{
    AUTO_STRINGS(seen);

    if (visit->host->is_server || !reply_fact(&visit->reply, "addresses-listed"))
        return SPARK_OK;
    TRY(reply_facts(&visit->reply, "has-address", &seen, &lab->error));
    return addresses_note_seen(lab, visit->host->id, &seen);
}

/* A node stays pending while another waits for it, so that each apply looks again. */
static spark_status take_addresses(spark_lab *lab, struct visit *visit)
{
    AUTO_STRINGS(kept);

    TRY(record_seen_addresses(lab, visit));
    if (!visit->reply.ended || visit->reply.ahead.count)
        return SPARK_OK;
    TRY(db_strings(lab, &kept,
                   "SELECT format('it still has %s, so %s gets no exports: take that address off"
                   " its port and out of /etc/netplan', address, node)"
                   " FROM contested_addresses WHERE holder_id = ?",
                   visit->host->id));
    EACH (text, &kept) {
        visit->failure = "failed";
        buffer_add_item(&visit->detail, "; ", *text);
    }
    return SPARK_OK;
}

static bool was_never_reached(const struct visit *visit)
{
    enum remote_outcome outcome = visit->job.outcome;

    /* With must_reload, this was a second try. */
    return !visit->started || (!visit->must_reload &&
                               (outcome == REMOTE_UNREACHABLE || outcome == REMOTE_KEY_MISMATCH ||
                                outcome == REMOTE_LOGIN_FAILED));
}

static spark_status take_visit(spark_lab *lab, struct visit *visit, struct outcome *outcome)
{
    const struct host *host = visit->host;
    const struct model *model = &visit->round->desired->model;

    if (visit->is_recorded)
        return SPARK_OK;
    visit->is_recorded = true;
    if (visit->reply.ahead.count)
        TRY(take_ahead(lab, visit, outcome));
    TRY(take_confirmation(lab, visit, outcome));
    TRY(take_addresses(lab, visit));
    if (host->is_server) {
        TRY(record_space(lab, host->id, &visit->reply));
        TRY(record_wrong_folders(lab, host->id, &visit->reply));
    }
    TRY(record_host_accounts(lab, host->id, &visit->reply, false, &outcome->accounts_changed));
    if (strings_contain(&visit->reply.confirmed, "exports"))
        TRY(attempts_confirm(lab, host->id, model->time));
    else if (host->is_server && was_never_reached(visit))
        TRY(attempts_forget(lab, host->id, model->time));
    if (visit->started)
        TRY(db_run(lab, "UPDATE hosts SET unreachable = ?2 WHERE id = ?1 AND unreachable != ?2",
                   host->id, visit->job.outcome != REMOTE_EXITED));
    /* A host that could not be checked is pending, even if it had these records before. */
    if (!visit->failure)
        TRY(db_run(
            lab,
            "UPDATE hosts SET applied_generation = max(applied_generation, ?), trouble = NULL,"
            " contacted_at = now() WHERE id = ?",
            model->generation, host->id));
    else if (host->enrolled && !integers_contain(&outcome->again, host->id))
        TRY(db_run(
            lab,
            "UPDATE hosts SET applied_generation = min(applied_generation, wanted_generation - 1),"
            " trouble = ? WHERE id = ? AND applied_generation <= ?",
            buffer_text(&visit->detail), host->id, model->generation));
    return report_host(lab, outcome->effects, host->name, host->is_server, visit->failure,
                       buffer_text(&visit->detail), &visit->reply);
}

static spark_status provide_keytabs(const struct round *round, struct outcome *outcome)
{
    AUTO_INTEGERS(wanting);

    EACH (visit, &round->visits)
        if (reply_fact(&visit->reply, "needs-keytab"))
            TRY(integers_add(&wanting, visit->host->id, &round->lab->error));
    return keytabs_provide(round->lab, outcome->effects, &round->desired->model, &wanting,
                           &outcome->again);
}

/* Nodes that have waited for a server get another turn when that server does. */
static spark_status retry_followers(const struct round *round, struct outcome *outcome)
{
    bool server_goes_again = false;

    EACH (visit, &round->visits)
        server_goes_again |=
            visit->host->is_server && integers_contain(&outcome->again, visit->host->id);
    EACH (visit, &round->visits)
        if (server_goes_again && visit->is_held_back)
            TRY(integers_add(&outcome->again, visit->host->id, &round->lab->error));
    return SPARK_OK;
}

static bool has_ended_well(const struct visit *visit)
{
    return visit->finished && visit->reply.ended && !visit->reply.ahead.count;
}

/* Whether a node that has answered may be due its exports now, and the servers can give them. */
static bool has_node_to_serve(const struct round *round, bool addresses_pass)
{
    bool found = false;

    EACH (visit, &round->visits) {
        if (visit->host->is_server && visit->host->enrolled && !has_ended_well(visit))
            return false;
        found |= has_ended_well(visit) && !visit->is_recorded &&
                 (visit->reply.cleared.count || addresses_pass);
    }
    return found;
}

/* The exports of a node that has changed hands do not wait for other nodes that are slow or hang.
 */
// NOLINTNEXTLINE(misc-no-recursion): the inner call has no slow node to wait for
static spark_status serve_meanwhile(struct round *round, struct outcome *outcome)
{
    spark_lab *lab = round->lab;
    AUTO_DESIRED(newer);
    const integers only_servers = {0};
    bool addresses_pass;

    TRY(db_addresses_are_passing(lab, &addresses_pass));
    if (!has_node_to_serve(round, addresses_pass))
        return SPARK_OK;
    TRY(change_start(lab));
    EACH (visit, &round->visits)
        if (has_ended_well(visit))
            TRY(take_visit(lab, visit, outcome));
    TRY(commit_step(lab, &newer));
    outcome->records_changed = true;
    EACH (id, &newer.affected)
        if (model_find(&newer.model.nodes, *id))
            TRY(integers_add(&outcome->again, *id, &lab->error));
    return converge(lab, outcome->effects, &newer, &only_servers);
}

// NOLINTNEXTLINE(misc-no-recursion): see serve_meanwhile()
static spark_status visit_hosts(spark_lab *lab, struct fleet *fleet, const struct desired *desired,
                                const integers *host_ids, struct outcome *outcome)
{
    CLEANUP(round_free)
    struct round round = {.lab = lab,
                          .desired = desired,
                          .action = "apply",
                          .fleet = fleet,
                          .checks_everything = outcome->effects->checks_all_hosts};
    bool addresses_pass;

    EACH (server, &desired->model.servers)
        if (server->host.applied_generation < server->host.wanted_generation)
            TRY(round_add(&round, server->host.id));
    EACH (id, host_ids)
        TRY(round_add(&round, *id));
    TRY(round_start(&round));
    for (;;) {
        TRY(round_wait(&round, SLOW_NODE_MS));
        if (round.is_over)
            break;
        TRY(serve_meanwhile(&round, outcome));
    }
    if (outcome->is_first)
        TRY(provide_keytabs(&round, outcome));
    if (!round.visits.count && !change_is_open(lab))
        return SPARK_OK;
    outcome->records_changed |= change_is_open(lab);
    TRY(change_start_note(lab));
    EACH (visit, &round.visits)
        TRY(take_visit(lab, visit, outcome));
    TRY(retry_followers(&round, outcome));
    if (outcome->accounts_changed)
        TRY(warn_of_host_accounts(lab));
    TRY(db_addresses_are_passing(lab, &addresses_pass));
    outcome->records_changed |=
        outcome->accounts_changed || addresses_pass || journal_is_behind(lab);
    return SPARK_OK;
}

// NOLINTNEXTLINE(misc-no-recursion): see serve_meanwhile()
spark_status converge(spark_lab *lab, struct effects *effects, struct desired *desired,
                      const integers *host_ids)
{
    AUTO_FLEET(fleet);
    AUTO_INTEGERS(next);

    for (int round = 0; round < ROUND_LIMIT && (!round || next.count); round++) {
        CLEANUP(outcome_free) struct outcome outcome = {.effects = effects, .is_first = !round};
        TRY(visit_hosts(lab, &fleet, desired, round ? &next : host_ids, &outcome));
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
