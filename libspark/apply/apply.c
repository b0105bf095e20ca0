/* plan and apply: really check the hosts, whatever the records say of them. */
#include "apply/converge.h"
#include "apply/round.h"
#include "base/hostlist.h"
#include "base/options.h"
#include "semester/notify.h"
#include "store/change.h"
#include "store/doubt.h"
#include "store/lookup.h"

static spark_status begin(spark_lab *lab, const char *hosts, struct desired *desired, integers *ids)
{
    if (hosts)
        TRY(find_hosts(lab, hosts, ids));
    else
        TRY(db_integers(
            lab, ids,
            "SELECT id FROM hosts WHERE removed_at IS NULL AND (enrolled_at OR kind = 'server')"
            " ORDER BY kind DESC, id"));
    TRY(change_start(lab));
    return desired_settle(lab, desired);
}

static spark_status apply(spark_lab *lab, const char *hosts, bool force, char **json)
{
    AUTO_DESIRED(desired);
    AUTO_INTEGERS(ids);

    /* The hosts are visited whatever spark_begin() was told, so the attempt must be noted. */
    lab->change.no_apply = false;
    TRY(begin(lab, hosts, &desired, &ids));
    if (force)
        TRY(doubt_accept(lab));
    TRY(change_finish(lab));

    int64_t generation = desired.model.generation;
    TRY(converge(lab, &desired, &ids, force));
    notify_people(lab, true);
    lab->change.apply_to_all = !hosts;
    TRY(clean_removed_hosts(lab));
    TRY(give_report(lab, json));
    EACH (id, &ids) {
        const struct host *host = model_find_host(&desired.model, *id);
        if (host && !host->enrolled)
            return lab_fail(lab, SPARK_MISMATCH, "%s is not enrolled", host->name);
    }
    return fail_if_behind(lab, generation, &ids, false);
}

static spark_status report_plan(spark_lab *lab, struct round *round, bool check, char **json)
{
    AUTO_STRINGS(differing);
    AUTO_BUFFER(folded);

    EACH (visit, &round->visits) {
        if (visit->reply.ahead.count) {
            visit->failure = "refused";
            buffer_add(&visit->detail, "it has seen newer records than these");
        }
        const char *result = visit->failure               ? visit->failure
                             : visit->reply.changes.count ? "would-change"
                                                          : NULL;
        TRY(report_host(lab, visit->host->name, visit->host->is_server, result,
                        buffer_text(&visit->detail), &visit->reply));
        if (result)
            TRY(strings_add(&differing, visit->host->name, &lab->error));
    }
    TRY(give_report(lab, json));
    hostlist_fold(&differing, &folded);
    if (check && differing.count)
        return lab_fail(lab, SPARK_MISMATCH, "%s would change, or could not be checked",
                        buffer_text(&folded));
    return SPARK_OK;
}

static spark_status plan(spark_lab *lab, const char *hosts, const spark_option *options,
                         char **json)
{
    AUTO_DESIRED(desired);
    AUTO_INTEGERS(ids);
    AUTO_FLEET(fleet);
    CLEANUP(round_free)
    struct round round = {.lab = lab,
                          .desired = &desired,
                          .fleet = &fleet,
                          .action = option_flag(options, "diff") ? "diff" : "plan"};

    lab->change.dry_run = true;
    TRY(begin(lab, hosts, &desired, &ids));
    change_undo(lab);
    EACH (id, &ids)
        TRY(round_add(&round, *id));
    TRY(round_run(&round));
    return report_plan(lab, &round, option_flag(options, "check"), json);
}

static spark_status enter(spark_lab *lab, const spark_option *options, const char *allowed)
{
    TRY(lab_refuse_open_change(lab));
    return lab_enter(lab, options, allowed);
}

spark_status spark_apply(spark_lab *lab, const char *hosts, const spark_option *options,
                         char **json)
{
    TRY(enter(lab, options, "force"));

    spark_status status = apply(lab, hosts, option_flag(options, "force"), json);
    spark_rollback(lab);
    return status;
}

spark_status spark_plan(spark_lab *lab, const char *hosts, const spark_option *options, char **json)
{
    TRY(enter(lab, options, "diff check"));

    spark_status status = plan(lab, hosts, options, json);
    spark_rollback(lab);
    return status;
}
