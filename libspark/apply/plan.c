/* plan: really checks the hosts, and shows what apply would change. */
#include "apply/addresses.h"
#include "apply/apply.h"
#include "apply/batch.h"
#include "apply/commands.h"
#include "apply/commit.h"
#include "apply/converge.h"
#include "apply/local_accounts.h"
#include "apply/results.h"
#include "base/hostlist.h"
#include "base/options.h"
#include "store/apply.sql.h"
#include "store/commit.sql.h"
#include "store/states.sql.h"

static void drop_repeats_in(strings *list, strings *earlier)
{
    size_t kept = 0;

    strings_sort_unique(earlier);
    EACH (line, list)
        if (strings_search(earlier, *line))
            free(*line);
        else
            list->items[kept++] = *line;
    list->count = kept;
}

/* Nothing was changed in between, so a host's second plan repeats much of its first. */
static void drop_repeats(struct batch *second, struct batch *first)
{
    EACH (old, &first->runs) {
        EACH (run, &second->runs) {
            if (run->host->id != old->host->id)
                continue;
            drop_repeats_in(&run->log.changes, &old->log.changes);
            drop_repeats_in(&run->log.steps, &old->log.steps);
        }
    }
}

static spark_status report_batch(const struct batch *batch, struct effects *effects,
                                 strings *differing)
{
    spark_lab *lab = batch->lab;

    EACH (run, &batch->runs) {
        const struct host *host = run->host;
        if (!run->failure && !run->log.changes.count && strings_contain(differing, host->name))
            continue;
        const char *result = run->failure             ? run->failure
                             : run->log.changes.count ? "would-change"
                                                      : NULL;
        TRY(report_host(lab, effects, host->name, host->is_server, result,
                        buffer_text(&run->detail), &run->log));
        if (result && !strings_contain(differing, host->name))
            TRY(strings_add(differing, host->name, &lab->error));
    }
    return SPARK_OK;
}

/* The wanted state of apply's second batch, in a transaction that is rolled back. */
static spark_status predict_second_batch(spark_lab *lab, const struct batch *first,
                                         struct desired *next)
{
    bool accounts_changed = false;
    bool addresses_pass;
    bool has_moved = false;

    change_discard(lab);
    TRY(change_start(lab));
    TRY(desired_update(lab, next));
    /* It stands for a later transaction, or the same hand-overs would begin again. */
    lab->now++;

    size_t entries = change_entry_count(lab);
    /* What apply would learn from these answers: accounts, addresses, and the end of hand-overs. */
    EACH (run, &first->runs) {
        TRY(record_host_accounts(lab, run->host->id, &run->findings, false, &accounts_changed));
        TRY(record_seen_addresses(lab, run, &has_moved));
        if (!run->failure && run_hand_over(run))
            TRY(db_handover_confirm(lab, run->host->id, 0));
    }
    if (accounts_changed)
        TRY(warn_of_host_accounts(lab));
    TRY(db_addresses_are_passing(lab, &addresses_pass));
    if (accounts_changed || has_moved || addresses_pass || change_entry_count(lab) > entries)
        TRY(desired_update(lab, next));
    else
        desired_free(next);
    change_undo(lab);
    return SPARK_OK;
}

static spark_status report_removed(spark_lab *lab, struct effects *effects, strings *differing)
{
    AUTO(pending_host_rows, pending);

    TRY(db_hosts_pending(lab, &pending));
    EACH (host, &pending) {
        if (!host->removed)
            continue;
        TRY(report_host(lab, effects, host->name, host->is_server,
                        host->needs_cleaning ? "would-change" : "pending", host->detail, NULL));
        TRY(strings_add(differing, host->name, &lab->error));
    }
    return SPARK_OK;
}

static spark_status plan(spark_lab *lab, struct effects *effects, const char *hosts,
                         const spark_option *options, char **json)
{
    AUTO(desired, desired);
    AUTO(desired, next);
    AUTO_INTEGERS(ids);
    AUTO_STRINGS(differing);
    AUTO_BUFFER(folded);
    AUTO_FLEET(fleet);
    CLEANUP(batch_free)
    struct batch first = {.lab = lab,
                          .desired = &desired,
                          .fleet = &fleet,
                          .checks_everything = true,
                          .purpose = option_flag(options, "diff") ? BATCH_DIFF : BATCH_PLAN};
    CLEANUP(batch_free) struct batch second = first;

    lab->asked.dry_run = true;
    TRY(hosts_named(lab, hosts, &ids));
    TRY(change_start(lab));
    TRY(desired_update(lab, &desired));
    change_undo(lab);
    TRY(batch_add_with_servers(&first, &ids));
    TRY(batch_start(&first));
    TRY(batch_wait(&first, 0));
    TRY(predict_second_batch(lab, &first, &next));
    TRY(report_batch(&first, effects, &differing));

    second.desired = &next;
    TRY(batch_add(&second, &next.affected));
    TRY(batch_start(&second));
    TRY(batch_wait(&second, 0));
    drop_repeats(&second, &first);
    TRY(report_batch(&second, effects, &differing));
    if (!hosts)
        TRY(report_removed(lab, effects, &differing));

    TRY(give_report(lab, effects, json));
    hostlist_fold(&differing, &folded);
    if (option_flag(options, "check") && differing.count)
        return lab_fail(lab, HOSTS_PENDING, "%s would change, or could not be checked",
                        buffer_text(&folded));
    return SPARK_OK;
}

spark_status cmd_plan(spark_lab *lab, struct spark_request *request)
{
    AUTO(effects, effects);
    spark_status status =
        plan(lab, &effects, request->operands[0], request->options, &request->answer);
    spark_rollback(lab);
    return status;
}
