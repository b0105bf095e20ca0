#include "apply/apply.h"

#include "apply/batch.h"
#include "apply/commands.h"
#include "apply/commit.h"
#include "apply/converge.h"
#include "apply/local_accounts.h"
#include "apply/notify.h"
#include "apply/removed.h"
#include "apply/results.h"
#include "base/hostlist.h"
#include "base/options.h"
#include "store/states.sql.h"
#include "store/lookup.h"
#include "store/stale.h"

/* Those that the change affects, and those that only waited for an apply. One that is down stays
 * out. */
static spark_status choose_hosts(spark_lab *lab, const struct effects *effects,
                                 const struct desired *desired, integers *ids)
{
    bool all = effects->checks_all_hosts;

    EACH (server, &desired->model.servers)
        if (all || integers_contain(&effects->hosts_to_check, server->host.id) ||
            server->host.applied_generation < server->host.wanted_generation)
            TRY(integers_add(ids, server->host.id, &lab->error));
    EACH (node, &desired->model.nodes) {
        const struct host *host = &node->host;
        bool waiting = host->applied_generation < host->wanted_generation && !host->has_error;
        if (host->enrolled && (all || waiting || integers_contain(&desired->affected, host->id) ||
                               integers_contain(&effects->hosts_to_check, host->id)))
            TRY(integers_add(ids, host->id, &lab->error));
    }
    return SPARK_OK;
}

static spark_status report_unapplied(spark_lab *lab, struct effects *effects,
                                     const struct desired *desired, const char *result,
                                     const char *detail)
{
    EACH (id, &desired->affected) {
        const struct host *host = model_find_host(&desired->model, *id);
        TRY(report_host(lab, effects, host->name, host->is_server, result, detail, NULL));
    }
    return SPARK_OK;
}

static spark_status apply_change(spark_lab *lab, struct effects *effects, struct desired *desired)
{
    AUTO_INTEGERS(hosts);

    if (lab->asked.dry_run)
        return report_unapplied(lab, effects, desired, "would-change", NULL);
    if (lab->asked.no_apply)
        return report_unapplied(lab, effects, desired, "pending", "not applied, as asked");
    TRY(choose_hosts(lab, effects, desired, &hosts));
    TRY(converge(lab, effects, desired, &hosts));
    notify_people(lab, effects->checks_all_hosts);
    return clean_removed_hosts(lab, effects);
}

static spark_status end_command(spark_lab *lab, struct effects *effects, char **json)
{
    const struct commit_options *asked = &lab->asked;
    AUTO_DESIRED(desired);

    TRY(lab_open(lab));
    TRY(commit_transaction(lab, effects, &desired));
    EACH (note, &effects->notes)
        lab_note(lab, "%s", *note);

    int64_t generation = desired.model.generation;
    TRY(apply_change(lab, effects, &desired));
    TRY(give_report(lab, effects, json));
    /* A timer's warning is seen by nobody, and its failure is. */
    if (effects->checks_all_hosts && lab->clock.fault.reason)
        effects_fail(effects, CHECK_FAILED, "the clock cannot be trusted");
    if (effects->failure.reason)
        return lab_fail(lab, effects->failure.reason, "%s", effects->failure.message);
    if (asked->dry_run || (asked->no_apply && !asked->strict))
        return SPARK_OK;
    return fail_if_behind(lab, generation, NULL, !asked->strict);
}

spark_status commit_and_apply(spark_lab *lab, struct effects *effects, char **json)
{
    spark_status status = end_command(lab, effects, json);
    spark_rollback(lab);
    return status;
}

static spark_status list_hosts(spark_lab *lab, const char *hosts, integers *ids)
{
    if (hosts)
        return find_hosts(lab, hosts, ids);
    return db_integers(
        lab, ids,
        "SELECT id FROM hosts WHERE removed_at IS NULL AND (enrolled_at OR kind = 'server')"
        " ORDER BY kind DESC, id");
}

/* It really checks the hosts, whatever the records say of them. */
static spark_status apply(spark_lab *lab, struct effects *effects, const char *hosts, char **json)
{
    AUTO_DESIRED(desired);
    AUTO_INTEGERS(ids);

    /* The hosts are changed whatever spark_begin() was told, so the attempt must be noted. */
    lab->asked.no_apply = false;
    TRY(list_hosts(lab, hosts, &ids));
    TRY(change_start(lab));
    if (effects->overrules_hosts)
        TRY(stale_accept(lab));
    TRY(commit_step(lab, &desired));

    int64_t generation = desired.model.generation;
    TRY(converge(lab, effects, &desired, &ids));
    notify_people(lab, true);
    effects->checks_all_hosts = !hosts;
    TRY(clean_removed_hosts(lab, effects));
    TRY(give_report(lab, effects, json));
    EACH (id, &ids) {
        const struct host *host = model_find_host(&desired.model, *id);
        if (host && !host->enrolled)
            return lab_fail(lab, HOSTS_PENDING, "%s is not enrolled", host->name);
    }
    return fail_if_behind(lab, generation, hosts ? &ids : NULL, false);
}

static spark_status report_round(spark_lab *lab, struct effects *effects, struct round *round,
                                 strings *differing)
{
    EACH (visit, &round->visits) {
        const struct host *host = visit->host;
        if (visit->reply.ahead.count) {
            visit->failure = "refused";
            buffer_add(&visit->detail, "it has seen newer records than these");
        }
        if (!visit->failure && !visit->reply.changes.count &&
            strings_contain(differing, host->name))
            continue;
        const char *result = visit->failure               ? visit->failure
                             : visit->reply.changes.count ? "would-change"
                                                          : NULL;
        TRY(report_host(lab, effects, host->name, host->is_server, result,
                        buffer_text(&visit->detail), &visit->reply));
        if (result && !strings_contain(differing, host->name))
            TRY(strings_add(differing, host->name, &lab->error));
    }
    return SPARK_OK;
}

