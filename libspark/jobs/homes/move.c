/*
 * Moves homes between servers. The bulk is copied while the user works; then the user is kept out,
 * the rest is copied and all is compared, the maps change, and last the original goes.
 */
#include <inttypes.h>

#include "apply/commit.h"
#include "apply/converge.h"
#include "apply/execution.h"
#include "apply/results.h"
#include "base/address.h"
#include "base/names.h"
#include "base/size.h"
#include "jobs/commands.h"
#include "jobs/homes/home_task.h"
#include "jobs/homes/move_plan.h"
#include "store/lookup.h"

struct move {
    struct home_work work;
    bool force;
    int64_t server_id;
    struct move_task task; /* of the user at hand */
};

static void move_free(struct move *move)
{
    buffer_free(&move->task.caller_key);
}

static spark_status run_step(struct move *move, const struct server *server, planner *make)
{
    AUTO_BUFFER(name);

    /* One name for all steps, so that none starts while an interrupted command's step goes on. */
    buffer_printf(&name, "move-%" PRId64, move->task.user->uid);
    TRY(buffer_check(&name, &move->work.lab->error));
    move->task.here = server;
    return execute_on(move->work.lab, &server->host, name.data, make, &move->task, NULL);
}

/* Commits, brings the hosts to the records, and fails unless all have confirmed. */
static spark_status apply_now(const struct move *move)
{
    spark_lab *lab = move->work.lab;
    AUTO(desired, desired);
    AUTO_INTEGERS(nodes);

    TRY(commit_step(lab, &desired));
    EACH (node, &desired.model.nodes)
        if (node->host.enrolled && node->host.applied_generation < node->host.wanted_generation)
            TRY(integers_add(&nodes, node->host.id, &lab->error));

    int64_t generation = desired.model.generation;
    TRY(converge(lab, &move->work.request->effects, &desired, &nodes));
    if (fail_if_behind(lab, generation, &nodes, move->force) == SPARK_OK)
        return SPARK_OK;
    return lab_fail(lab, HOSTS_PENDING, "%s. Run this again then%s", lab->error.message,
                    move->force ? "" : ", or with --force if those nodes are switched off");
}

static spark_status record_step(const struct move *move,
                                spark_status (*record)(spark_lab *lab, int64_t id,
                                                       int64_t server_id))
{
    spark_lab *lab = move->work.lab;
    bool has_servers;

    TRY(change_start(lab));
    TRY(db_move_has_servers(lab, move->task.from->host.id, move->server_id, &has_servers));
    if (has_servers)
        TRY(record(lab, move->task.user->id, move->server_id));
    TRY(commit_step(lab, NULL));
    return has_servers ? SPARK_OK
                       : lab_fail(lab, HOST_FAILED, "one of the two servers has been removed");
}

/* Removes the copy that is not the home: an unfinished new one, or the original. */
static spark_status clear_copy(struct move *move, const struct server *keeper,
                               const struct server *other)
{
    spark_lab *lab = move->work.lab;

    TRY(change_start(lab));
    TRY(db_move_cancel(lab, move->task.user->id));
    TRY(apply_now(move));
    TRY(run_step(move, keeper, plan_move_vouch));
    TRY(run_step(move, other, plan_move_clear));
    TRY(run_step(move, keeper, plan_move_tidy));
    TRY(change_start(lab));
    TRY(db_move_clear(lab, move->task.user->id, other->host.name));
    return commit_step(lab, NULL);
}

static spark_status open_way(struct move *move)
{
    spark_lab *lab = move->work.lab;
    const struct move_task *task = &move->task;
    char needed[SIZE_TEXT_SIZE], room[SIZE_TEXT_SIZE];

    TRY(run_step(move, task->to, plan_move_prepare));
    TRY(run_step(move, task->from, plan_move_prepare));

    int64_t missing = task->source.used - task->target.used;
    if (missing >= task->target.free)
        return lab_fail(lab, NO_ROOM, "it needs %s more, and %s has only %s free",
                        size_format(missing, needed), task->to->host.name,
                        size_format(task->target.free, room));
    TRY(buffer_check(&task->caller_key, &lab->error));
    TRY(check_public_key(buffer_text(&task->caller_key), &lab->error));
    return run_step(move, task->listener, plan_move_admit);
}

static spark_status carry_over(struct move *move)
{
    struct move_task *task = &move->task;

    /* This machine may have no sshd that the other can reach. */
    task->caller = task->to->host.address ? task->from : task->to;
    task->listener = task->to->host.address ? task->to : task->from;

    TRY(record_step(move, db_move_begin));
    TRY(open_way(move));
    TRY(run_step(move, task->caller, plan_move_copy));
    TRY(record_step(move, db_move_pause));
    TRY(apply_now(move));
    TRY(run_step(move, task->from, plan_move_mark_original));
    TRY(run_step(move, task->caller, plan_move_finish));
    TRY(run_step(move, task->to, plan_move_place));
    TRY(record_step(move, db_move_switch));
    return clear_copy(move, task->to, task->from);
}

static spark_status move_home(struct home_work *work, const struct user *user,
                              const struct home_row *home)
{
    struct move *move = (struct move *)work;
    struct move_task *task = &move->task;

    task->user = user;
    task->from = user->server;
    task->to = model_find(&work->model->servers, move->server_id);
    if (!task->from || !task->to)
        return lab_fail(work->lab, HOST_FAILED, "one of the two servers has been removed");

    const struct server *other = model_find(&work->model->servers, home->copy_on);
    if (other && other != task->to)
        TRY(clear_copy(move, task->from, other));
    return task->from == task->to ? SPARK_OK : carry_over(move);
}

spark_status cmd_user_move(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    CLEANUP(move_free)
    struct move move = {
        .work = {lab, request, HOME_MOVE, .perform = move_home},
        .task.via = option_text(options, "via"),
        .force = option_flag(options, "force"),
    };

    if (!option_text(options, "server"))
        return lab_fail(lab, BAD_USAGE, "say where to, with --server");
    if (move.task.via)
        TRY(check_host_address(move.task.via, &lab->error));
    TRY(find_server(lab, option_text(options, "server"), &move.server_id));
    return home_work_run(&move.work);
}
