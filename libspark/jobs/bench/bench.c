/* A benchmark from its first look at the nodes to its cleaning up. */
#include "jobs/bench/bench.h"

#include "apply/commit.h"
#include "jobs/commands.h"
#include <errno.h>
#include <math.h>

#include "apply/model.h"
#include "base/date.h"
#include "base/file.h"
#include "base/hostlist.h"
#include "base/options.h"
#include "base/size.h"
#include "plan/node.h"
#include "policy/access.h"
#include "store/change.h"
#include "store/db.h"
#include "store/lock.h"
#include "store/lookup.h"

/* By Debian's and systemd's conventions. */
enum {
    FIRST_PERSON_UID = 1000,
    FIRST_DYNAMIC_UID = 61184,
    NOBODY_UID = 65534,
};

static void bench_free(struct bench *bench)
{
    free(bench->members.items);
    strings_free(&bench->plan.tests);
    strings_free(&bench->plan.workloads);
    json_decref(bench->report);
}

/* The lock lasts as long as the descriptor, and so ends with a run that is killed. */
static spark_status take_lock(spark_lab *lab, int *descriptor)
{
    TRY(lab_refuse_open_change(lab));
    TRY(lock_try(lab, "bench.lock", descriptor));
    if (*descriptor < 0)
        return lab_fail(lab, SPARK_REFUSED, "another benchmark is running; wait for it to end");
    return SPARK_OK;
}

static spark_status choose_server(struct bench *bench, const spark_option *options)
{
    const struct model *model = bench->model;
    int64_t id = model->servers.count ? model->servers.items->host.id : 0;

    if (option_text(options, "server"))
        TRY(find_server(bench->lab, option_text(options, "server"), &id));
    bench->server = model_find(&model->servers, id);
    return bench->server && bench->server->host.enrolled
               ? SPARK_OK
               : lab_fail(
                     bench->lab, SPARK_INVALID,
                     "there is no enrolled server to measure; add one with `sparklab server add`");
}

/* Taking the targets in turn, so that a step on two nodes uses two of them. */
static void alternate_targets(struct bench *bench)
{
    struct member *members = bench->members.items;

    for (size_t placed = 1; placed < bench->members.count; placed++) {
        size_t best = placed;
        size_t fewest = SIZE_MAX;
        for (size_t candidate = placed; candidate < bench->members.count; candidate++) {
            size_t uses = 0;
            for (size_t i = 0; i < placed; i++)
                uses += streq(members[i].target, members[candidate].target);
            if (uses < fewest) {
                fewest = uses;
                best = candidate;
            }
        }
        struct member chosen = members[best];
        memmove(&members[placed + 1], &members[placed], (best - placed) * sizeof(chosen));
        members[placed] = chosen;
    }
}

static spark_status choose_members(struct bench *bench, const char *hosts)
{
    spark_lab *lab = bench->lab;
    AUTO_INTEGERS(ids);

    TRY(find_nodes(lab, hosts, &ids));
    if (!ids.count)
        return lab_fail(lab, SPARK_INVALID, "'%s' names no node", hosts);
    if ((int64_t)ids.count > setting_number(lab->settings, "ssh.parallel"))
        return lab_fail(lab, SPARK_INVALID,
                        "%zu nodes cannot start together while ssh.parallel is %s; raise it",
                        ids.count, lab_setting(lab, "ssh.parallel"));
    EACH (id, &ids) {
        const struct node *node = model_find(&bench->model->nodes, *id);
        struct member *member = node ? vector_push(&bench->members) : NULL;
        if (!member)
            return node ? fail_memory(&lab->error)
                        : lab_fail(lab, SPARK_FAILED, "the nodes changed meanwhile; try again");
        member->node = node;
        member->target = node->targets[position_in(&bench->model->servers, bench->server)];
        if (!node_is_served(node) || !member->target)
            return lab_fail(
                lab, SPARK_INVALID,
                "%s gets no exports from %s at present; `sparklab node show %s` says why",
                node->host.name, bench->server->host.name, node->host.name);
    }
    alternate_targets(bench);
    return SPARK_OK;
}

/* Whose process this is, unless it is a service's. */
static const char *person_behind(const struct bench *bench, const json_t *process)
{
    double uid = fact_number(process, "uid");

    EACH (user, &bench->model->users)
        if ((double)user->uid == uid)
            return user->login;
    return uid < FIRST_PERSON_UID || (uid >= FIRST_DYNAMIC_UID && uid <= NOBODY_UID)
               ? NULL
               : json_field(process, "text");
}

