#include "jobs/homes/reown.h"

#include <inttypes.h>

#include "apply/commit.h"
#include "apply/converge.h"
#include "apply/execution.h"
#include "apply/results.h"
#include "base/hostlist.h"
#include "jobs/homes/home_steps.h"
#include "jobs/homes/home_task.h"
#include "jobs/homes/owners.h"
#include "jobs/homes/snapshots.h"
#include "plan/snapshots.h"
#include "store/directory.sql.h"
#include "store/users.sql.h"

static spark_status refuse_taken_uid(spark_lab *lab, const char *login, int64_t uid)
{
    AUTO(uid_use_row, use);
    AUTO(user_row, holder);
    AUTO(rival_account_rows, accounts);
    AUTO_BUFFER(cause);

    TRY(db_uid_use(lab, uid, &use));
    TRY(db_user(lab, use.holder_id, &holder));
    TRY(db_accounts_in_the_way(lab, login, uid, &accounts));
    if (holder.found)
        buffer_printf(&cause, "it %s to %s", use.holder ? "belongs" : "is being given",
                      holder.login);
    else if (use.is_lab_gid)
        buffer_add(&cause, "it is that of one of the lab's groups");
    else if (accounts.count)
        buffer_printf(&cause, "the local account %s (uid %" PRId64 ") on %s is in the way",
                      accounts.items->login, accounts.items->uid, accounts.items->host);
    else
        return SPARK_OK;
    return lab_fail(lab, ACCOUNT_CONFLICT, "%s cannot get the uid %" PRId64 ": %s", login, uid,
                    buffer_text(&cause));
}

spark_status reown_begin(spark_lab *lab, int64_t user_id, int64_t uid, int64_t gid)
{
    AUTO(user_row, user);
    bool is_begun;

    TRY(db_user(lab, user_id, &user));
    TRY(db_user_is_changing_uid(lab, user_id, &is_begun));
    if (user.uid == uid || is_begun)
        return SPARK_OK;
    if (lab->asked.no_apply)
        return lab_fail(lab, BAD_USAGE,
                        "--no-apply cannot be used with --reown, which is work on the hosts");
    TRY(refuse_taken_uid(lab, user.login, uid));
    TRY(home_check(lab, user_id, HOME_REOWN));
    return db_uid_change_begin(lab, user_id, uid, gid);
}

struct work {
    spark_lab *lab;
    const struct model *model;
    const struct uid_change_rows *changes;
};

/* On one host, or on each node. */
struct walk {
    const struct uid_change_rows *changes;
    const struct server *server; /* NULL on nodes */
    strings trees;
};

static void walk_free(struct walk *walk)
{
    strings_free(&walk->trees);
}

static void plan_walk(struct plan *plan, void *data)
{
    const struct walk *walk = data;

    if (!walk->server || check_filesystems(plan, walk->server))
        plan_new_ids(plan, walk->changes, &walk->trees, walk->server || has_whole_perl(plan));
}

static spark_status add_personal_paths(const struct work *work, const char *parent, strings *paths)
{
    struct error *error = &work->lab->error;

    EACH (change, work->changes) {
        const struct user *user = model_find(&work->model->users, change->user_id);
        TRY(strings_addf(paths, error, "%s/%s", parent, user->login));
        EACH (former, &user->former_logins) {
            TRY(strings_addf(paths, error, "%s/%s", parent, *former));
            TRY(strings_addf(paths, error, "%s/%s~%" PRId64, parent, *former, user->uid));
        }
    }
    return SPARK_OK;
}

static spark_status take_snapshots(const struct work *work, const struct server *server)
{
    spark_lab *lab = work->lab;
    AUTO_INTEGERS(projects);

    EACH (change, work->changes) {
        const struct user *user = model_find(&work->model->users, change->user_id);
        if (user->server == server && home_has_snapshots(lab->settings, user))
            TRY(integers_add(&projects, user->project_id, &lab->error));
    }
    EACH (export, &work->model->exports)
        if (export->server == server && kind_has_snapshots(lab->settings, export->kind))
            TRY(integers_add(&projects, export->project_id, &lab->error));
    return snapshots_take_first(lab, work->model, server, &projects);
}

