#include "apply/realm.h"

#include "apply/host_facts.h"
#include "base/hostlist.h"
#include "base/quote.h"
#include "plan/identity.h"
#include "plan/realm.h"
#include "policy/realm.h"
#include "store/realm.sql.h"

enum {
    /* What Kerberos allows. */
    SKEW_LIMIT_MS = 300 * 1000
};

const char *usual_realm(spark_lab *lab)
{
    return *lab_setting(lab, "kerberos.realm") ? "campus" : "lab";
}

/* All servers have one realm, so a change of it is for all that ask for tickets. */
static bool will_ask(const struct model *model, const struct server *server,
                     const struct realm_change *change)
{
    return server->host.enrolled && (server->host.id == change->server_id && change->security
                                         ? !streq(change->security, "sys")
                                         : server_asks_for_tickets(model, server));
}

static void plan_keytab_look(struct plan *plan, void *data)
{
    bool *lacks_keys = data;

    (void)plan_group(plan, "keytab", NULL);

    struct file keytab = fact_file(plan, KEYTAB_FILE);
    *lacks_keys = keytab.is_known && !keytab_has_sites_keys(keytab);
}

/* A host that does not answer is left to the apply. */
static spark_status require_keytabs(spark_lab *lab, const struct model *model,
                                    const struct realm_change *change)
{
    AUTO_FREE bool *lacks = calloc(model->servers.count + model->nodes.count, sizeof(*lacks));
    AUTO_EXECUTIONS(runs);
    AUTO_STRINGS(names);
    AUTO_BUFFER(folded);

    if (!lacks)
        return fail_memory(&lab->error);
    EACH (server, &model->servers)
        if (will_ask(model, server, change) && !asks_for_campus_tickets(model, server))
            TRY(executions_add(lab, &runs, &server->host, plan_keytab_look, &lacks[runs.count],
                               NULL));
    EACH (node, &model->nodes)
        if (runs.count && node->host.enrolled && !node->also_server)
            TRY(executions_add(lab, &runs, &node->host, plan_keytab_look, &lacks[runs.count],
                               NULL));
    TRY(executions_run(lab, "looking for keytabs", &runs));
    for (size_t i = 0; i < runs.count; i++)
        if (lacks[i])
            TRY(strings_add(&names, runs.items[i]->host->name, &lab->error));
    if (!names.count)
        return SPARK_OK;
    hostlist_fold(&names, &folded);
    return lab_fail(lab, NOT_APPLICABLE,
                    "the campus's realm needs the campus's keys in " KEYTAB_FILE " on %s: put them"
                    " there, or set kerberos.realm, kerberos.admin_keytab and"
                    " kerberos.admin_principal for sparklab to make them",
                    buffer_text(&folded));
}

spark_status realm_prepare(spark_lab *lab, const struct model *model,
                           const struct realm_change *change)
{
    if (streq(change->realm, "campus"))
        return keytab_source(lab->settings) > KEYTABS_SITE ? SPARK_OK
                                                           : require_keytabs(lab, model, change);
    EACH (server, &model->servers)
        if (will_ask(model, server, change) &&
            (server->host.id == change->server_id || !server->has_own_realm))
            TRY(execute_on(lab, &server->host, NULL, plan_kdc_packages, NULL, NULL));
    return SPARK_OK;
}

void realm_fault_free(struct realm_fault *fault)
{
    buffer_free(&fault->cause);
}

static bool find_own_fault(const struct host_facts *facts, struct realm_fault *fault)
{
    if (streq(facts->dead_service, KDC_UNIT)) {
        buffer_add(&fault->cause, "the KDC is down");
        fault->fix = "run `sparklab apply`, which starts it; `journalctl -u " KDC_UNIT
                     "` there says why it stopped";
    } else if (facts->dead_service) {
        buffer_printf(&fault->cause, "%s is not running", facts->dead_service);
        fault->fix = "run `sparklab apply`, which starts it; its journal there says why it stopped";
    } else if (facts->has_stale_keys) {
        buffer_add(&fault->cause, "a key in its keytabs is stale or missing");
        fault->fix = "run `sparklab apply`, which replaces it";
    }
    return fault->fix;
}

static void find_route_fault(const struct host_facts *node, const struct route *route,
                             const struct host_facts *server, struct realm_fault *fault)
{
    const char *name = server->host->name;
    int64_t skew = server->failure ? 0 : llabs(node->skew_ms - server->skew_ms);

    if (!route->kdc && !route->mount.status)
        return;
    fault->target = route->target;
    if (find_own_fault(server, fault)) {
        buffer_printf(&fault->cause, " on %s", name);
    } else if (route->kdc) {
        buffer_printf(&fault->cause, "the KDC at %s does not answer it", route->target);
        fault->fix = "let the nodes reach kerberos.port, by UDP and TCP, in the server's firewall";
    } else if (skew > SKEW_LIMIT_MS) {
        buffer_printf(&fault->cause, "its clock is %lld s off that of %s, and Kerberos allows %d",
                      (long long)skew / 1000, name, SKEW_LIMIT_MS / 1000);
        fault->fix = "have both clocks follow NTP: `timedatectl set-ntp true`";
    } else {
        buffer_printf(&fault->cause, "%s cannot mount from %s with a ticket: %s", route->principal,
                      name, route->mount.status == TIMED_OUT ? "it hangs" : route->mount.text);
        fault->fix = "run `sparklab apply`; then read `journalctl -u rpc-gssd` there, and "
                     "`journalctl -u " KDC_UNIT " -u rpc-svcgssd` on the server";
    }
}

