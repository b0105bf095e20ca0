#include "apply/apply.h"

#include "apply/commands.h"
#include "apply/commit.h"
#include "apply/converge.h"
#include "apply/notify.h"
#include "apply/realm.h"
#include "apply/results.h"
#include "apply/state_copy.h"
#include "base/options.h"
#include "store/apply.sql.h"
#include "store/deadlines.sql.h"
#include "store/lookup.h"
#include "store/stale.h"

/* Those that the change affects, and nodes that only waited for an apply and are not down. */
static spark_status choose_hosts(spark_lab *lab, const struct effects *effects,
                                 const struct desired *desired, integers *ids)
{
    bool all = effects->checks_all_hosts;

    EACH (server, &desired->model.servers)
        if (all || integers_contain(&effects->hosts_to_check, server->host.id))
            TRY(integers_add(ids, server->host.id, &lab->error));
    EACH (node, &desired->model.nodes) {
        const struct host *host = &node->host;
        if (host->enrolled && (all || (host_is_pending(host) && !host->has_error) ||
                               integers_contain(&desired->affected, host->id) ||
                               integers_contain(&effects->hosts_to_check, host->id)))
            TRY(integers_add(ids, host->id, &lab->error));
    }
    return SPARK_OK;
}

static spark_status apply_change(spark_lab *lab, struct fleet *fleet, struct effects *effects,
                                 struct desired *desired)
{
    bool dry_run = lab->asked.dry_run;
    AUTO_INTEGERS(hosts);

    if (dry_run || lab->asked.no_apply) {
        EACH (id, &desired->affected) {
            const struct host *host = model_find_host(&desired->model, *id);
            TRY(report_host(lab, effects, host->name, host->is_server,
                            dry_run ? "would-change" : "pending",
                            dry_run ? NULL : "not applied, as asked", NULL));
        }
        return SPARK_OK;
    }
    TRY(choose_hosts(lab, effects, desired, &hosts));
    TRY(converge_in(lab, fleet, effects, desired, &hosts));
    state_copy_send(lab, &desired->model);
    TRY(realm_prove(lab, effects, &desired->model));
    notify_people(lab, effects->checks_all_hosts);
    return clean_removed_hosts(lab, effects);
}

/* Else a course would count on a deadline of which its server has not heard. */
static spark_status warn_of_unconfirmed_deadlines(spark_lab *lab)
{
    AUTO(unconfirmed_rows, deadlines);

    TRY(db_deadlines_unconfirmed(lab, &deadlines));
    EACH (deadline, &deadlines)
        lab_warn(
            lab,
            "%s has not confirmed the deadline %s of %s, and may not keep it before `sparklab apply` succeeds",
            deadline->server ? deadline->server : "a server", deadline->name, deadline->course);
    return SPARK_OK;
}

static spark_status end_command(spark_lab *lab, struct effects *effects, char **json)
{
    const struct commit_options *asked = &lab->asked;
    AUTO(desired, desired);
    AUTO_FLEET(fleet);

    TRY(lab_open(lab));
    TRY(commit_transaction(lab, &fleet, effects, &desired));
    EACH (note, &effects->notes)
        lab_note(lab, "%s", *note);

    int64_t generation = desired.model.generation;
    TRY(apply_change(lab, &fleet, effects, &desired));
    if (!asked->dry_run)
        TRY(warn_of_unconfirmed_deadlines(lab));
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

spark_status hosts_named(spark_lab *lab, const char *hosts, integers *ids)
{
    return hosts ? find_hosts(lab, hosts, ids) : db_hosts_to_apply(lab, ids);
}

/* Else a site would believe that a check of its own still runs. */
static spark_status warn_of_unused_templates(spark_lab *lab)
{
    AUTO_STRINGS(unused);
    AUTO_BUFFER(names);

    TRY(template_list_unused(lab_setting(lab, "lab.templates"), &unused, &lab->error));
    strings_abridge(&unused, ", ", 3, &names);
    if (unused.count)
        lab_warn(lab, "these scripts in lab.templates are not run, so delete them: %s",
                 buffer_text(&names));
    return buffer_check(&names, &lab->error);
}

/* It really checks the hosts, whatever the records say of them. */
static spark_status apply(spark_lab *lab, struct effects *effects, const char *hosts, char **json)
{
    AUTO(desired, desired);
    AUTO_INTEGERS(ids);
    AUTO(leaving_host_rows, leaving);

    /* The hosts are changed whatever spark_begin() was told. */
    lab->asked.no_apply = false;
    TRY(hosts_named(lab, hosts, &ids));
    TRY(warn_of_unused_templates(lab));
    TRY(change_start(lab));
    if (effects->overrules_hosts)
        TRY(db_stale_accept(lab));
    TRY(commit_step(lab, &desired));

    int64_t generation = desired.model.generation;
    TRY(converge(lab, effects, &desired, &ids));
    state_copy_send(lab, &desired.model);
    notify_people(lab, true);
    effects->checks_all_hosts = !hosts;
    TRY(clean_removed_hosts(lab, effects));
    TRY(give_report(lab, effects, json));
    EACH (id, &ids) {
        const struct host *host = model_find_host(&desired.model, *id);
        if (host && !host->enrolled)
            return lab_fail(lab, HOSTS_PENDING, "%s is not enrolled", host->name);
    }
    if (!hosts)
        TRY(db_hosts_leaving(lab, &leaving));
    EACH (host, &leaving)
        TRY(integers_add(&ids, host->id, &lab->error));
    return fail_if_behind(lab, generation, &ids, false);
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