/* Appends what shows that the node is in use, if anything does. */
static void describe_use(const struct bench *bench, const struct survey *look, struct buffer *uses)
{
    const json_t *gpu_process = fact_named(look, "gpu_process");

    EACH_FACT (process, look, "process") {
        const char *login = person_behind(bench, process);
        if (login && !streq(login, look->host->ssh_user)) {
            buffer_printf(uses, "%s%s (%.60s)", uses->length ? ", " : "", look->host->name, login);
            return;
        }
    }
    if (fact_named(look, "gpu_unknown"))
        buffer_printf(uses, "%s%s (perhaps: nvidia-smi fails there)", uses->length ? ", " : "",
                      look->host->name);
    if (gpu_process)
        buffer_printf(uses, "%s%s (%.60s on its GPU)", uses->length ? ", " : "", look->host->name,
                      json_field(gpu_process, "text"));
}

static double room_in(const struct host_task *task)
{
    return fmax(0, step_number(task, "room", "block")) * step_number(task, "room", "free");
}

static spark_status look_at_nodes(struct bench *bench, bool force)
{
    spark_lab *lab = bench->lab;
    double given_rate = (double)setting_number(lab->settings, "bench.line_rate");
    AUTO_HOST_TASKS(visits);
    AUTO_BUFFER(uses);
    struct script *script;

    EACH (member, &bench->members) {
        TRY(step_add(lab, &visits, &member->node->host, &script));
        script_include(script, "health/links.sh");
        script_set(script, "addresses", member->node->storage_address);
    }
    TRY(step_run(bench, "look", &visits));
    for (size_t i = 0; i < visits.count; i++) {
        const struct host_task *visit = &visits.items[i];
        struct member *member = &bench->members.items[i];
        json_auto_t *facts = NULL;
        TRY(facts_parse(&visit->reply.facts, &facts, &lab->error));
        describe_use(bench, &(struct survey){.host = visit->host, .facts = facts}, &uses);
        member->line_rate =
            fmax(0, given_rate > 0 ? given_rate : step_number(visit, "link", "speed")) * 1e6 / 8;
        member->local_room = room_in(visit);
    }
    TRY(buffer_check(&uses, &lab->error));
    if (uses.length && !force)
        return lab_fail(
            lab, SPARK_REFUSED,
            "in use: %.1500s; choose other nodes, or give --force to slow that work down",
            buffer_text(&uses));
    return SPARK_OK;
}

static spark_status look_at_server(struct bench *bench)
{
    double needed = (double)bench_data_files(bench) * (double)bench->plan.file_bytes +
                    (bench_wants(bench, "model") ? (double)bench->plan.model_bytes : 0);
    char sizes[2][SIZE_TEXT_SIZE];
    AUTO_HOST_TASKS(visit);
    struct script *script;

    TRY(step_add(bench->lab, &visit, &bench->server->host, &script));
    script_set(script, "path", bench->server->root);
    TRY(step_run(bench, "look_server", &visit));
    /* The users keep at least half of what is free. */
    if (needed > room_in(visit.items) / 2)
        return lab_fail(
            bench->lab, SPARK_REFUSED,
            "the benchmark would write %s, more than half of the %s free on %s; lower --file-size or --model-size",
            size_format((int64_t)fmin(needed, 9e18), sizes[0]),
            size_format((int64_t)room_in(visit.items), sizes[1]), bench->server->host.name);
    return SPARK_OK;
}

static const char *transport_of(const struct bench *bench, const struct member *member)
{
    return node_transport(member->node, bench->server);
}

static spark_status check_transport(const struct bench *bench, const struct member *member,
                                    const struct host_task *visit)
{
    json_auto_t *facts = NULL;

    TRY(facts_parse(&visit->reply.facts, &facts, &bench->lab->error));

    const char *real = json_field(json_array_get(json_object_get(facts, "mount"), 0), "transport");
    if (*real && !streq(real, transport_of(bench, member)))
        return lab_fail(bench->lab, SPARK_FAILED,
                        "%s: its mount uses %s, and %s is set; `sparklab doctor %s` says more",
                        visit->host->name, real, transport_of(bench, member), visit->host->name);
    return SPARK_OK;
}

static spark_status mount_export(struct bench *bench)
{
    spark_lab *lab = bench->lab;
    AUTO_MODEL(model);
    AUTO_HOST_TASKS(visits);
    int64_t id;

    TRY(find_export(lab, SCRATCH_EXPORT, &id));
    TRY(model_load_now(lab, &model));
    EACH (member, &bench->members) {
        const struct node *node = model_find(&model.nodes, member->node->host.id);
        const struct export *export = model_find(&model.exports, id);
        struct script *script;
        AUTO_BUFFER(options);
        AUTO_BUFFER(source);
        if (!node || !export || !node_mount_of(&model, node, export, &options, &source))
            return lab_fail(lab, SPARK_FAILED, "the records changed meanwhile; try again");
        TRY(step_add(lab, &visits, &member->node->host, &script));
        script_set_buffer(script, "options", &options);
        script_set_buffer(script, "source", &source);
        script_set(script, "target", member->target);
        script_set(script, "wants_iperf", bench_wants(bench, "link") ? "yes" : "");
        script_set_template(script, "mounts_program", "health/mounts.pl", NULL);
    }
    TRY(step_run(bench, "prepare", &visits));
    for (size_t i = 0; i < visits.count; i++)
        TRY(check_transport(bench, &bench->members.items[i], &visits.items[i]));
    return SPARK_OK;
}

