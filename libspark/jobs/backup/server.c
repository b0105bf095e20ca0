/* Makes an empty machine the server that has been lost. plan/backup.h says how it is kept closed.
 */
#include <inttypes.h>

#include "apply/commit.h"
#include "apply/model.h"
#include "base/address.h"
#include "base/names.h"
#include "jobs/backup/backup.h"
#include "jobs/enroll/enroll.h"
#include "plan/backup.h"
#include "plan/lab_mounts.h"
#include "store/enrollment.sql.h"
#include "store/repository.sql.h"

struct server_look {
    const struct server *server;
    bool is_enrolled, has_files;
};

static void plan_look(struct plan *plan, void *data)
{
    struct server_look *look = data;
    const struct server *server = look->server;

    (void)plan_group(plan, "files mark", NULL);
    look->has_files = fact_exists(plan, plan_text(plan, "%s" FILES_MARK, server->root));
    look->is_enrolled =
        streq(piece_at(plan_lines(plan, fact_file(plan, HOST_STATE "/machine").text), 0),
              server->host.machine) &&
        !fact_missing_mount(plan, server->root, server->mount_point, server->homes_mount_point);
}

static bool has_address(const struct first_look *look, const char *wanted)
{
    EACH (text, &look->addresses)
        if (after_prefix(after_prefix(*text, wanted) ? after_prefix(*text, wanted) : "", "/"))
            return true;
    return false;
}

static spark_status check_new_machine(spark_lab *lab, const struct server *server,
                                      const struct first_look *look, const spark_option *options)
{
    if (option_flag(options, "force"))
        return SPARK_OK;
    if (server->mount_point && !streq(server->mount_point, look->mount_point))
        return lab_fail(lab, UNSAFE,
                        "%s was on the filesystem at %s, and is now on %s: mount one there, or give"
                        " --force",
                        server->root, server->mount_point, look->mount_point);
    EACH (target, &server->targets)
        if (!option_text(options, "target") && !has_address(look, *target))
            return lab_fail(lab, UNSAFE,
                            "the nodes mount from %s, which the new %s lacks: give it that address,"
                            " or name its own with --target ADDR/PREFIX",
                            *target, server->host.name);
    return SPARK_OK;
}

/* A new host key is trusted like that of any new host. */
static spark_status enroll_anew(spark_lab *lab, struct spark_request *request,
                                const struct server *server, bool keeps_key)
{
    const spark_option *options = request->options;
    const struct record record = {"hosts", server->host.id, "server.set", server->host.name};
    const char *address = option_text(options, "address");
    struct host host = server->host;
    AUTO_ENROLLMENTS(list);
    AUTO_STRINGS(targets);
    AUTO_BUFFER(root);

    TRY(server_read_addresses(lab, options, &targets));
    if (address && !host.address)
        return lab_fail(lab, NOT_APPLICABLE, "%s is this machine, which has no address to change",
                        host.name);
    if (!keeps_key)
        host.host_key = NULL;
    if (address) {
        host.address = address;
        host.alias = NULL;
    }
    buffer_add(&root, server->root);
    TRY(server_contact(lab, &host, server->backend, &root, options, &list));
    TRY(check_new_machine(lab, server, &list.items->look, options));
    TRY(change_start(lab));
    if (address)
        TRY(record_set(lab, &record, "address", address));
    if (targets.count)
        TRY(server_set_targets(lab, host.id, &targets));
    if (option_flag(options, "force"))
        TRY(db_server_forget_homes_mount(lab, host.id));
    TRY(server_record_contact(lab, &request->effects, list.items));
    return commit_step(lab, NULL);
}

struct unmounting {
    const struct model *model;
    const char *prefix;
    int64_t lost_id;
};

/* The new server knows none of their handles. Mounts from the other servers stay. */
static void plan_old_mounts(struct plan *plan, void *data)
{
    const struct unmounting *job = data;
    bool is_sound = plan_group(plan, "mounts", NULL);
    struct mounts all = fact_lab_mounts(plan, job->prefix), old = {all.items, 0};

    EACH (mount, &all) {
        bool is_others = false;
        EACH (server, &job->model->servers)
            EACH (target, &server->targets)
                is_others |= server->host.id != job->lost_id &&
                             strstr(mount->options, plan_text(plan, ",addr=%s,", *target));
        if (!is_others)
            old.items[old.count++] = *mount;
    }
    if (is_sound)
        plan_unmount(plan, old, true, "", "");
}

