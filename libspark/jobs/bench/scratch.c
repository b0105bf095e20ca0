/*
 * The scratch export, and the failover hook. Both are recorded before they take effect, so that
 * what a killed run has left is undone by the next.
 */
#include <errno.h>

#include "apply/apply.h"
#include "apply/commit.h"
#include "apply/model.h"
#include "apply/observations.h"
#include "base/file.h"
#include "base/quote.h"
#include "jobs/bench/bench.h"
#include "store/bench.sql.h"
#include "store/exports.h"
#include "store/lock.h"
#include "store/lookup.h"

/* A command for a switch often holds a password. */
#define STATE_HOOK STATE_SECRETS "/bench-hook"

enum {
    THE_PATH = 0, /* in bench_leftovers */
    HOOK_SIZE_LIMIT = 1 << 20,
    HOOK_LIMIT_MS = 120000,
    HOOK_OUTPUT_LIMIT = 1024,
};

static spark_status record_export(struct bench *bench)
{
    spark_lab *lab = bench->lab;
    int64_t id;

    TRY(change_start(lab));
    TRY(db_find_export(lab, SCRATCH_EXPORT, &id));
    if (id)
        return lab_fail(lab, IN_USE,
                        "the export " SCRATCH_EXPORT
                        " is in the way of the benchmark's own; remove it");
    if (lab->interrupted)
        return lab_fail(lab, INTERRUPTED, "interrupted");
    TRY(export_create(lab, SCRATCH_EXPORT, "project", bench->server->host.id, NULL, false, &id));
    TRY(db_scratch_mark(lab, id));
    EACH (member, &bench->members)
        TRY(db_scratch_grant(lab, id, member->node->host.id));
    return SPARK_OK;
}

static spark_status commit_or_undo(spark_lab *lab, spark_status status, bool takes_access_away)
{
    CLEANUP(effects_free) struct effects effects = {.must_go_through = takes_access_away};

    if (status == SPARK_OK)
        return commit_and_apply(lab, &effects, NULL);
    spark_rollback(lab);
    return status;
}

/* SPARK_MISMATCH may be about another server. If it is about this one, the mounts will fail. */
spark_status scratch_create(struct bench *bench)
{
    spark_status status = commit_or_undo(bench->lab, record_export(bench), false);

    if (status != SPARK_MISMATCH)
        return status;
    lab_warn(bench->lab, "%s", bench->lab->error.message);
    return SPARK_OK;
}

static spark_status run_hook(spark_lab *lab, const char *hook, const char *direction)
{
    CLEANUP(remote_job_clear)
    struct remote_job job = {
        .limit_ms = HOOK_LIMIT_MS, .output_limit = HOOK_OUTPUT_LIMIT, .drop_excess = true};
    CLEANUP(remote_pool_free) struct remote_pool *pool = NULL;
    struct remote_job *finished;

    buffer_printf(&job.command, "%s %s", hook, direction);
    TRY(buffer_check(&job.command, &lab->error));
    /* It is not interrupted: a hook that was cut short would leave the path in no known state. */
    TRY(remote_pool_new(1, HOOK_LIMIT_MS, &pool, &lab->error));
    TRY(remote_pool_add(pool, &job, &lab->error));
    TRY(remote_pool_next(pool, &finished, &lab->error));
    if (job.outcome != REMOTE_EXITED)
        return lab_fail(lab, SYSTEM_ERROR, "the failover hook failed at `%s`: %s", direction,
                        job.detail);
    if (job.exit_status)
        return lab_fail(lab, SYSTEM_ERROR, "the failover hook failed at `%s` with status %d%s%.*s",
                        direction, job.exit_status, job.err.length ? ": " : "",
                        (int)strcspn(buffer_text(&job.err), "\n"), buffer_text(&job.err));
    return SPARK_OK;
}

static spark_status set_leftover(spark_lab *lab, int64_t host_id, bool is_left)
{
    return observations_keep(lab, db_bench_leftover_set(lab, host_id, is_left));
}

static spark_status forget_hook(spark_lab *lab)
{
    AUTO_BUFFER(path);

    TRY(set_leftover(lab, THE_PATH, false));
    TRY(lab_state_path(lab, STATE_HOOK, &path));
    if (unlink(buffer_text(&path)) != 0 && errno != ENOENT)
        return lab_fail(lab, SYSTEM_ERROR, "cannot remove %s: %s", buffer_text(&path),
                        strerror(errno));
    return SPARK_OK;
}

