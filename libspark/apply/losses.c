#include "apply/losses.h"

#include "apply/host_task.h"
#include "apply/model.h"
#include "apply/plan_input.h"
#include "base/date.h"
#include "base/hostlist.h"
#include "store/change.h"
#include "store/commit.sql.h"

enum {
    NAMES_SHOWN = 20
};

spark_status check_modes(spark_lab *lab, const struct effects *effects, const struct model *model)
{
    AUTO(model, past);

    EACH (export, &model->exports) {
        EACH (node, &model->nodes) {
            if (!node->users->exports[position_in(&model->exports, export)].made_read_only)
                continue;
            if (!past.time)
                TRY(model_load(lab, lab->now - 1, &past));
            if (!turns_read_only(&past, model, node, export))
                continue;
            if (!may_turn_read_only(&past, node, effects, change_own_entries(lab)))
                return lab_fail(
                    lab, UNSAFE,
                    "%s would have both readers and writers on %s, and the %s server %s cannot keep the readers from writing: give all there the same mode, or put the writers on nodes of their own",
                    export->name, node->host.name, export->server->backend,
                    export->server->host.name);
            lab_warn(
                lab,
                "%s now has both readers and writers on %s, which %s cannot tell apart: it is read-only there",
                export->name, node->host.name, export->server->host.name);
            if (effects->must_go_through)
                break;
        }
    }
    return SPARK_OK;
}

void losses_free(struct losses *losses)
{
    EACH (node, &losses->nodes)
        node_loss_free(&node->loss);
    free(losses->nodes.items);
    strings_free(&losses->sentences);
    model_free(&losses->past);
}

/* It uses the logins up. */
static spark_status add_sentence(spark_lab *lab, struct losses *losses, strings *logins,
                                 const char *loss, const char *place)
{
    AUTO_BUFFER(names);

    if (!logins->count)
        return SPARK_OK;
    strings_sort_unique(logins);
    strings_abridge(logins, " ", lab->asked.dry_run ? SIZE_MAX : NAMES_SHOWN, &names);
    strings_free(logins);
    TRY(buffer_check(&names, &lab->error));
    return strings_addf(&losses->sentences, &lab->error, "%s %s %s", buffer_text(&names), loss,
                        place);
}

static spark_status find_terms(spark_lab *lab, struct losses *losses)
{
    AUTO(term_loss_rows, rows);
    AUTO_STRINGS(logins);

    TRY(db_shut_out_of_terms(lab, &rows));
    EACH (row, &rows) {
        char date[DATE_TEXT_SIZE];
        AUTO_BUFFER(place);
        TRY(strings_add(&logins, row->login, &lab->error));
        if (position_in(&rows, row) + 1 < rows.count && streq(row[1].term, row->term))
            continue;
        bool is_early = !row->is_closed && row->ends_at > lab->now;
        buffer_printf(&place, "%s, %s %s", row->term,
                      row->is_closed ? "which runs until"
                      : is_early     ? "whose start would be"
                                     : "whose end would be",
                      date_format(is_early ? row->starts_at : row->ends_at, date));
        TRY(buffer_check(&place, &lab->error));
        TRY(add_sentence(lab, losses, &logins, "would be shut out of the courses of", place.data));
    }
    return SPARK_OK;
}

static spark_status find_groups(spark_lab *lab, struct losses *losses)
{
    AUTO(group_loss_rows, rows);
    AUTO_STRINGS(logins);

    TRY(db_shut_out_of_groups(lab, &rows));
    EACH (row, &rows) {
        TRY(strings_add(&logins, row->login, &lab->error));
        if (position_in(&rows, row) + 1 == rows.count || !streq(row[1].name, row->name))
            TRY(add_sentence(lab, losses, &logins, "would be shut out with the loss of",
                             row->name));
    }
    return SPARK_OK;
}

static spark_status find_node(spark_lab *lab, const struct model *model, const struct node *before,
                              struct losses *losses)
{
    AUTO(node_loss, loss);
    bool keeps_scratch = true;

    TRY(node_loss_find(&losses->past, model, before, change_own_entries(lab), &loss, &lab->error));
    TRY(add_sentence(lab, losses, &loss.replaced, "would lose the assignment of",
                     before->host.name));

