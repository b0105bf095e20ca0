/* plan and apply: really check the hosts, whatever the records say of them. */
#include "apply/batch.h"
#include "apply/commands.h"
#include "apply/converge.h"
#include "apply/notify.h"
#include "base/hostlist.h"
#include "base/options.h"
#include "plan/accounts.h"
#include "store/addresses.h"
#include "store/change.h"
#include "store/lookup.h"
#include "store/stale.h"

static spark_status begin(spark_lab *lab, const char *hosts, struct desired *desired, integers *ids)
{
    if (hosts)
        TRY(find_hosts(lab, hosts, ids));
    else
        TRY(db_integers(
            lab, ids,
            "SELECT id FROM hosts WHERE removed_at IS NULL AND (enrolled_at OR kind = 'server')"
            " ORDER BY kind DESC, id"));
    lab->effects.checks_all_hosts = true;
    TRY(change_start(lab));
    return desired_update(lab, desired);
}

static spark_status apply(spark_lab *lab, const char *hosts, bool force, char **json)
{
    AUTO_DESIRED(desired);
    AUTO_INTEGERS(ids);

    /* The hosts are visited whatever spark_begin() was told, so the attempt must be noted. */
    lab->asked.no_apply = false;
    TRY(begin(lab, hosts, &desired, &ids));
    if (force)
        TRY(stale_accept(lab));
    TRY(change_finish(lab));

    int64_t generation = desired.model.generation;
    TRY(converge(lab, &desired, &ids, force));
    notify_people(lab, true);
    lab->effects.checks_all_hosts = !hosts;
    TRY(clean_removed_hosts(lab));
    TRY(give_report(lab, json));
    EACH (id, &ids) {
        const struct host *host = model_find_host(&desired.model, *id);
        if (host && !host->enrolled)
            return lab_fail(lab, SPARK_MISMATCH, "%s is not enrolled", host->name);
    }
    return fail_if_behind(lab, generation, &ids, false);
}

static spark_status report_round(spark_lab *lab, struct round *round, strings *differing)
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
        TRY(report_host(lab, host->name, host->is_server, result, buffer_text(&visit->detail),
                        &visit->reply));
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
    int64_t addresses_pass;

    json_decref(TAKE(lab->change.entries));
    TRY(change_start(lab));
    TRY(desired_update(lab, next));
    desired_free(next);
    /* It stands for a later transaction, or the same hand-overs would begin again. */
    lab->now++;

    size_t entries = json_array_size(lab->change.entries);
    EACH (visit, &first->visits)
        TRY(assume_visit(lab, visit, &accounts_changed));
    if (accounts_changed)
        TRY(warn_of_host_accounts(lab));
    TRY(addresses_are_passing(lab, &addresses_pass));
    if (accounts_changed || addresses_pass || json_array_size(lab->change.entries) > entries)
        TRY(desired_update(lab, next));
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

static spark_status plan(spark_lab *lab, const char *hosts, const spark_option *options,
                         char **json)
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
                          .action = option_flag(options, "diff") ? "diff" : "plan"};
    CLEANUP(round_free) struct round second = first;

    lab->asked.dry_run = true;
    TRY(begin(lab, hosts, &desired, &ids));
    change_undo(lab);
    EACH (server, &desired.model.servers)
        if (server->host.applied_generation < server->host.wanted_generation)
            TRY(round_add(&first, server->host.id));
    EACH (id, &ids)
        TRY(round_add(&first, *id));
    TRY(round_run(&first));
    TRY(report_round(lab, &first, &differing));

    TRY(foresee(lab, &first, &next));
    second.desired = &next;
    EACH (id, &next.affected)
        TRY(round_add(&second, *id));
    TRY(round_run(&second));
    drop_repeats(&second, &first);
    TRY(report_round(lab, &second, &differing));
    if (!hosts)
        TRY(foretell_cleaning(lab, &differing));

    TRY(give_report(lab, json));
    hostlist_fold(&differing, &folded);
    if (option_flag(options, "check") && differing.count)
        return lab_fail(lab, SPARK_MISMATCH, "%s would change, or could not be checked",
                        buffer_text(&folded));
    return SPARK_OK;
}

spark_status cmd_apply(spark_lab *lab, struct spark_request *request)
{
    spark_status status =
        apply(lab, request->operands[0], option_flag(request->options, "force"), &request->answer);
    spark_rollback(lab);
    return status;
}

spark_status cmd_plan(spark_lab *lab, struct spark_request *request)
{
    spark_status status = plan(lab, request->operands[0], request->options, &request->answer);
    spark_rollback(lab);
    return status;
}