spark_status hook_take_down(struct bench *bench)
{
    AUTO_FREE char *folder = getcwd(NULL, 0);
    AUTO_BUFFER(hook);
    AUTO_BUFFER(path);
    AUTO_INTEGERS(leftovers);

    TRY(db_bench_leftovers(bench->lab, &leftovers));
    if (integers_contain(&leftovers, THE_PATH))
        return lab_fail(
            bench->lab, UNSAFE,
            "an earlier failover test may have left a path down; run `sparklab bench --clean`");
    /* A later run may have to call it from elsewhere. */
    buffer_add(&hook, "cd ");
    quote_shell(&hook, folder ? folder : "/");
    buffer_add(&hook, " || exit; export SPARKLAB_SERVER=");
    quote_shell(&hook, bench->server->host.name);
    buffer_add(&hook, " SPARKLAB_NODES=");
    quote_shell(&hook, json_field(json_object_get(bench->report, "setup"), "nodes"));
    buffer_printf(&hook, "; %s", bench->plan.hook);
    TRY(buffer_check(&hook, &bench->lab->error));
    TRY(lab_state_path(bench->lab, STATE_HOOK, &path));
    TRY(file_replace(buffer_text(&path), &hook, 0600, &bench->lab->error));
    TRY(set_leftover(bench->lab, THE_PATH, true));
    return run_hook(bench->lab, buffer_text(&hook), "down");
}

spark_status hook_bring_up(spark_lab *lab)
{
    AUTO_BUFFER(path);
    AUTO_BUFFER(hook);
    AUTO_INTEGERS(leftovers);

    TRY(db_bench_leftovers(lab, &leftovers));
    if (!integers_contain(&leftovers, THE_PATH))
        return SPARK_OK;
    TRY(lab_state_path(lab, STATE_HOOK, &path));
    if (file_read(buffer_text(&path), HOOK_SIZE_LIMIT, &hook, &lab->error) != SPARK_OK ||
        run_hook(lab, buffer_text(&hook), "up") != SPARK_OK)
        return lab_fail(lab, SYSTEM_ERROR, "%s; the path may still be down", lab->error.message);
    return forget_hook(lab);
}

static spark_status clean_nodes(struct bench *bench, const struct model *model, const integers *ids)
{
    spark_lab *lab = bench->lab;
    AUTO(bench_tasks, tasks);

    EACH (node, &model->nodes)
        if (integers_contain(ids, node->host.id))
            TRY(tasks_add(bench, &tasks, (struct bench_task){.host = &node->host}));
    TRY(tasks_try(lab, plan_clean_node, &tasks));
    EACH (task, &tasks) {
        if (task->failure.length)
            lab_warn(lab,
                     "%s may keep the benchmark's mount, and a model in %s/.sparklab-bench: %s",
                     task->host->name, lab_setting(lab, "lab.scratch"), task->failure.data);
        TRY(set_leftover(lab, task->host->id, task->failure.length));
    }
    return SPARK_OK;
}

static spark_status withdraw_export(spark_lab *lab, int64_t id)
{
    AUTO(scratch_export_row, export);

    TRY(change_start(lab));
    TRY(db_scratch_revoke(lab, id));
    TRY(db_scratch_export(lab, &export));
    return export.is_listed ? export_retire(lab, id) : SPARK_OK;
}

static spark_status clean_server(struct bench *bench, const struct host *server, const char *path)
{
    AUTO(bench_tasks, task);

    TRY(tasks_add(bench, &task, (struct bench_task){.host = server, .path = path}));
    TRY(tasks_run(bench->lab, plan_clean_server, &task));
    if (task.items->output.length)
        lab_warn(bench->lab, "%s: %s", server->name, task.items->output.data);
    return SPARK_OK;
}

spark_status scratch_remove(struct bench *bench)
{
    spark_lab *lab = bench->lab;
    AUTO(scratch_export_row, export);
    AUTO(model, model);
    AUTO_INTEGERS(nodes);

    TRY(lab_refuse_open_change(lab));
    if (bench->lock < 0)
        TRY(lock_try(lab, "bench.lock", &bench->lock));
    if (bench->lock < 0)
        return lab_fail(lab, BUSY, "another benchmark is running; wait for it to end");
    /* A hook that always fails, or a node that is off, must not keep other runs from starting. */
    if (hook_bring_up(lab) != SPARK_OK)
        lab_warn(lab, "%s", lab->error.message);
    TRY(db_scratch_export(lab, &export));
    TRY(db_scratch_nodes(lab, export.id, &nodes));
    if (!export.found && !nodes.count)
        return SPARK_OK;
    lab_progress(lab, "cleaning up", 0, 1);
    TRY(model_load_now(lab, &model));
    TRY(clean_nodes(bench, &model, &nodes));
    if (!export.found)
        return SPARK_OK;

    /* A server that stays pending catches up at the next apply. */
    spark_status status = commit_or_undo(lab, withdraw_export(lab, export.id), true);
    const struct host *server = model_find_host(&model, export.server_id);
    if (status != SPARK_OK && status != SPARK_MISMATCH)
        return status;
    if (server)
        TRY(clean_server(bench, server, export.path));
    return observations_keep(lab, db_scratch_forget(lab, export.id));
}

spark_status bench_clean(struct bench *bench, bool give_up)
{
    spark_lab *lab = bench->lab;
    AUTO_INTEGERS(leftovers);

    TRY(change_prepare(lab));
    TRY(scratch_remove(bench));
    TRY(db_bench_leftovers(lab, &leftovers));
    if (leftovers.count && !give_up)
        return lab_fail(
            lab, HOST_FAILED,
            "not all is cleaned up; try again, or see to it by hand and add --force to forget it");
    EACH (id, &leftovers)
        TRY(set_leftover(lab, *id, false));
    return forget_hook(lab);
}