static spark_status walk_server(const struct work *work, const struct server *server)
{
    spark_lab *lab = work->lab;
    CLEANUP(walk_free) struct walk walk = {.changes = work->changes, .server = server};

    TRY(take_snapshots(work, server));
    TRY(db_export_folders_ever(lab, server->host.id, &walk.trees));
    TRY(strings_addf(&walk.trees, &lab->error, "%s/terms", server->root));
    TRY(add_personal_paths(work, server->homes, &walk.trees));
    return execute_on(lab, &server->host, "reown", plan_walk, &walk, NULL);
}

static spark_status walk_nodes(const struct work *work)
{
    spark_lab *lab = work->lab;
    int64_t first_id = setting_number(lab->settings, "lab.first_id");
    CLEANUP(walk_free) struct walk walk = {.changes = work->changes};
    AUTO_EXECUTIONS(runs);
    AUTO_STRINGS(missed);
    AUTO_BUFFER(folded);

    TRY(add_personal_paths(work, lab_setting(lab, "lab.scratch"), &walk.trees));
    EACH (node, &work->model->nodes)
        if (node->host.enrolled)
            TRY(executions_add(lab, &runs, &node->host, plan_walk, &walk, NULL));
    TRY(executions_run(lab, "re-owning scratch", &runs));
    EACH (run, &runs)
        if ((*run)->failure)
            TRY(strings_add(&missed, (*run)->host->name, &lab->error));
    if (!missed.count)
        return SPARK_OK;
    hostlist_fold(&missed, &folded);
    /* The directory can give any uid to someone else, except those of the lab's own. */
    EACH (change, work->changes)
        if (change->old_uid < first_id || change->new_uid >= first_id)
            return lab_fail(
                lab, HOST_FAILED,
                "the scratch on %s was not reached, and would pass to the uid's next holder",
                buffer_text(&folded));
    lab_warn(lab, "the scratch on %s was not reached, and is set aside there at the next apply",
             buffer_text(&folded));
    return SPARK_OK;
}

static spark_status walk_hosts(const struct work *work)
{
    const struct model *model = work->model;

    EACH (server, &model->servers) {
        lab_progress(work->lab, "re-owning files", position_in(&model->servers, server),
                     model->servers.count);
        TRY(walk_server(work, server));
    }
    lab_progress(work->lab, "re-owning files", model->servers.count, model->servers.count);
    return walk_nodes(work);
}

spark_status reown_finish(spark_lab *lab, struct effects *effects)
{
    AUTO(desired, desired);
    AUTO(uid_change_rows, changes);
    AUTO_INTEGERS(affected);

    TRY(db_uid_changes_open(lab, &changes));
    if (!changes.count || lab->asked.dry_run || lab->asked.no_apply)
        return SPARK_OK;
    /* Nobody may write under the old uid while the files are being gone through. */
    TRY(commit_step(lab, &desired));
    EACH (id, &desired.affected)
        TRY(integers_add(&affected, *id, &lab->error));
    TRY(converge(lab, effects, &desired, &affected));

    spark_status status = fail_if_pending(lab, NULL, true);
    if (status == SPARK_OK)
        status = walk_hosts(&(struct work){lab, &desired.model, &changes});
    if (status != SPARK_OK) {
        effects_fail(
            effects, HOST_FAILED,
            "not all files have their new owner (%s), so those users stay suspended; run this command again",
            lab->error.message);
        return change_start(lab);
    }
    TRY(change_start(lab));
    EACH (change, &changes)
        TRY(db_uid_change_finish(lab, change->user_id));
    return SPARK_OK;
}

spark_status warn_of_reowning(spark_lab *lab)
{
    AUTO(uid_change_rows, changes);

    TRY(db_uid_changes_open(lab, &changes));
    EACH (change, &changes)
        lab_warn(
            lab,
            "%s is suspended while their files change owner; if that was interrupted, run `sparklab user resolve %s --reown`",
            change->login, change->login);
    return SPARK_OK;
}
