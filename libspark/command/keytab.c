/* The commands of `keytab`. */
#include "apply/keytabs.h"
#include "apply/model.h"
#include "base/date.h"
#include "command/command.h"
#include "plan/identity.h"
#include "store/keytabs.sql.h"
#include "store/lookup.h"

static spark_status add_keytab(spark_lab *lab, const struct host *host, json_t *list)
{
    json_auto_t *rows = NULL;
    AUTO_BUFFER(name);

    host_kerberos_name(lab->settings, host, &name);
    TRY(db_keytab_show(lab, lab_setting(lab, "kerberos.realm"), buffer_text(&name), host->id,
                       &rows));
    return json_array_extend(list, rows) == 0 ? SPARK_OK : fail_memory(&lab->error);
}

static spark_status cmd_keytab_list(spark_lab *lab, struct spark_request *request)
{
    json_auto_t *list = json_array();
    AUTO(model, model);

    if (keytab_source(lab->settings) != KEYTABS_NONE)
        TRY(model_load_now(lab, &model));
    EACH (server, &model.servers)
        TRY(add_keytab(lab, &server->host, list));
    EACH (node, &model.nodes)
        TRY(add_keytab(lab, &node->host, list));
    return json_give(list, &request->answer, &lab->error);
}

static spark_status choose_hosts(spark_lab *lab, const struct model *model, const char *hosts,
                                 const char *before, integers *chosen)
{
    int64_t limit = INT64_MAX;
    AUTO_INTEGERS(ids);

    if (before)
        TRY(date_parse(before, DAY_START, lab_setting(lab, "lab.timezone"), date_now(), &limit,
                       &lab->error));
    TRY(hosts ? find_hosts(lab, hosts, &ids) : db_keytab_hosts(lab, &ids));
    EACH (id, &ids) {
        const struct host *host = model_find_host(model, *id);
        AUTO(keytab_row, keytab);
        AUTO_BUFFER(name);
        if (!host)
            continue;
        host_kerberos_name(lab->settings, host, &name);
        TRY(db_keytab(lab, lab_setting(lab, "kerberos.realm"), buffer_text(&name), &keytab));
        if (keytab.issued_at < limit)
            TRY(integers_add(chosen, *id, &lab->error));
    }
    return SPARK_OK;
}

static spark_status cmd_keytab_rotate(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    AUTO(model, model);
    AUTO_INTEGERS(ids);

    if (keytab_source(lab->settings) <= KEYTABS_SITE)
        return lab_fail(
            lab, BAD_SETTING,
            "sparklab makes no keytabs here: set kerberos.realm, kerberos.admin_keytab and kerberos.admin_principal");
    if (change_is_open(lab) || lab->asked.no_apply)
        return lab_fail(
            lab, BAD_USAGE,
            "new keys go to the hosts at once, so this cannot wait for a later apply or commit");
    TRY(model_load_now(lab, &model));
    TRY(choose_hosts(lab, &model, request->operands[0], option_text(options, "before"), &ids));
    return keytabs_rotate(lab, &request->effects, &model, &ids, options);
}

// clang-format off
const struct spark_noun keytab_noun = {"keytab", "The hosts' Kerberos keys", COMMANDS(
    {
        .verb = "list",
        .summary = "List the hosts' principals, and when their keys were issued",
        .example = "keytab list",
        .run = cmd_keytab_list, .kind = SPARK_READS, .who = ALL_ROLES,
        .columns = COLUMNS(
            {"host", "HOST", SPARK_TEXT}, {"principal", "PRINCIPAL", SPARK_TEXT},
            {"state", "STATE", SPARK_TEXT}, {"issued_at", "ISSUED", SPARK_TEXT}),
    }, {
        .verb = "rotate",
        .operands = "[HOSTS]",
        .summary = "Give nodes and servers new keys",
        .details = "A host that does not answer keeps its keys. Mounts and tickets go on working.",
        .example = "keytab rotate --before -90d",
        .options = OPTIONS(
            {"before", "DATE", "only keys that were issued before then"},
            {"drop-old", NULL, "after a leak: also refuse tickets that were issued for the old keys"},
            {"take-over", NULL, "also change principals that sparklab did not make"}),
        .run = cmd_keytab_rotate, .kind = SPARK_CHANGES, .who = ADMINS, .flags = SPARK_SLOW,
    })};
// clang-format on