static spark_status start_report(struct bench *bench, int64_t started_at)
{
    const struct bench_plan *plan = &bench->plan;
    const char *transport = transport_of(bench, bench->members.items);
    char date[DATE_TEXT_SIZE];
    AUTO_STRINGS(names);
    AUTO_BUFFER(folded);

    EACH (member, &bench->members) {
        TRY(strings_add(&names, member->node->host.name, &bench->lab->error));
        transport = streq(transport, transport_of(bench, member)) ? transport : "mixed";
    }
    hostlist_fold(&names, &folded);
    TRY(buffer_check(&folded, &bench->lab->error));
    bench->report = json_pack(
        "{sn ss sb s{ss ss ss ss sI sI sI sI sI} si s[] s[]}", "id", "started_at",
        date_format(started_at, date), "passed", false, "setup", "server", bench->server->host.name,
        "backend", bench->server->backend, "transport", transport, "nodes", buffer_text(&folded),
        "seconds", (json_int_t)plan->seconds, "jobs", (json_int_t)plan->jobs, "depth",
        (json_int_t)plan->depth, "file_bytes", (json_int_t)plan->file_bytes, "model_bytes",
        (json_int_t)plan->model_bytes, "start_spread_ms", 0, "verdicts", "results");
    bench->verdicts = json_object_get(bench->report, "verdicts");
    bench->results = json_object_get(bench->report, "results");
    return bench->report ? SPARK_OK : fail_memory(&bench->lab->error);
}

static spark_status measure(struct bench *bench)
{
    lab_progress(bench->lab, "mounting", 0, 1);
    TRY(scratch_create(bench));
    TRY(mount_export(bench));
    return bench_run_tests(bench);
}

/* A second interrupt gives up on cleaning too. Figures that were measured are kept regardless. */
static spark_status measure_and_clean(struct bench *bench)
{
    spark_lab *lab = bench->lab;
    spark_status status = measure(bench);
    struct error cause = lab->error;

    if (lab->interrupted && status != SPARK_OK) {
        status = fail(&cause, SPARK_FAILED, "interrupted");
        lab_note(lab, "cleaning up");
    }
    lab->interrupted = 0;
    if (scratch_remove(lab) != SPARK_OK)
        lab_warn(lab, "the scratch export is not cleaned up (%s); run `sparklab bench --clean`",
                 lab->error.message);
    lab->error = cause;
    return status;
}

/* An hour's run must not end on a mistyped path. */
static spark_status check_outputs(struct bench *bench, const spark_option *options)
{
    const char *sheet = option_text(options, "html");
    const char *raw = bench->plan.raw_folder;

    if (sheet)
        TRY(bench_check_sheet_path(bench->lab, sheet));
    if (raw)
        TRY(folder_create(raw, 0755, &bench->lab->error));
    if (raw && access(raw, W_OK | X_OK) != 0)
        return lab_fail(bench->lab, SPARK_INVALID, "cannot write in %s: %s", raw, strerror(errno));
    return SPARK_OK;
}

spark_status cmd_bench(spark_lab *lab, struct spark_request *request)
{
    const char *hosts = request->operands[0];
    const spark_option *options = request->options;
    AUTO_MODEL(model);
    CLEANUP(bench_free) struct bench bench = {.lab = lab, .model = &model};
    AUTO_CLOSE int lock = -1;
    int64_t started_at = date_now();

    TRY(bench_read_plan(&bench, options));
    TRY(model_load_now(lab, &model));
    TRY(choose_server(&bench, options));
    TRY(choose_members(&bench, hosts));
    TRY(check_outputs(&bench, options));
    TRY(take_lock(lab, &lock));
    TRY(scratch_remove(lab));
    TRY(look_at_nodes(&bench, option_flag(options, "force")));
    TRY(look_at_server(&bench));
    TRY(start_report(&bench, started_at));
    TRY(measure_and_clean(&bench));
    TRY(history_compare(&bench));
    TRY(bench_judge(&bench));
    if (history_keep(&bench, started_at) != SPARK_OK)
        lab_warn(lab, "this run is not stored: %s", lab->error.message);
    return bench_deliver(lab, bench.report, options, &request->answer);
}

spark_status cmd_bench_clean(spark_lab *lab, struct spark_request *request)
{
    AUTO_CLOSE int lock = -1;

    TRY(change_prepare(lab));
    TRY(take_lock(lab, &lock));
    TRY(scratch_remove(lab));
    return scratch_settle(lab, option_flag(request->options, "force"));
}