void realm_fault_find(const struct lab_facts *all, const struct host_facts *facts,
                      struct realm_fault *fault)
{
    if (!facts->is_in_realm || find_own_fault(facts, fault))
        return;
    EACH (route, &facts->routes)
        EACH (server, all)
            if (!fault->fix && server->server == route->server && route->server->has_own_realm)
                find_route_fault(facts, route, server, fault);
}

/* Names all nodes that have a fault, and the cause on the first. */
static spark_status report_faults(spark_lab *lab, struct effects *effects,
                                  const struct lab_facts *all)
{
    AUTO(realm_fault, first);
    AUTO_STRINGS(failed);
    AUTO_BUFFER(folded);
    AUTO_BUFFER(cause);

    EACH (facts, all) {
        AUTO(realm_fault, fault);
        if (facts->node)
            realm_fault_find(all, facts, failed.count ? &fault : &first);
        if (failed.count ? fault.fix : first.fix)
            TRY(strings_add(&failed, facts->host->name, &lab->error));
    }
    hostlist_fold(&failed, &folded);
    quote_terminal(&cause, buffer_text(&first.cause));
    if (failed.count)
        effects_fail(effects, HOST_FAILED, "Kerberos does not work on %s; on %s, %.500s: %s",
                     buffer_text(&folded), failed.items[0], buffer_text(&cause), first.fix);
    return SPARK_OK;
}

spark_status realm_prove(spark_lab *lab, struct effects *effects, const struct model *model)
{
    AUTO(lab_facts, all);
    AUTO_INTEGERS(ids);

    if (!lab_needs_own_realm(model))
        return SPARK_OK;
    /* One that is pending has been reported, and would only cost a second timeout. */
    EACH (id, &effects->mounts_to_prove) {
        const struct node *node = model_find(&model->nodes, *id);
        bool is_pending = false;
        if (node)
            TRY(db_realm_host_or_server_is_pending(lab, *id, &is_pending));
        if (node && node->host.enrolled && !is_pending)
            TRY(integers_add(&ids, *id, &lab->error));
    }
    if (!ids.count)
        return SPARK_OK;
    TRY(lab_facts_gather(lab, model, &ids, FACTS_FOR_REALM, &all));
    return report_faults(lab, effects, &all);
}

bool host_is_in_realm(const struct model *model, const struct host *host)
{
    return host->is_server ? ((const struct server *)host)->has_own_realm
                           : lab_has_own_realm(model) && node_holds_keys((const struct node *)host);
}

static void plan_nothing(struct plan *plan, void *data)
{
    (void)data;
    (void)plan_group(plan, "keytab", NULL);
    (void)fact_exists(plan, HOST_STATE);
}

/* A host that could not take its new keys would be shut out by them. */
static spark_status find_silent(spark_lab *lab, const struct model *model, const integers *host_ids,
                                strings *silent, bool *has_silent_server)
{
    AUTO_EXECUTIONS(runs);

    EACH (server, &model->servers)
        if (server->has_own_realm && server->host.enrolled)
            TRY(executions_add(lab, &runs, &server->host, plan_nothing, NULL, NULL));
    EACH (node, &model->nodes)
        if (integers_contain(host_ids, node->host.id))
            TRY(executions_add(lab, &runs, &node->host, plan_nothing, NULL, NULL));
    TRY(executions_run(lab, "asking the hosts", &runs));
    EACH (run, &runs) {
        if (!(*run)->failure)
            continue;
        *has_silent_server |= (*run)->host->is_server;
        lab_warn(lab, "%s does not answer: %s", (*run)->host->name, buffer_text(&(*run)->detail));
        TRY(strings_add(silent, (*run)->host->name, &lab->error));
    }
    return SPARK_OK;
}

spark_status realm_choose_for_rotation(spark_lab *lab, struct effects *effects,
                                       const struct model *model, const integers *host_ids,
                                       bool drops_old, integers *chosen)
{
    bool has_silent_server = false;
    AUTO_STRINGS(silent);
    AUTO_BUFFER(folded);

    /* Keys that have leaked do not wait for anyone. */
    if (host_ids->count && !drops_old && !lab->asked.dry_run)
        TRY(find_silent(lab, model, host_ids, &silent, &has_silent_server));
    hostlist_fold(&silent, &folded);
    if (has_silent_server)
        return lab_fail(lab, HOST_FAILED, "no keys were changed, since %s did not answer",
                        buffer_text(&folded));
    if (silent.count)
        effects_fail(effects, HOST_FAILED, "%s did not get new keys", buffer_text(&folded));
    EACH (id, host_ids)
        if (!strings_contain(&silent, model_find_host(model, *id)->name))
            TRY(integers_add(chosen, *id, &lab->error));
    return SPARK_OK;
}

spark_status realm_rotate(spark_lab *lab, const struct model *model, const integers *host_ids,
                          bool drops_old)
{
    bool has_server = false;

    EACH (id, host_ids) {
        if (model_find(&model->servers, *id)) {
            has_server = true;
            continue;
        }
        TRY(db_node_rotate_keys(lab, *id));
        if (drops_old)
            TRY(db_node_void_keys(lab, *id));
    }
    return has_server ? db_servers_rotate_keys(lab, !drops_old) : SPARK_OK;
}
