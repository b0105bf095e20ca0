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
#include "base/hostlist.h"
#include "base/quote.h"
#include "command/command.h"
#include "store/exports.h"
#include "jobs/bench/bench.h"
#include "store/common.h"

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
    TRY(fail_if(
        lab, SPARK_REFUSED,
        "SELECT 'the export ' || name || ' is in the way of the benchmark''s own; remove it'"
        " FROM exports WHERE name = '" SCRATCH_EXPORT "' AND removed_at IS NULL"));
    if (lab->interrupted)
        return lab_fail(lab, SPARK_FAILED, "interrupted");
    TRY(change_prepare(lab));
    TRY(change_start(lab));
    TRY(export_create(lab, SCRATCH_EXPORT, "project", bench->server->host.id, NULL, false, &id));
    TRY(db_run(lab, "INSERT INTO scratch_exports (export_id) VALUES (?)", id));
    EACH (member, &bench->members)
        TRY(db_record(lab, "export.grant-node",
                      "INSERT INTO node_grants VALUES (?, ?, now(), NULL) RETURNING " EXPORT_NAME
                      ", 'rw to ' || " NODE_NAME,
                      id, member->node->host.id));
    return SPARK_OK;
}

static spark_status commit_or_undo(spark_lab *lab, spark_status status)
{
    if (status == SPARK_OK)
        return commit_and_apply(lab, &lab->effects, NULL);
    spark_rollback(lab);
    return status;
}

/* SPARK_MISMATCH may be about another server. If it is about this one, the mounts will fail. */
spark_status scratch_create(struct bench *bench)
{
    spark_status status = commit_or_undo(bench->lab, record_export(bench));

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
        return lab_fail(lab, SPARK_FAILED, "the failover hook failed at `%s`: %s", direction,
                        job.detail);
    if (job.exit_status)
        return lab_fail(lab, SPARK_FAILED, "the failover hook failed at `%s` with status %d%s%.*s",
                        direction, job.exit_status, job.err.length ? ": " : "",
                        (int)strcspn(buffer_text(&job.err), "\n"), buffer_text(&job.err));
    return SPARK_OK;
}

static spark_status add_leftover(spark_lab *lab, const void *id)
{
    return db_run(lab, "INSERT OR IGNORE INTO bench_leftovers VALUES (?)", *(const int64_t *)id);
}

static spark_status drop_leftover(spark_lab *lab, const void *id)
{
    return db_run(lab, "DELETE FROM bench_leftovers WHERE host_id = ?", *(const int64_t *)id);
}

static spark_status forget_hook(spark_lab *lab)
{
    AUTO_BUFFER(path);

    TRY(observations_keep(lab, drop_leftover, &(int64_t){THE_PATH}));
    TRY(lab_state_path(lab, STATE_HOOK, &path));
    if (unlink(buffer_text(&path)) != 0 && errno != ENOENT)
        return lab_fail(lab, SPARK_FAILED, "cannot remove %s: %s", buffer_text(&path),
                        strerror(errno));
    return SPARK_OK;
}

static spark_status path_may_be_down(spark_lab *lab, int64_t *answer)
{
    return db_integer(lab, answer, "SELECT count(*) FROM bench_leftovers WHERE host_id = ?",
                      THE_PATH);
}