/* Records what apply would learn from this answer: the host's accounts, and a hand-over's end. */
static spark_status assume_visit(spark_lab *lab, const struct visit *visit, bool *accounts_changed)
{
    const struct node *node = (const struct node *)visit->host;

    TRY(record_host_accounts(lab, visit->host->id, &visit->reply, false, accounts_changed));
    TRY(record_seen_addresses(lab, visit));
    if (visit->host->is_server || !node->handover || visit->failure)
        return SPARK_OK;
    return db_record(lab, "node.cleared",
                     "UPDATE node_holds SET valid_to = now() WHERE node_id = ?"
                     " AND kind = 'handover' AND " OPEN " RETURNING " NODE_NAME
                     ", 'its last users are gone'",
                     node->host.id);
}

/* The wanted state of apply's second round, in a transaction that is rolled back. */
static spark_status foresee(spark_lab *lab, const struct round *first, struct desired *next)
{
    bool accounts_changed = false;
    bool addresses_pass;

    change_discard(lab);
    TRY(change_start(lab));
    TRY(desired_update(lab, next));
    /* It stands for a later transaction, or the same hand-overs would begin again. */
    lab->now++;

    size_t entries = change_entry_count(lab);
    EACH (visit, &first->visits)
        TRY(assume_visit(lab, visit, &accounts_changed));
    if (accounts_changed)
        TRY(warn_of_host_accounts(lab));
    TRY(db_addresses_are_passing(lab, &addresses_pass));
    if (accounts_changed || addresses_pass || change_entry_count(lab) > entries)
        TRY(desired_update(lab, next));
    else
        desired_free(next);
    change_undo(lab);
    return SPARK_OK;
}

/* Nothing was changed in between, so a host's second answer repeats much of its first. */
static void drop_repeats(struct round *second, struct round *first)
{
    EACH (old, &first->visits) {
        strings_sort_unique(&old->reply.changes);
        EACH (visit, &second->visits) {
            strings *changes = &visit->reply.changes;
            size_t kept = 0;
            if (visit->host->id != old->host->id)
                continue;
            EACH (change, changes)
                if (strings_search(&old->reply.changes, *change))
                    free(*change);
                else
                    changes->items[kept++] = *change;
            changes->count = kept;
        }
    }
}

static spark_status foretell_cleaning(spark_lab *lab, struct effects *effects, strings *differing)
{
    AUTO(rows, rows);

    TRY(db_query(lab, &rows,
                 "SELECT name, kind = 'server', detail, (SELECT needs_cleaning FROM leaving_hosts l"
                 " WHERE l.id = p.id) FROM pending_hosts p WHERE removed"));
    while (rows_next(&rows)) {
        TRY(report_host(lab, effects, rows_text(&rows, 0), rows_integer(&rows, 1),
                        rows_integer(&rows, 3) ? "would-change" : "pending", rows_text(&rows, 2),
                        NULL));
        TRY(strings_add(differing, rows_text(&rows, 0), &lab->error));
    }
    return rows.status;
}

static spark_status plan(spark_lab *lab, struct effects *effects, const char *hosts,
                         const spark_option *options, char **json)
{
    AUTO_DESIRED(desired);
    AUTO_DESIRED(next);
    AUTO_INTEGERS(ids);
    AUTO_STRINGS(differing);
    AUTO_BUFFER(folded);
    AUTO_FLEET(fleet);
    CLEANUP(round_free)
    struct round first = {.lab = lab,
                          .desired = &desired,
                          .fleet = &fleet,
                          .checks_everything = true,
                          .action = option_flag(options, "diff") ? "diff" : "plan"};
    CLEANUP(round_free) struct round second = first;

    lab->asked.dry_run = true;
    TRY(list_hosts(lab, hosts, &ids));
    TRY(change_start(lab));
    TRY(desired_update(lab, &desired));
    change_undo(lab);
    EACH (server, &desired.model.servers)
        if (server->host.applied_generation < server->host.wanted_generation)
            TRY(round_add(&first, server->host.id));
    EACH (id, &ids)
        TRY(round_add(&first, *id));
    TRY(round_run(&first));
    TRY(report_round(lab, effects, &first, &differing));

    TRY(foresee(lab, &first, &next));
    second.desired = &next;
    EACH (id, &next.affected)
        TRY(round_add(&second, *id));
    TRY(round_run(&second));
    drop_repeats(&second, &first);
    TRY(report_round(lab, effects, &second, &differing));
    if (!hosts)
        TRY(foretell_cleaning(lab, effects, &differing));

    TRY(give_report(lab, effects, json));
    hostlist_fold(&differing, &folded);
    if (option_flag(options, "check") && differing.count)
        return lab_fail(lab, HOSTS_PENDING, "%s would change, or could not be checked",
                        buffer_text(&folded));
    return SPARK_OK;
}

spark_status cmd_apply(spark_lab *lab, struct spark_request *request)
{
    CLEANUP(effects_free)
    struct effects effects = {.checks_all_hosts = true,
                              .overrules_hosts = option_flag(request->options, "force")};
    spark_status status = apply(lab, &effects, request->operands[0], &request->answer);

    spark_rollback(lab);
    return status;
}

spark_status cmd_plan(spark_lab *lab, struct spark_request *request)
{
    CLEANUP(effects_free) struct effects effects = {0};
    spark_status status =
        plan(lab, &effects, request->operands[0], request->options, &request->answer);
    spark_rollback(lab);
    return status;
}
