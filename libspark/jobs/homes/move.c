/*
 * Moves homes between servers. The bulk is copied while the user works; then the user is kept out,
 * the rest is copied and all is compared, the maps change, and last the original goes.
 */
#include <inttypes.h>

#include "apply/commit.h"
#include "apply/converge.h"
#include "apply/results.h"
#include "base/address.h"
#include "base/names.h"
#include "base/size.h"
#include "jobs/commands.h"
#include "jobs/homes/home_task.h"
#include "plan/server.h"
#include "store/lookup.h"

struct move {
    struct home_work work;
    const char *via;
    bool force;
    int64_t server_id;

    /* Of the user at hand. */
    const struct user *user;
    const struct server *from, *to, *caller, *listener;
    const char *caller_key;
    bool is_placed; /* the server with the home vouches that it is the verified copy */
};

static spark_status run_step(const struct move *move, const struct server *server, const char *task,
                             struct reply *reply)
{
    const struct host *peer = move->listener ? &move->listener->host : NULL;
    AUTO_SCRIPT(script, move->work.lab);
    AUTO_BUFFER(name);

    script_include(&script, "host/common.sh host/files.sh server/move.sh");
    script_set(&script, "task", task);
    describe_mounts(&script, server);
    script_set(&script, "homes", server->homes);
    script_set(&script, "ssh_user", server->host.address ? server->host.ssh_user : NULL);
    script_set(&script, "login", move->user->login);
    script_set_number(&script, "uid", move->user->uid);
    script_set_flag(&script, "is_source", server == move->from);
    script_set_flag(&script, "is_caller", server == move->caller);
    script_set(&script, "caller_key", move->caller_key);
    script_set_flag(&script, "is_placed", move->is_placed);
    if (peer) {
        script_set(&script, "peer_address", move->via ? move->via : peer->address);
        script_set_number(&script, "peer_port", peer->port);
        script_set(&script, "peer_user", peer->ssh_user);
        script_set(&script, "peer_key", peer->host_key);
    }
    buffer_add(&script.text, "run_task\n");
    /* One name for all steps, so that none starts while an interrupted command's step goes on. */
    buffer_printf(&name, "move-%" PRId64, move->user->uid);
    return host_task_run_detached(move->work.lab, &server->host, script_text(&script, &name),
                                  &script, reply);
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
    TRY(db_move_has_servers(lab, move->from->host.id, move->server_id, &has_servers));
    if (has_servers)
        TRY(record(lab, move->user->id, move->server_id));
    TRY(commit_step(lab, NULL));
    return has_servers ? SPARK_OK
                       : lab_fail(lab, HOST_FAILED, "one of the two servers has been removed");
}

/* Removes the copy that is not the home: an unfinished new one, or the original. */
static spark_status clear_copy(struct move *move, const struct server *keeper,
                               const struct server *other)
{
    spark_lab *lab = move->work.lab;
    AUTO(reply, reply);

    TRY(change_start(lab));
    TRY(db_move_cancel(lab, move->user->id));
    TRY(apply_now(move));
    TRY(run_step(move, keeper, "vouch", &reply));
    move->is_placed = reply_fact(&reply, "placed");
    TRY(run_step(move, other, "clear", NULL));
    TRY(run_step(move, keeper, "tidy", NULL));
    TRY(change_start(lab));
    TRY(db_move_clear(lab, move->user->id, other->host.name));
    return commit_step(lab, NULL);
}

static spark_status check_room(const struct move *move, const struct reply *source,
                               const struct reply *target)
{
    int64_t original[2];
    int64_t copy[2];
    char needed[SIZE_TEXT_SIZE], room[SIZE_TEXT_SIZE];

    if (!parse_reported_numbers(reply_fact(source, "room"), original, 2) ||
        !parse_reported_numbers(reply_fact(target, "room"), copy, 2))
        return lab_fail(move->work.lab, HOST_FAILED, "the servers did not tell their room");
    if (original[0] - copy[0] < copy[1])
        return SPARK_OK;
    return lab_fail(move->work.lab, NO_ROOM, "it needs %s more, and %s has only %s free",
                    size_format(original[0] - copy[0], needed), move->to->host.name,
                    size_format(copy[1], room));
}

static spark_status open_way(struct move *move)
{
    spark_lab *lab = move->work.lab;
    AUTO(reply, source);
    AUTO(reply, target);

    TRY(run_step(move, move->to, "prepare", &target));
    TRY(run_step(move, move->from, "prepare", &source));
    TRY(check_room(move, &source, &target));

    const char *key = reply_fact(move->caller == move->from ? &source : &target, "key");
    TRY(check_public_key(key ? key : "", &lab->error));
    move->caller_key = key;
    spark_status status = run_step(move, move->listener, "admit", NULL);
    move->caller_key = NULL;
    return status;
}

static spark_status carry_over(struct move *move)
{
    /* This machine may have no sshd that the other can reach. */
    move->caller = move->to->host.address ? move->from : move->to;
    move->listener = move->to->host.address ? move->to : move->from;

    TRY(record_step(move, db_move_begin));
    TRY(open_way(move));
    TRY(run_step(move, move->caller, "copy", NULL));
    TRY(record_step(move, db_move_pause));
    TRY(apply_now(move));
    TRY(run_step(move, move->from, "begin_last_copy", NULL));
    TRY(run_step(move, move->caller, "finish", NULL));
    TRY(run_step(move, move->to, "place", NULL));
    TRY(record_step(move, db_move_switch));
    return clear_copy(move, move->to, move->from);
}

static spark_status move_home(struct home_work *work, const struct user *user,
                              const struct home_row *home)
{
    struct move *move = (struct move *)work;

    move->user = user;
    move->from = move->user->server;
    move->to = model_find(&work->model->servers, move->server_id);
    move->caller = move->listener = NULL;
    if (!move->from || !move->to)
        return lab_fail(work->lab, HOST_FAILED, "one of the two servers has been removed");

    const struct server *other = model_find(&work->model->servers, home->copy_on);
    if (other && other != move->to)
        TRY(clear_copy(move, move->from, other));
    return move->from == move->to ? SPARK_OK : carry_over(move);
}

spark_status cmd_user_move(spark_lab *lab, struct spark_request *request)
{
    const spark_option *options = request->options;
    struct move move = {
        .work = {lab, request, HOME_MOVE, .perform = move_home},
        .via = option_text(options, "via"),
        .force = option_flag(options, "force"),
    };

    if (!option_text(options, "server"))
        return lab_fail(lab, BAD_USAGE, "say where to, with --server");
    if (move.via)
        TRY(check_host_address(move.via, &lab->error));
    TRY(find_server(lab, option_text(options, "server"), &move.server_id));
    return home_work_run(&move.work);
}