    bool is_at_risk = bitset_count_common(&loss.losers, &loss.losers);
    /* Whoever could ever log in may have left scratch. */
    if (loss.changes_hands && !is_at_risk)
        TRY(db_node_has_had_users(lab, before->host.id, &is_at_risk));
    if (!is_at_risk || !before->host.enrolled)
        return SPARK_OK;
    if (loss.changes_hands)
        TRY(handover_keeps_scratch(lab, model_find(&model->nodes, before->host.id),
                                   &keeps_scratch));

    struct node_at_risk *node = vector_push(&losses->nodes);
    if (!node)
        return fail_memory(&lab->error);
    *node = (struct node_at_risk){loss, !keeps_scratch};
    loss = (struct node_loss){0};
    return SPARK_OK;
}

spark_status losses_find(spark_lab *lab, const struct effects *effects, const struct model *model,
                         struct losses *losses)
{
    if (!losses_need_consent(effects, change_own_entries(lab)))
        return SPARK_OK;
    TRY(find_terms(lab, losses));
    if (effects->empties_group)
        TRY(find_groups(lab, losses));
    TRY(model_load(lab, lab->now - 1, &losses->past));
    EACH (node, &losses->past.nodes)
        TRY(find_node(lab, model, node, losses));
    return SPARK_OK;
}

/* One kind of loss, over all nodes. */
struct tally {
    strings logins;
    strings hosts;
};

static void tally_free(struct tally *tally)
{
    strings_free(&tally->logins);
    strings_free(&tally->hosts);
}

/* Counts those who are hit on this node, of the reported uids; with NULL, those who may be. */
static spark_status count(spark_lab *lab, const struct model *past, const struct node_loss *loss,
                          const integers *uids, struct tally *tally)
{
    size_t before = tally->logins.count;

    EACH (user, &past->users)
        if ((!uids || integers_search(uids, user->uid)) &&
            node_loss_hits(past, loss, user, uids != NULL))
            TRY(strings_add(&tally->logins, user->login, &lab->error));
    if (tally->logins.count == before)
        return SPARK_OK;
    return strings_add(&tally->hosts, loss->node->host.name, &lab->error);
}

static spark_status count_reported(spark_lab *lab, const struct model *past,
                                   const struct node_loss *loss, const struct reply *reply,
                                   const char *fact, struct tally *tally)
{
    AUTO_STRINGS(values);
    AUTO_INTEGERS(uids);

    TRY(reply_facts(reply, fact, &values, &lab->error));
    EACH (value, &values) {
        int64_t uid;
        if (parse_reported_numbers(*value, &uid, 1))
            TRY(integers_add(&uids, uid, &lab->error));
    }
    integers_sort_unique(&uids);
    return count(lab, past, loss, &uids, tally);
}

static spark_status tell(spark_lab *lab, struct losses *losses, struct tally *tally,
                         const char *loss)
{
    AUTO_BUFFER(folded);

    hostlist_fold(&tally->hosts, &folded);
    TRY(buffer_check(&folded, &lab->error));
    return add_sentence(lab, losses, &tally->logins, loss, buffer_text(&folded));
}

spark_status losses_ask_nodes(spark_lab *lab, struct losses *losses)
{
    const struct model *past = &losses->past;
    AUTO(tally, processes);
    AUTO(tally, scratch);
    AUTO(tally, unknown);
    AUTO_HOST_TASKS(list);

    if (!losses->nodes.count)
        return SPARK_OK;
    EACH (node, &losses->nodes) {
        struct script *script;
        TRY(host_tasks_add(lab, &list, &node->loss.node->host, "host/common.sh node/work.sh",
                           &script));
        script_set(script, "scratch", lab_setting(lab, "lab.scratch"));
        script_set(script, "with_scratch", node->loses_scratch ? "yes" : "");
        buffer_add(&script->text, "report_work\n");
    }
    TRY(host_tasks_run(lab, "looking for work", &list));
    EACH (task, &list) {
        const struct node_loss *loss = &losses->nodes.items[position_in(&list, task)].loss;
        /* That a node does not answer is the usual reason to remove it. */
        if (task->failure && !loss->is_removed)
            TRY(count(lab, past, loss, NULL, &unknown));
        TRY(count_reported(lab, past, loss, &task->reply, "processes", &processes));
        TRY(count_reported(lab, past, loss, &task->reply, "scratch", &scratch));
    }
    TRY(tell(lab, losses, &processes, "would lose running processes on"));
    TRY(tell(lab, losses, &scratch, "would lose scratch files on"));
    return tell(lab, losses, &unknown, "may lose work, since there is no answer from");
}