static spark_status drop_old_mounts(spark_lab *lab, const struct model *model, int64_t id)
{
    struct unmounting job = {model, lab_setting(lab, "lab.prefix"), id};
    AUTO_EXECUTIONS(runs);

    EACH (node, &model->nodes)
        if (node->host.enrolled)
            TRY(executions_add(lab, &runs, &node->host, plan_old_mounts, &job, NULL));
    TRY(executions_run(lab, "unmounting", &runs));
    EACH (run, &runs)
        if ((*run)->failure)
            lab_warn(lab, "%s may still have mounts of the lost server, until it restarts: %s",
                     (*run)->host->name, buffer_text(&(*run)->detail));
    return SPARK_OK;
}

/* One apply brings the program, and the next makes the folders. */
static spark_status fill(spark_lab *lab, struct spark_request *request, int64_t id, json_t *results)
{
    struct effects *effects = &request->effects;
    const integers server = {&id, 1, 1};
    json_auto_t *begun = json_array();
    CLEANUP(effects_free) struct effects beginning = {0};
    AUTO(model, model);
    AUTO_BUFFER(moment);
    int64_t seconds;

    TRY(option_moment(lab, request->options, &seconds));
    buffer_add_number(&moment, seconds);
    TRY(servers_apply(lab, &server, &model));
    TRY(program_run(lab, &model, &server, WORDS("begin", buffer_text(&moment)), HOST_FAILED,
                    &beginning, begun));
    if (beginning.failure.reason)
        return lab_fail(lab, HOST_FAILED, "%s", beginning.failure.message);
    TRY(change_start(lab));
    TRY(journal_add(lab, "backup.restore", model_find_host(&model, id)->name, "server, as of %s",
                    option_or(request->options, "at", "the last backup")));
    TRY(servers_apply(lab, &server, &model));
    TRY(drop_old_mounts(lab, &model, id));
    return program_run(lab, &model, &server, WORDS("fill"), HOST_FAILED, effects, results);
}

static spark_status look_at(spark_lab *lab, int64_t id, struct model *model,
                            struct server_look *look)
{
    TRY(model_load_now(lab, model));
    *look = (struct server_look){.server = model_find(&model->servers, id)};
    if (!look->server)
        return lab_fail(lab, BUSY, "the server has just been removed");
    return execute_on(lab, &look->server->host, NULL, plan_look, look, NULL);
}

static spark_status enroll_if_new(spark_lab *lab, struct spark_request *request, int64_t id)
{
    const char *address = option_text(request->options, "address");
    struct server_look look = {0};
    AUTO(model, model);

    spark_status status = look_at(lab, id, &model, &look);
    if (!look.server || (status != SPARK_OK && lab->error.reason != HOST_FAILED))
        return status;
    lab->error = (struct error){0};

    const struct host *host = &look.server->host;
    bool moves = address && !streq(address, host->alias ? host->alias : host->address);
    if (status == SPARK_OK && look.has_files && moves)
        return lab_fail(lab, UNSAFE, "%s still answers, and has its files; switch it off first",
                        host->name);

    bool is_same = status == SPARK_OK && !moves;
    return is_same && look.is_enrolled ? SPARK_OK : enroll_anew(lab, request, look.server, is_same);
}

spark_status restore_server(spark_lab *lab, struct spark_request *request, int64_t id,
                            json_t *results)
{
    struct server_look look;
    AUTO(model, model);

    TRY(enroll_if_new(lab, request, id));
    TRY(look_at(lab, id, &model, &look));
    if (!look.has_files)
        return fill(lab, request, id, results);
    return json_push(results,
                     json_pack("{ss ss ss s[] s[]}", "server", look.server->host.name, "result",
                               "unchanged", "detail", "it has its files", "problems", "notes"),
                     &lab->error);
}