spark_status hook_take_down(struct bench *bench)
{
    AUTO_FREE char *folder = getcwd(NULL, 0);
    AUTO_BUFFER(hook);
    AUTO_BUFFER(path);
    int64_t is_owed;

    TRY(path_may_be_down(bench->lab, &is_owed));
    if (is_owed)
        return lab_fail(
            bench->lab, SPARK_REFUSED,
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
    TRY(observations_keep(bench->lab, add_leftover, &(int64_t){THE_PATH}));
    return run_hook(bench->lab, buffer_text(&hook), "down");
}

spark_status hook_bring_up(spark_lab *lab)
{
    AUTO_BUFFER(path);
    AUTO_BUFFER(hook);
    int64_t is_owed;

    TRY(path_may_be_down(lab, &is_owed));
    if (!is_owed)
        return SPARK_OK;
    TRY(lab_state_path(lab, STATE_HOOK, &path));
    if (file_read(buffer_text(&path), HOOK_SIZE_LIMIT, &hook, &lab->error) != SPARK_OK ||
        run_hook(lab, buffer_text(&hook), "up") != SPARK_OK)
        return lab_fail(lab, SPARK_FAILED, "%s; the path may still be down", lab->error.message);
    return forget_hook(lab);
}

static spark_status clean_nodes(spark_lab *lab, const struct model *model, const integers *ids)
{
    AUTO_HOST_TASKS(visits);
    struct script *script;

    EACH (node, &model->nodes)
        if (integers_contain(ids, node->host.id))
            TRY(step_add(lab, &visits, &node->host, &script));
    TRY(step_try(lab, "clean", &visits));
    EACH (visit, &visits) {
        if (visit->failure)
            lab_warn(
                lab, "%s may keep the benchmark's mount, and a model in %s/.sparklab-bench: %s",
                visit->host->name, lab_setting(lab, "lab.scratch"), buffer_text(&visit->detail));
        TRY(observations_keep(lab, visit->failure ? add_leftover : drop_leftover,
                              &visit->host->id));
    }
    return SPARK_OK;
}

static spark_status withdraw_export(spark_lab *lab, int64_t id)
{
    int64_t is_listed;

    TRY(change_start(lab));
    lab->effects.must_go_through = true;
    TRY(db_record(lab, "export.revoke-node",
                  "UPDATE node_grants SET valid_to = now() WHERE export_id = ? AND " OPEN
                  " RETURNING " EXPORT_NAME ", 'of ' || " NODE_NAME,
                  id));
    TRY(db_integer(lab, &is_listed, "SELECT removed_at IS NULL FROM exports WHERE id = ?", id));
    return is_listed ? export_retire(lab, id) : SPARK_OK;
}

static spark_status clean_server(spark_lab *lab, const struct model *model, int64_t export_id)
{
    AUTO_HOST_TASKS(visit);
    AUTO_BUFFER(path);
    struct script *script;
    int64_t server_id;

    TRY(db_integer(lab, &server_id, "SELECT server_id FROM exports WHERE id = ?", export_id));
    TRY(db_text(lab, &path, "SELECT path FROM exports WHERE id = ?", export_id));

    const struct host *server = model_find_host(model, server_id);
    if (!server)
        return SPARK_OK;
    TRY(step_add(lab, &visit, server, &script));
    script_set_buffer(script, "path", &path);
    TRY(step_try(lab, "clean_server", &visit));
    EACH (note, &visit.items->reply.notes)
        lab_warn(lab, "%s: %s", server->name, *note);
    return visit.items->failure ? lab_fail(lab, SPARK_FAILED, "%s: %s", server->name,
                                           buffer_text(&visit.items->detail))
                                : SPARK_OK;
}

static spark_status forget_export(spark_lab *lab, const void *id)
{
    return db_run(lab, "DELETE FROM scratch_exports WHERE export_id = ?", *(const int64_t *)id);
}

spark_status scratch_remove(spark_lab *lab)
{
    AUTO_MODEL(model);
    AUTO_INTEGERS(nodes);
    int64_t id;

    /* A hook that always fails, or a node that is off, must not keep other runs from starting. */
    if (hook_bring_up(lab) != SPARK_OK)
        lab_warn(lab, "%s", lab->error.message);
    TRY(db_integer(lab, &id, "SELECT export_id FROM scratch_exports"));
    TRY(db_integers(lab, &nodes,
                    "SELECT node_id FROM node_grants WHERE export_id = ? AND " OPEN
                    " UNION SELECT id FROM bench_leftovers JOIN current_nodes ON id = host_id",
                    id));
    if (!id && !nodes.count)
        return SPARK_OK;
    lab_progress(lab, "cleaning up", 0, 1);
    TRY(model_load_now(lab, &model));
    TRY(clean_nodes(lab, &model, &nodes));
    if (!id)
        return SPARK_OK;

    /* A server that stays pending catches up at the next apply. */
    spark_status status = commit_or_undo(lab, withdraw_export(lab, id));
    if (status != SPARK_OK && status != SPARK_MISMATCH)
        return status;
    TRY(clean_server(lab, &model, id));
    return observations_keep(lab, forget_export, &id);
}

spark_status scratch_settle(spark_lab *lab, bool give_up)
{
    AUTO_INTEGERS(ids);

    TRY(db_integers(lab, &ids,
                    "SELECT host_id FROM bench_leftovers"
                    " WHERE host_id = ? OR host_id IN (SELECT id FROM current_nodes)",
                    THE_PATH));
    if (ids.count && !give_up)
        return lab_fail(
            lab, SPARK_FAILED,
            "not all is cleaned up; try again, or see to it by hand and add --force to forget it");
    EACH (id, &ids)
        TRY(observations_keep(lab, drop_leftover, id));
    return forget_hook(lab);
}
