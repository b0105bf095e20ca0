/* Ends a change: checks it against the policy, records it, and applies it. */
#include "apply/commit.h"

#include "apply/converge.h"
#include "apply/losses.h"
#include "apply/model.h"
#include "apply/notify.h"
#include "command/directory_read.h"
#include "policy/access.h"
#include "remote/reply.h"
#include "store/change.h"
#include "store/redo.h"

static bool was_narrowed(const struct model *past, const struct node *node,
                         const struct export *export)
{
    const struct node *node_then = model_find(&past->nodes, node->host.id);
    const struct export *export_then = model_find(&past->exports, export->id);

    return node_then && export_then &&
           node_then->users->exports[position_in(&past->exports, export_then)].made_read_only;
}

/* A node also goes back to its pools by an end date, or because its owner has left. */
static bool came_back_by_itself(const spark_lab *lab, const struct model *past,
                                const struct node *node)
{
    const struct node *then = model_find(&past->nodes, node->host.id);

    return then && (then->owner_expired || then->owners.count > node->owners.count) &&
           !change_has_entry(lab, "node.assign", node->host.name);
}

/* Refuses a change that puts readers and writers together where the server cannot part them. */
static spark_status check_roles(spark_lab *lab, const struct model *model)
{
    AUTO_MODEL(past);

    EACH (export, &model->exports) {
        EACH (node, &model->nodes) {
            if (!node->users->exports[position_in(&model->exports, export)].made_read_only)
                continue;
            if (!past.time)
                TRY(model_load(lab, lab->now - 1, &past));
            if (was_narrowed(&past, node, export))
                continue;
            if (!lab->effects.must_go_through && !came_back_by_itself(lab, &past, node))
                return lab_fail(
                    lab, SPARK_REFUSED,
                    "%s would have both readers and writers on %s, and the %s server %s cannot keep the readers from writing: give all there the same mode, or put the writers on nodes of their own",
                    export->name, node->host.name, export->server->backend,
                    export->server->host.name);
            lab_warn(
                lab,
                "%s now has both readers and writers on %s, which %s cannot tell apart: it is read-only there",
                export->name, node->host.name, export->server->host.name);
            if (lab->effects.must_go_through)
                break;
        }
    }
    return SPARK_OK;
}

/* Those that the change affects, and those that only waited for an apply. One that is down stays
 * out. */
static spark_status choose_hosts(spark_lab *lab, const struct desired *desired, integers *ids)
{
    bool all = lab->effects.checks_all_hosts;

    EACH (server, &desired->model.servers)
        if (all || integers_contain(&lab->effects.hosts_to_check, server->host.id) ||
            server->host.applied_generation < server->host.wanted_generation)
            TRY(integers_add(ids, server->host.id, &lab->error));
    EACH (node, &desired->model.nodes) {
        const struct host *host = &node->host;
        bool waiting = host->applied_generation < host->wanted_generation && !host->has_error;
        if (host->enrolled && (all || waiting || integers_contain(&desired->affected, host->id) ||
                               integers_contain(&lab->effects.hosts_to_check, host->id)))
            TRY(integers_add(ids, host->id, &lab->error));
    }
    return SPARK_OK;
}

static spark_status report_unvisited(spark_lab *lab, const struct desired *desired,
                                     const char *result, const char *detail)
{
    EACH (id, &desired->affected) {
        const struct host *host = model_find_host(&desired->model, *id);
        TRY(report_host(lab, host->name, host->is_server, result, detail, NULL));
    }
    return SPARK_OK;
}

static spark_status settle(spark_lab *lab, struct desired *desired)
{
    TRY(change_start(lab));
    change_end_command(lab);
    desired_free(desired);
    TRY(desired_update(lab, desired));
    return check_roles(lab, &desired->model);
}

static spark_status ask(spark_lab *lab, const strings *sentences)
{
    AUTO_BUFFER(all);

    strings_join(sentences, "; ", &all);
    TRY(buffer_check(&all, &lab->error));
    if (!sentences->count || lab_confirm(lab, "%s. Go ahead?", buffer_text(&all)))
        return SPARK_OK;
    return lab_fail(lab, SPARK_REFUSED, "nothing was changed: %.1900s; --yes agrees to that",
                    buffer_text(&all));
}

/* Asks before people lose work. Other commands may write while it waits for nodes or an answer. */
static spark_status check_losses(spark_lab *lab, struct desired *desired)
{
    CLEANUP(losses_free) struct losses losses = {0};

    if (lab->asked.yes && !lab->asked.dry_run)
        return SPARK_OK;
    TRY(losses_find(lab, &desired->model, &losses));
    if (!losses.stakes.count && !losses.sentences.count)
        return SPARK_OK;
    change_undo(lab);
    TRY(losses_look(lab, &losses));
    if (lab->asked.dry_run) {
        EACH (sentence, &losses.sentences)
            lab_warn(lab, "%s", *sentence);
        return SPARK_OK;
    }

    spark_status status = ask(lab, &losses.sentences);
    if (status == SPARK_OK)
        status = change_redo(lab);
    TRY(status == SPARK_REFUSED ? answer_outlast_refusal(lab) : status);
    return settle(lab, desired);
}

static spark_status carry_out(spark_lab *lab, struct desired *desired)
{
    AUTO_INTEGERS(hosts);

    if (lab->asked.dry_run) {
        change_undo(lab);
        return report_unvisited(lab, desired, "would-change", NULL);
    }
    TRY(change_finish(lab));
    if (lab->asked.no_apply)
        return report_unvisited(lab, desired, "pending", "not applied, as asked");
    TRY(choose_hosts(lab, desired, &hosts));
    TRY(converge(lab, desired, &hosts, false));
    notify_people(lab, lab->effects.checks_all_hosts);
    return clean_removed_hosts(lab);
}

static spark_status commit(spark_lab *lab, char **json)
{
    const struct commit_options *asked = &lab->asked;
    const struct error *failure = &lab->effects.failure;
    AUTO_DESIRED(desired);

    TRY(lab_open(lab));
    TRY(settle(lab, &desired));
    TRY(check_losses(lab, &desired));

    int64_t generation = desired.model.generation;
    TRY(carry_out(lab, &desired));
    TRY(give_report(lab, json));
    /* A timer's warning is seen by nobody, and its failure is. */
    if (lab->effects.checks_all_hosts && *lab->clock.fault.message)
        effects_fail(&lab->effects, SPARK_MISMATCH, "the clock cannot be trusted");
    if (failure->reason)
        return lab_fail(lab, failure->reason, "%s", failure->message);
    if (asked->dry_run || (asked->no_apply && !asked->strict))
        return SPARK_OK;
    return fail_if_behind(lab, generation, NULL, !asked->strict);
}

spark_status commit_change(spark_lab *lab, char **json)
{
    spark_status status = commit(lab, json);
    spark_rollback(lab);
    return status;
}
