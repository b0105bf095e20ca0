#include "apply/keytabs.h"

#include "apply/commands.h"
#include "apply/commit.h"
#include "apply/issuer.h"
#include "apply/model.h"
#include "base/date.h"
#include "base/hostlist.h"
#include "plan/realm.h"
#include "store/common.h"

struct order {
    const struct host *host;
    struct buffer name;
    bool is_ours;      /* sparklab made the principals */
    int64_t issued_at; /* 0 unless the host has the current keys */
    bool is_done;
    const char *failure; /* a host's result, explained in `detail` */
    struct buffer detail;
    struct script delivery;
};

struct batch {
    spark_lab *lab;
    const struct model *model;
    const char *realm;
    bool is_rotation;
    bool take_over;
    VECTOR(struct order) orders;
};

static void batch_free(struct batch *batch)
{
    EACH (order, &batch->orders) {
        buffer_free(&order->name);
        buffer_free(&order->detail);
        script_free(&order->delivery);
    }
    free(batch->orders.items);
}

#define AUTO_BATCH(name, owner, records)                                                           \
    CLEANUP(batch_free)                                                                            \
    struct batch name = {                                                                          \
        .lab = (owner), .model = (records), .realm = lab_setting((owner), "kerberos.realm")}

static struct order *find_order(const struct batch *batch, const struct host *host)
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

    struct order *order = vector_push(&batch->orders);
    if (!order)
        return fail_memory(&batch->lab->error);
    order->host = keytab_holder(host);
    order->delivery = SCRIPT_FOR(batch->lab);
    host_kerberos_name(batch->lab->settings, host, &order->name);
    return buffer_check(&order->name, &batch->lab->error);
}

/* The lab's error becomes the order's own, and the other orders go on. */
static void fail_order(spark_lab *lab, struct order *order, spark_status status)
{
    order->failure = status == SPARK_REFUSED ? "refused" : "failed";
    buffer_add(&order->detail, lab->error.message);
    lab->error.message[0] = '\0';
}

static bool host_task_went_well(struct order *order, const struct host_task *task)
{
    order->failure = task->failure;
    if (task->failure)
        buffer_add_buffer(&order->detail, &task->detail);
    return !task->failure;
}

static spark_status read_record(struct batch *batch, struct order *order)
{
    AUTO(rows, rows);

    TRY(db_query(batch->lab, &rows,
                 "SELECT deleted_at IS NULL, issued_at FROM keytabs WHERE realm = ? AND name = ?",
                 batch->realm, order->name.data));
    while (rows_next(&rows)) {
        order->is_ours = rows_integer(&rows, 0);
        order->issued_at = rows_integer(&rows, 1);
    }
    return rows.status;
}

/* A node that is named like a server would get the keys to pose as that server. */
static spark_status refuse_namesake(struct batch *batch, const struct order *order)
{
    EACH (server, &batch->model->servers) {
        AUTO_BUFFER(name);
        host_kerberos_name(batch->lab->settings, &server->host, &name);
        if (!order->host->is_server && streq(buffer_text(&name), order->name.data))
            return lab_fail(batch->lab, SPARK_REFUSED,
                            "the server %s is %s in Kerberos too; give the node another name",
                            server->host.name, order->name.data);
    }
    return SPARK_OK;
}

/* After a failure that changed no key, the host's old keys are as good as before. */
static spark_status restore_if_untouched(struct batch *batch, struct issuer *issuer,
                                         const struct order *order, int64_t version_before)
{
    spark_lab *lab = batch->lab;
    const struct error cause = lab->error;
    int64_t version;
    bool untouched = issuer_key_version(issuer, order->name.data, &version) == SPARK_OK &&
                     version == version_before;

    if (untouched && order->is_ours)
        TRY(db_run(lab, "UPDATE keytabs SET issued_at = nullif(?, 0) WHERE realm = ? AND name = ?",
                   order->issued_at, batch->realm, order->name.data));
    else if (untouched)
        TRY(db_run(lab, "DELETE FROM keytabs WHERE realm = ? AND name = ?", batch->realm,
                   order->name.data));
    lab->error = cause;
    return SPARK_OK;
}

static spark_status issue(struct batch *batch, struct issuer *issuer, struct order *order,
                          const struct reply *survey)
{
    spark_lab *lab = batch->lab;
    int64_t version;

    TRY(refuse_namesake(batch, order));
    TRY(issuer_key_version(issuer, order->name.data, &version));
    if (version && !order->is_ours && !batch->take_over)
        return lab_fail(
            lab, SPARK_REFUSED,
            "%s is in the realm already, and new keys would lock out the machine that has the old ones; if it is this machine, run `sparklab keytab rotate %s --take-over`",
            order->name.data, order->host->name);
    /* Written first, so that after a crash the host is known to need keys again. */
    TRY(db_run(lab,
               "INSERT INTO keytabs (realm, name, host_id, taken_over) VALUES (?1, ?2, ?3, ?4)"
               " ON CONFLICT DO UPDATE SET host_id = ?3, issued_at = NULL, deleted_at = NULL,"
               " taken_over = iif(deleted_at IS NULL, taken_over, ?4)",
               batch->realm, order->name.data, order->host->id, version != 0));

    spark_status status = issuer_issue(issuer, order->name.data, survey, &order->delivery);
    if (status != SPARK_OK)
        TRY(restore_if_untouched(batch, issuer, order, version));
    return status;
}

