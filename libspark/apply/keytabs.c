#include "apply/keytabs.h"

#include "apply/commit.h"
#include "apply/execution.h"
#include "apply/issuer.h"
#include "base/hostlist.h"
#include "base/options.h"
#include "plan/identity.h"
#include "store/keytabs.sql.h"

struct key_order {
    const struct host *host;
    struct buffer name;
    struct keytab_row record; /* as it was before */
    struct keytab_task task;
    bool is_done;
    struct buffer failure; /* why it is not done */
};

struct batch {
    spark_lab *lab;
    const struct model *model;
    const char *realm;
    bool is_rotation;
    bool take_over;
    struct issuer issuer;
    VECTOR(struct key_order) orders;
};

static void batch_free(struct batch *batch)
{
    EACH (order, &batch->orders) {
        keytab_row_free(&order->record);
        keytab_task_free(&order->task);
        buffer_free(&order->name);
        buffer_free(&order->failure);
    }
    free(batch->orders.items);
    issuer_close(&batch->issuer);
}

#define AUTO_BATCH(name, owner, records)                                                           \
    CLEANUP(batch_free)                                                                            \
    struct batch name = {.lab = (owner),                                                           \
                         .model = (records),                                                       \
                         .issuer = {.lab = (owner), .keep_previous = true, .lock = -1},            \
                         .realm = lab_setting((owner), "kerberos.realm")}

static struct key_order *find_order(const struct batch *batch, const struct host *host)
{
    EACH (order, &batch->orders)
        if (order->host == keytab_holder(host))
            return order;
    return NULL;
}

static spark_status add_order(struct batch *batch, const struct host *host)
{
    if (find_order(batch, host))
        return SPARK_OK;
    TRY(vector_add(&batch->orders, &batch->lab->error,
                   (struct key_order){.host = keytab_holder(host)}));

    struct key_order *order = find_order(batch, host);
    host_kerberos_name(batch->lab->settings, host, &order->name);
    return buffer_check(&order->name, &batch->lab->error);
}

/* A node that is named like a server would get the keys to pose as that server. */
static spark_status refuse_namesake(struct batch *batch, const struct key_order *order)
{
    EACH (server, &batch->model->servers) {
        AUTO_BUFFER(name);
        host_kerberos_name(batch->lab->settings, &server->host, &name);
        if (!order->host->is_server && streq(buffer_text(&name), order->name.data))
            return lab_fail(batch->lab, UNSAFE,
                            "the server %s is %s in Kerberos too; give the node another name",
                            server->host.name, order->name.data);
    }
    return SPARK_OK;
}

static spark_status issue(struct batch *batch, struct key_order *order)
{
    spark_lab *lab = batch->lab;
    struct issuer *issuer = &batch->issuer;
    int64_t version;
    int64_t version_after;

    TRY(refuse_namesake(batch, order));
    TRY(issuer_key_version(issuer, order->name.data, &version));
    if (version && !order->record.is_ours && !batch->take_over)
        return lab_fail(
            lab, UNSAFE,
            "%s is in the realm already, and new keys would lock out the machine that has the old ones; if it is this machine, run `sparklab keytab rotate %s --take-over`",
            order->name.data, order->host->name);
    /* Written first, so that after a crash the host is known to need keys again. */
    TRY(db_keytab_begin(lab, batch->realm, order->name.data, order->host->id, version));

    spark_status status = issuer_issue(issuer, &order->task);
    const struct error cause = lab->error;

    /* After a failure that changed no key, the host's old keys are as good as before. */
    if (status != SPARK_OK &&
        issuer_key_version(issuer, order->name.data, &version_after) == SPARK_OK &&
        version_after == version)
        TRY(db_keytab_undo(lab, batch->realm, order->name.data, order->record.is_ours,
                           order->record.issued_at));
    lab->error = cause;
    return status;
}

static spark_status fulfil(struct batch *batch)
{
    spark_lab *lab = batch->lab;
    AUTO_EXECUTIONS(surveys);
    AUTO_EXECUTIONS(deliveries);

    EACH (order, &batch->orders) {
        TRY(db_keytab(lab, batch->realm, order->name.data, &order->record));
        order->task = issuer_task(&batch->issuer, order->name.data,
                                  batch->is_rotation && order->record.issued_at);
        TRY(executions_add(lab, &surveys, order->host, plan_keytab_survey, &order->task, NULL));
    }
    TRY(executions_run(lab, "reading keytabs", &surveys));
    EACH (survey, &surveys) {
        struct key_order *order = find_order(batch, (*survey)->host);
        if ((*survey)->failure)
            buffer_add_buffer(&order->failure, &(*survey)->detail);
        else if (order->task.is_renewed)
            order->is_done = true;
        else if (issue(batch, order) != SPARK_OK)
            buffer_add(&order->failure, lab->error.message);
        else
            TRY(executions_add(lab, &deliveries, order->host, plan_keytab_delivery, &order->task,
                               NULL));
    }
    TRY(executions_run(lab, "delivering keytabs", &deliveries));
    EACH (delivery, &deliveries) {
        struct key_order *order = find_order(batch, (*delivery)->host);
        order->is_done = !(*delivery)->failure;
        buffer_add_buffer(&order->failure, &(*delivery)->detail);
    }
    return SPARK_OK;
}

