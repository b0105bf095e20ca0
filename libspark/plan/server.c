/*
 * At no moment does anyone have access that they had neither before nor after. So a server changes
 * in four phases, each begun only when the last is confirmed:
 *
 *   1. the export rules shrink to what the old and the new state both allow;
 *   2. people leave groups, homes are locked, and principals are withdrawn;
 *   3. groups grow, folders are made right, and new principals count;
 *   4. the final rules load.
 *
 * What takes access away goes on though an earlier phase has failed.
 */
#include "plan/server.h"

#include "plan/accounts.h"
#include "plan/deadlines.h"
#include "plan/local_accounts.h"
#include "plan/management.h"
#include "plan/members.h"
#include "plan/network.h"

#define NO_NEW_ACCESS "no new access was given, since %s"

void wanted_server_free(struct wanted_server *wanted)
{
    shares_free(&wanted->rules.list);
    wanted_free(&wanted->state);
}

spark_status wanted_server_make(struct wanted_server *wanted, const struct model *model,
                                const struct plan_input *input, const struct server *server,
                                shares *list)
{
    struct wanted *state = &wanted->state;
    AUTO(host_people, people);

    TRY(host_people_find(model, server, server->also_node, &people, state->error));
    want_accounts(state, model, &people);
    wanted->rules = want_rules(state, model, server, list);
    wanted->folders = want_folders(state, model, server, input);
    want_deadlines(state, model, server, &input->deadlines);
    wanted->identity = want_server_identity(state, model, input, server);
    wanted->realm = want_server_realm(state, model, input, server, &people);
    wanted->rules.nfs.realm_host = wanted->realm.is_needed ? wanted->realm.host : NULL;
    wanted->logins =
        want_logins(state, &server->host, server->also_node ? &server->also_node->host : NULL);
    wanted->tracer = want_tracer(state, model, server);
    want_snapshots(state, model, &input->held_projects, server);
    wanted->backup = want_backup(state, model, input, server);
    return wanted_finish(state);
}

static struct account_files wanted_accounts(const struct wanted_server *wanted)
{
    return (struct account_files){wanted_file_at(&wanted->state, LAB_PASSWD_FILE)->text,
                                  wanted_file_at(&wanted->state, LAB_GROUP_FILE)->text};
}

static struct account_files planned_accounts(struct plan *plan)
{
    return (struct account_files){planned_file(plan, LAB_PASSWD_FILE).text,
                                  planned_file(plan, LAB_GROUP_FILE).text};
}

static bool flush_groups(struct plan *plan, const struct nfs_server *nfs)
{
    (void)plan_group(plan, "flush", NULL);

    bool has_leavers = pending_work(plan, "leavers");
    if (has_leavers || pending_work(plan, "flush")) {
        nfs->backend->flush_groups(plan, nfs, has_leavers);
        plan_clear_pending(plan, "leavers");
        plan_clear_pending(plan, "flush");
    }
    return plan_is_sound(plan);
}

/* Taking people out of groups gives nobody anything, whatever rules are in force. */
static bool shrink_groups(struct plan *plan, const struct wanted_server *wanted)
{
    (void)plan_group(plan, "accounts", "groups");

    struct account_files present = planned_accounts(plan);
    struct account_files final = wanted_accounts(wanted);
    bool is_right = streq(present.group, final.group) && streq(present.passwd, final.passwd);
    const char *kept =
        is_right || plan_is_waiting(plan) ? present.group : common_members(plan, present, final);
    bool shows_diffs = plan->shows_diffs;
    bool is_done = plan_is_sound(plan);
    if (!streq(kept, present.group)) {
        plan_mark_pending(plan, "leavers", "");
        plan->shows_diffs &= streq(kept, final.group);
        is_done = plan_group_file(plan, &wanted->identity, kept);
        plan->shows_diffs = shows_diffs;
    }
    return is_done;
}

/*
 * Nobody joins a group while a home may be open, since its owner may have opened it to that group.
 * The accounts still come: for a uid that it does not know, a server believes the node's groups.
 */
static bool grow_groups(struct plan *plan, const struct wanted_server *wanted,
                        bool homes_are_locked)
{
    const char *groups =
        homes_are_locked ? NULL
                         : common_members(plan, wanted_accounts(wanted), planned_accounts(plan));

    return plan_accounts(plan, &wanted->state, &wanted->identity, groups) &&
           flush_groups(plan, &wanted->rules.nfs);
}

/*
 * Facts come before steps, and those of the data's disk may hang. So the steps since `first` run
 * before more is asked. True if this pass is to end here.
 */
static bool runs_first(struct plan *plan, const char *topic, size_t first)
{
    bool has_steps = plan->steps.count > first;

    (void)plan_group(plan, topic, NULL);
    return plan_is_waiting(plan) || (has_steps && plan_look_again(plan));
}

/*
 * A node that changes hands need not wait for the rest of a run that takes nothing from it. True if
 * this pass is to end here.
 */
static bool release_nodes(struct plan *plan, const struct wanted_server *wanted)
{
    (void)plan_group(plan, "exports", "withdrawal");
    if (plan_has_acted(plan, "exports") || !rules_are_final(plan, &wanted->rules) ||
        !mapping_has_nothing_to_withdraw(plan, &wanted->realm))
        return false;
    plan_milestone(plan, WITHDRAWN);
    (void)plan_group(plan, "release", NULL);
    return !plan_is_waiting(plan) && plan_look_again(plan);
}

static void check_running(struct plan *plan, const struct backend *backend)
{
    bool may_start = plan_group(plan, "service", NULL) && !fact_file(plan, STARTED_MARK).exists;

    if (backend->is_running && !backend->is_running(plan)) {
        if (!may_start || !fact_has_systemd(plan)) {
            plan_problem(plan,
                         "the NFS server is not running; the exports take effect when it starts");
            return;
        }
        plan_change(plan, "the NFS server is started");
        backend->start(plan);
    }
    plan_remember(plan, STARTED_MARK, 0644, "");
}