static spark_status survey_and_issue(struct batch *batch, struct issuer *issuer)
{
    spark_lab *lab = batch->lab;
    AUTO_HOST_TASKS(surveys);

    EACH (order, &batch->orders) {
        struct script *script;
        TRY(read_record(batch, order));
        TRY(host_tasks_add(lab, &surveys, order->host, "", &script));
        issuer_describe_survey(issuer, order->name.data, batch->is_rotation && order->issued_at,
                               script);
    }
    TRY(host_tasks_run(lab, "reading keytabs", &surveys));
    EACH (survey, &surveys) {
        struct order *order = &batch->orders.items[position_in(&surveys, survey)];
        if (!host_task_went_well(order, survey))
            continue;
        order->is_done =
            issuer->domain && order->issued_at && reply_fact(&survey->reply, "renewed");
        spark_status status =
            order->is_done ? SPARK_OK : issue(batch, issuer, order, &survey->reply);
        if (status != SPARK_OK)
            fail_order(lab, order, status);
    }
    return SPARK_OK;
}

static spark_status deliver(struct batch *batch)
{
    AUTO_HOST_TASKS(deliveries);

    EACH (order, &batch->orders) {
        struct script *script;
        if (order->failure || order->is_done)
            continue;
        TRY(host_tasks_add(batch->lab, &deliveries, order->host, "", &script));
        buffer_add_buffer(&script->text, &order->delivery.text);
    }
    TRY(host_tasks_run(batch->lab, "delivering keytabs", &deliveries));
    EACH (delivery, &deliveries) {
        struct order *order = find_order(batch, delivery->host);
        order->is_done = host_task_went_well(order, delivery);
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
        TRY(db_run(lab,
                   "UPDATE keytabs SET issued_at = now(), host_id = ? WHERE realm = ? AND name = ?",
                   order->host->id, batch->realm, order->name.data));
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

    TRY(db_strings(
        lab, &candidates,
        "SELECT k.name FROM keytabs k JOIN hosts h ON h.id = host_id"
        " WHERE realm = ? AND deleted_at IS NULL AND NOT taken_over AND h.removed_at IS NOT NULL",
        batch->realm));
    if (candidates.count)
        TRY(db_integers(
            lab, &ids,
            "SELECT id FROM hosts WHERE removed_at IS NULL AND enrolled_at IS NOT NULL"));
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

static void warn_of_error(spark_lab *lab, const char *what, const char *whom)
{
    lab_warn(lab, "%s %s: %s", what, whom, lab->error.message);
    lab->error.message[0] = '\0';
}

static spark_status delete_retired(struct batch *batch, struct issuer *issuer,
                                   const strings *retired)
{
    spark_lab *lab = batch->lab;

    EACH (name, retired) {
        if (issuer_delete(issuer, *name) != SPARK_OK) {
            warn_of_error(lab, "the realm still has the removed host", *name);
            continue;
        }
        TRY(db_run(
            lab,
            "UPDATE keytabs SET issued_at = NULL, deleted_at = now() WHERE realm = ? AND name = ?",
            batch->realm, *name));
        TRY(journal_add(lab, "keytab.delete", *name, "from %s", batch->realm));
    }
    return SPARK_OK;
}

spark_status keytabs_provide(spark_lab *lab, const struct effects *effects,
                             const struct model *model, const integers *wanting, integers *provided)
{
    AUTO_BATCH(batch, lab, model);
    AUTO_ISSUER(issuer, lab);
    AUTO_STRINGS(retired);

    if (keytab_source(lab->settings) <= KEYTABS_SITE)
        return SPARK_OK;
    EACH (id, wanting)
        TRY(add_order(&batch, model_find_host(model, *id)));
    if (effects->hosts_to_clean.count || effects->checks_all_hosts)
        TRY(list_retired(&batch, &retired));
    if (!batch.orders.count && !retired.count)
        return SPARK_OK;
    if (issuer_open(&issuer) != SPARK_OK) {
        warn_of_error(lab, "cannot manage hosts' keys in", batch.realm);
        return SPARK_OK;
    }
    issuer.keep_previous = true;
    TRY(survey_and_issue(&batch, &issuer));
    TRY(deliver(&batch));
    TRY(delete_retired(&batch, &issuer, &retired));
    EACH (order, &batch.orders)
        if (order->failure)
            lab_warn(lab, "no keytab for %s: %s", order->host->name, buffer_text(&order->detail));
    EACH (id, wanting)
        if (find_order(&batch, model_find_host(model, *id))->is_done)
            TRY(integers_add(provided, *id, &lab->error));
    return record_orders(&batch);
}

static spark_status choose_for_rotation(struct batch *batch, const char *hosts, const char *before)
{
    spark_lab *lab = batch->lab;
    int64_t limit = INT64_MAX;
    AUTO_INTEGERS(ids);

    if (before)
        TRY(date_parse(before, DAY_START, lab_setting(lab, "lab.timezone"), date_now(), &limit,
                       &lab->error));
    TRY(hosts ? find_hosts(lab, hosts, &ids)
              : db_integers(
                    lab, &ids,
                    "SELECT id FROM hosts WHERE removed_at IS NULL AND enrolled_at IS NOT NULL"));
    EACH (id, &ids) {
        const struct host *host = model_find_host(batch->model, *id);
        int64_t issued_at;
        AUTO_BUFFER(name);
        if (!host)
            continue;
        host_kerberos_name(lab->settings, host, &name);
        TRY(db_integer(lab, &issued_at,
                       "SELECT issued_at FROM keytabs WHERE realm = ? AND name = ?", batch->realm,
                       buffer_text(&name)));
        if (issued_at < limit)
            TRY(add_order(batch, host));
    }
    return SPARK_OK;
}

static spark_status report_rotation(struct batch *batch)
{
    spark_lab *lab = batch->lab;
    AUTO_STRINGS(failed);
    AUTO_BUFFER(folded);

    EACH (order, &batch->orders) {
        const struct host *host = order->host;
        if (!order->failure)
            continue;
        lab_warn(lab, "no new keys for %s: %s", host->name, buffer_text(&order->detail));
        TRY(strings_add(&failed, host->name, &lab->error));
    }
    hostlist_fold(&failed, &folded);
    if (failed.count)
        effects_fail(&lab->effects, SPARK_FAILED, "%s did not get new keys", buffer_text(&folded));
    return SPARK_OK;
}

spark_status cmd_keytab_rotate(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    AUTO_MODEL(model);
    AUTO_ISSUER(issuer, lab);

    if (keytab_source(lab->settings) <= KEYTABS_SITE)
        return lab_fail(
            lab, SPARK_INVALID,
            "sparklab makes no keytabs here: set kerberos.realm, kerberos.admin_keytab and kerberos.admin_principal");
    if (change_is_open(lab) || lab->asked.no_apply)
        return lab_fail(
            lab, SPARK_INVALID,
            "new keys go to the hosts at once, so this cannot wait for a later apply or commit");
    TRY(model_load_now(lab, &model));

    AUTO_BATCH(batch, lab, &model);
    batch.is_rotation = true;
    batch.take_over = option_flag(options, "take-over");
    issuer.keep_previous = !option_flag(options, "drop-old");
    TRY(choose_for_rotation(&batch, request->operands[0], option_text(options, "before")));
    if (lab->asked.dry_run) {
        EACH (order, &batch.orders)
            order->is_done = true;
    } else if (batch.orders.count) {
        TRY(issuer_open(&issuer));
        TRY(survey_and_issue(&batch, &issuer));
        TRY(deliver(&batch));
    }
    TRY(record_orders(&batch));
    return report_rotation(&batch);
}

static spark_status describe_keytab(spark_lab *lab, const struct host *host, json_t *list)
{
    json_auto_t *rows = NULL;
    AUTO_BUFFER(name);

    host_kerberos_name(lab->settings, host, &name);
    TRY(db_json(
        lab, &rows,
        "SELECT ?1 AS host, ?2 AS kind, format('host/%s@%s', ?3, ?4) AS principal,"
        " CASE WHEN issued_at THEN 'issued' WHEN k.name IS NULL THEN 'not issued' ELSE 'owed' END AS state,"
        " issued_at AS \"issued_at@\" FROM lab LEFT JOIN keytabs k ON k.name = ?3 AND realm = ?4",
        host->name, host->is_server ? "server" : "node", buffer_text(&name),
        lab_setting(lab, "kerberos.realm")));
    return json_array_extend(list, rows) == 0 ? SPARK_OK : fail_memory(&lab->error);
}

spark_status cmd_keytab_list(spark_lab *lab, struct spark_request *request)
{
    json_auto_t *list = json_array();
    AUTO_MODEL(model);

    if (keytab_source(lab->settings) != KEYTABS_NONE)
        TRY(model_load_now(lab, &model));
    EACH (server, &model.servers)
        TRY(describe_keytab(lab, &server->host, list));
    EACH (node, &model.nodes)
        TRY(describe_keytab(lab, &node->host, list));
    return json_give(list, &request->answer, &lab->error);
}