static spark_status record_orders(struct batch *batch)
{
    spark_lab *lab = batch->lab;

    TRY(change_start(lab));
    EACH (order, &batch->orders) {
        if (!order->is_done)
            continue;
        TRY(db_keytab_finish(lab, batch->realm, order->name.data, order->host->id));
        TRY(journal_add(lab, batch->is_rotation ? "keytab.rotate" : "keytab.issue",
                        order->host->name, "%s@%s", order->name.data, batch->realm));
    }
    return SPARK_OK;
}

static spark_status list_retired(struct batch *batch, strings *retired)
{
    spark_lab *lab = batch->lab;
    AUTO_STRINGS(candidates);
    AUTO_STRINGS(in_use);
    AUTO_INTEGERS(ids);

    TRY(db_keytabs_of_removed_hosts(lab, batch->realm, &candidates));
    if (candidates.count)
        TRY(db_keytab_hosts(lab, &ids));
    EACH (id, &ids) {
        const struct host *host = model_find_host(batch->model, *id);
        AUTO_BUFFER(name);
        if (host)
            host_kerberos_name(lab->settings, host, &name);
        TRY(strings_add(&in_use, buffer_text(&name), &lab->error));
    }
    EACH (name, &candidates)
        if (!strings_contain(&in_use, *name))
            TRY(strings_add(retired, *name, &lab->error));
    return SPARK_OK;
}

spark_status keytabs_provide(spark_lab *lab, const struct effects *effects,
                             const struct model *model, const integers *wanting, integers *provided)
{
    AUTO_BATCH(batch, lab, model);
    AUTO_STRINGS(retired);

    if (keytab_source(lab->settings) <= KEYTABS_SITE)
        return SPARK_OK;
    EACH (id, wanting)
        TRY(add_order(&batch, model_find_host(model, *id)));
    if (effects->hosts_to_clean.count || effects->checks_all_hosts)
        TRY(list_retired(&batch, &retired));
    if (!batch.orders.count && !retired.count)
        return SPARK_OK;
    if (issuer_open(&batch.issuer) != SPARK_OK) {
        lab_warn(lab, "cannot manage hosts' keys in %s: %s", batch.realm, lab->error.message);
        return SPARK_OK;
    }
    TRY(fulfil(&batch));
    EACH (name, &retired) {
        if (issuer_delete(&batch.issuer, *name) == SPARK_OK)
            TRY(db_keytab_delete(lab, batch.realm, *name));
        else
            lab_warn(lab, "the realm still has the removed host %s: %s", *name, lab->error.message);
    }
    EACH (order, &batch.orders)
        if (!order->is_done)
            lab_warn(lab, "no keytab for %s: %s", order->host->name, buffer_text(&order->failure));
    EACH (id, wanting)
        if (find_order(&batch, model_find_host(model, *id))->is_done)
            TRY(integers_add(provided, *id, &lab->error));
    return record_orders(&batch);
}

spark_status keytabs_rotate(spark_lab *lab, struct effects *effects, const struct model *model,
                            const integers *host_ids, const spark_option *options)
{
    AUTO_BATCH(batch, lab, model);
    AUTO_STRINGS(failed);
    AUTO_BUFFER(folded);

    batch.is_rotation = true;
    batch.take_over = option_flag(options, "take-over");
    batch.issuer.keep_previous = !option_flag(options, "drop-old");
    EACH (id, host_ids)
        TRY(add_order(&batch, model_find_host(model, *id)));
    if (batch.orders.count && !lab->asked.dry_run) {
        TRY(issuer_open(&batch.issuer));
        TRY(fulfil(&batch));
    }
    EACH (order, &batch.orders) {
        order->is_done |= lab->asked.dry_run;
        if (order->is_done)
            continue;
        lab_warn(lab, "no new keys for %s: %s", order->host->name, buffer_text(&order->failure));
        TRY(strings_add(&failed, order->host->name, &lab->error));
    }
    hostlist_fold(&failed, &folded);
    if (failed.count)
        effects_fail(effects, HOST_FAILED, "%s did not get new keys", buffer_text(&folded));
    return record_orders(&batch);
}