/* In place of phases 3 and 4: nobody must be handed an empty home, and start to work in it. */
static void await_restore(struct plan *plan, const struct wanted_server *wanted, bool has_begun)
{
    CLEANUP(findings_free) struct findings all_wrong = {.has_checked_folders = true};
    CLEANUP(findings_free) struct findings unused = {0};

    /* It would find that nobody has handed anything in. */
    plan_no_deadlines(plan, &wanted->state);
    PLAN_TRY(plan, strings_add(&all_wrong.wrong_folders, "", plan->error));
    if (plan_withdrawal_from_wrong_folders(plan, &wanted->rules, &all_wrong) && has_begun) {
        struct wanted_folders folders = folders_to_restore(plan, &wanted->backup, &wanted->folders);
        plan_server_folders(plan, &folders, &unused);
    }
    plan_backup(plan, &wanted->state, &wanted->backup);
}

/* Phases 3 and 4. */
static void give_access(struct plan *plan, const struct wanted_server *wanted,
                        const struct order *order, struct findings *findings, bool homes_are_locked)
{
    if (!grow_groups(plan, wanted, homes_are_locked)) {
        plan_problem(plan, NO_NEW_ACCESS, "the groups could not be changed");
        return;
    }

    enum server_files files = plan_files_mark(plan, &wanted->backup, &wanted->folders, order);
    if (files != FILES_PRESENT) {
        await_restore(plan, wanted, files == FILES_RESTORING);
        return;
    }
    plan_server_folders(plan, &wanted->folders, findings);

    bool may_load = plan_withdrawal_from_wrong_folders(plan, &wanted->rules, findings);
    plan_identity(plan, &wanted->state, &wanted->identity, findings);
    plan_realm_server(plan, &wanted->state, &wanted->realm, wanted->rules.nfs.backend);
    if (wanted->realm.needs_reload)
        (void)flush_groups(plan, &wanted->rules.nfs);
    plan_tracer(plan, &wanted->state, &wanted->tracer);
    if (may_load && homes_are_locked)
        plan_final_rules(plan, &wanted->rules, order, findings);
    check_running(plan, wanted->rules.nfs.backend);
    plan_snapshots(plan, &wanted->state, &wanted->folders, findings);
    plan_deadlines(plan, &wanted->state, findings->has_checked_folders);
    plan_backup(plan, &wanted->state, &wanted->backup);
    if (order->checks_everything)
        plan_hand_ins(plan, &wanted->folders, findings);
}

static void converge(struct plan *plan, const struct wanted_server *wanted,
                     const struct order *order, struct findings *findings)
{
    const struct nfs_server *nfs = &wanted->rules.nfs;

    if (order->is_awaited && release_nodes(plan, wanted))
        return;

    /* Phase 1. */
    bool is_hooked = nfs->backend->hook(plan, nfs);
    size_t first = plan->steps.count;
    bool is_withdrawn = is_hooked && plan_withdrawal(plan, &wanted->rules, &wanted->folders);

    /* Phase 2. Locks come last, since a frozen filesystem holds them up. */
    bool have_left =
        shrink_groups(plan, wanted) && (nfs->backend->forgets_groups || flush_groups(plan, nfs));
    is_withdrawn &= plan_mapping_withdrawal(plan, &wanted->realm);
    fact_guard_locks(plan);
    if (runs_first(plan, "before locks", first))
        return;
    first = plan->steps.count;

    bool homes_are_locked = plan_locks(plan, &wanted->folders);
    if (plan->steps.count > first && plan_group(plan, "after locks", NULL))
        plan_milestone(plan, LOCKED);
    if (runs_first(plan, "after locks", first))
        return;
    have_left = have_left && flush_groups(plan, nfs);
    is_withdrawn &= plan_context_flush(plan);
    if (!is_withdrawn)
        plan_problem(plan, NO_NEW_ACCESS, "old access could not be withdrawn");
    else if (!have_left)
        plan_problem(plan, NO_NEW_ACCESS, "the groups could not be changed");
    else if (!homes_are_locked)
        plan_problem(plan, NO_NEW_ACCESS, "a home may still be open that should be locked");
    if (is_withdrawn && have_left)
        give_access(plan, wanted, order, findings, homes_are_locked);
}

static void leave(struct plan *plan, const struct wanted_server *wanted, const struct order *order)
{
    plan_no_rules(plan, &wanted->rules);
    plan_no_deadlines(plan, &wanted->state);
    plan_no_guard(plan, &wanted->folders);
    plan_no_snapshots(plan, &wanted->state);
    plan_backup(plan, &wanted->state, &(struct wanted_backup){0});
    plan_no_tracer(plan, &wanted->state);
    plan_realm_server(plan, &wanted->state, &(struct wanted_realm){0}, wanted->rules.nfs.backend);
    plan_no_identity(plan, &wanted->state, &wanted->identity);
    (void)plan_group(plan, "service", NULL);
    plan_remember(plan, STARTED_MARK, 0644, NULL);
    plan_leave(plan, &wanted->state, order, wanted->folders.ssh_user);
}

void plan_server(struct plan *plan, const struct wanted_server *wanted, const struct order *order,
                 struct findings *findings)
{
    if (order->is_removal) {
        leave(plan, wanted, order);
        return;
    }
    converge(plan, wanted, order, findings);
    plan_no_former_login(plan, wanted->logins, order->lab_id);
    (void)observe_accounts(plan, false, findings);
    observe_addresses(plan, findings);
    observe_results(plan, &findings->results);
}
