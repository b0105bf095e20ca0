/* The steps that bring a node back: configure, verify, and service. */
#include <inttypes.h>
#include <stdio.h>

#include "jobs/enroll/enroll.h"
#include "jobs/reimage/seed.h"
#include "jobs/reimage/steps.h"
#include "plan/node.h"
#include "policy/access.h"

enum {
    /* So many users are tried while their homes are full or closed. */
    TRIAL_LIMIT = 3
};

static spark_status enroll_new_systems(struct run *run)
{
    spark_lab *lab = run->lab;
    AUTO_ENROLLMENTS(list);

    EACH_AT (job, run, STEP_CONFIGURE) {
        TRY(seed_remove(lab, job));
        if (!job->row.is_enrolled && !job_uses(job, "reset"))
            TRY(vector_add(&list, &lab->error,
                           (struct enrollment){.host = job_node(run, job)->host}));
    }
    if (!list.count)
        return SPARK_OK;
    TRY(nodes_contact(lab, &list, NULL));
    EACH (enrollment, &list) {
        TRY(node_record_enrollment(lab, run->effects, enrollment, true));
        if (enrollment->failure)
            job_fail(run_job_of(run, &enrollment->host), "%s", buffer_text(&enrollment->detail));
    }
    return SPARK_OK;
}

static void fail_jobs_behind(struct run *run, enum step step)
{
    EACH_AT (job, run, step)
        if (job->row.is_pending)
            job_fail(job, "%s", *job->row.error ? job->row.error : "it has not taken the records");
}

spark_status step_configure(struct run *run)
{
    AUTO_HOST_TASKS(trims);

    TRY(enroll_new_systems(run));
    TRY(run_apply(run, STEP_CONFIGURE));
    fail_jobs_behind(run, STEP_CONFIGURE);
    TRY(run_on_nodes(run, STEP_CONFIGURE, NULL, "node/trim.sh", "trim_disk\nsay end ''", &trims));
    run_fail_jobs(run, &trims);
    return run_move(run, STEP_CONFIGURE, STEP_VERIFY);
}

/* The try of one user's home from one node. */
struct trial {
    struct job *job;
    const struct server *server;
    const char *transport;
    const struct user *user;
    int tries;
    bool is_over;
    char file[96];
    char how[64];
};

typedef VECTOR(struct trial) trials;

static void trials_free(trials *list)
{
    free(list->items);
}

/* The next of those who may use the node and have their home on the server. */
static bool choose_user(const struct run *run, struct trial *trial)
{
    const struct model *model = &run->desired.model;
    const struct node *node = job_node(run, trial->job);

    EACH_MEMBER (position, &node->users->users) {
        const struct user *user = &model->users.items[position];
        if (user->server == trial->server && (!trial->user || user > trial->user) &&
            user_local_standing(user, &node->host) != LOCAL_CLASH) {
            trial->user = user;
            return trial->tries++ < TRIAL_LIMIT;
        }
    }
    return false;
}

static void describe_trial(const struct trial *trial, struct script *script)
{
    script_set(script, "login", trial->user->login);
    script_set_number(script, "uid", trial->user->uid);
    script_set_number(script, "gid", trial->user->gid);
    script_set(script, "transport", trial->transport);
    script_set(script, "security", trial->server->security);
    script_set(script, "homes", trial->server->homes);
    script_set(script, "file", trial->file);
}

static spark_status add_write(struct run *run, struct trial *trial, host_tasks *list)
{
    char id[RANDOM_ID_SIZE];
    struct script *script;

    TRY(random_id(id, &run->lab->error));
    (void)snprintf(trial->file, sizeof(trial->file), ".sparklab-verify-%" PRId64 ".%s",
                   trial->job->node_id, id);
    TRY(job_add_task(run, trial->job, list, "node/mounts.sh reimage/verify.sh", &script));
    describe_trial(trial, script);
    buffer_add(&script->text, "write_home\n");
    return SPARK_OK;
}

static void take_write(const struct run *run, struct trial *trial, const struct host_task *task)
{
    const char *how = reply_fact(&task->reply, "wrote");

    trial->is_over = true;
    if (task->failure)
        job_fail(trial->job, "%s; `sparklab doctor %s` may say why", buffer_text(&task->detail),
                 task->host->name);
    else if (how)
        (void)snprintf(trial->how, sizeof(trial->how), "%s", how);
    else if (reply_fact(&task->reply, "unwritable") && choose_user(run, trial))
        trial->is_over = false;
    else if (streq(trial->server->security, "sys"))
        job_fail(
            trial->job,
            "the homes that were tried on %s are full or not writable; `sparklab doctor` may say why",
            trial->server->host.name);
}

static spark_status write_homes(struct run *run, trials *list)
{
    for (int attempt = 0; attempt < TRIAL_LIMIT; attempt++) {
        AUTO_HOST_TASKS(writes);
        EACH (trial, list)
            if (!trial->is_over)
                TRY(add_write(run, trial, &writes));
        TRY(host_tasks_run(run->lab, "verifying", &writes));
        const struct host_task *task = writes.items;
        EACH (trial, list)
            if (!trial->is_over)
                take_write(run, trial, task++);
    }
    return SPARK_OK;
}

/* One connection for each server, however many nodes there are. It also removes the files. */
static spark_status confirm_writes(struct run *run, const trials *list, const struct server *server)
{
    AUTO_SCRIPT(script, run->lab);
    AUTO(reply, reply);
    AUTO_STRINGS(arrived);
    bool is_needed = false;

    script_include(&script, "host/common.sh reimage/verify.sh");
    EACH (trial, list) {
        if (trial->server != server)
            continue;
        describe_trial(trial, &script);
        buffer_add(&script.text, "confirm_write\n");
        is_needed = true;
    }
    buffer_add(&script.text, "say end ''\n");

    bool has_answered =
        !is_needed || host_task_run(run->lab, &server->host, &script, &reply) == SPARK_OK;
    EACH (note, &reply.notes)
        lab_warn(run->lab, "%s: %s", server->host.name, *note);
    TRY(reply_facts(&reply, "arrived", &arrived, &run->lab->error));
    EACH (trial, list) {
        if (trial->server != server || !*trial->how || job_has_failed(trial->job))
            continue;
        if (!has_answered)
            job_fail(trial->job, "%s", run->lab->error.message);
        else if (!strings_contain(&arrived, trial->file))
            job_fail(trial->job, "what %s wrote there is not on %s under that uid",
                     trial->user->login, server->host.name);
    }
    return SPARK_OK;
}

static spark_status plan_trials(struct run *run, struct job *job, trials *list)
{
    const struct node *node = job_node(run, job);
    const char *name = node->host.name;

    if (streq(node->state, "quarantined"))
        job_fail(job, "it is quarantined, so it gets no exports; run `sparklab node resume %s`",
                 name);
    else if (!node->in_maintenance)
        job_fail(job, "a user has had root on it since the install; pass --restart");
    else if (node_closed_because(node))
        job_fail(job, "%s; see `sparklab status`", node_closed_because(node));
    else if (node->users->user_count && run->desired.model.servers.count && !node_is_served(node))
        job_fail(job, "it gets no exports; see `sparklab status`");
    EACH (server, &run->desired.model.servers) {
        struct trial trial = {
            .job = job, .server = server, .transport = node_transport(node, server)};
        if (!job_has_failed(job) && choose_user(run, &trial))
            TRY(vector_add(list, &run->lab->error, trial));
    }
    return SPARK_OK;
}

static spark_status record_trials(struct run *run, struct job *job, const trials *list)
{
    spark_lab *lab = run->lab;
    AUTO_BUFFER(text);

    EACH (trial, list) {
        if (trial->job != job)
            continue;
        buffer_add(&text, text.length ? "; " : "");
        if (*trial->how)
            buffer_printf(&text, "%s wrote to %s over %s, %s", trial->user->login,
                          trial->server->host.name, trial->transport, trial->how);
        else
            buffer_printf(&text, "mounted from %s over %s; a write would need the ticket of %s",
                          trial->server->host.name, trial->transport, trial->user->login);
    }
    if (!text.length)
        lab_warn(lab, "%s: nobody with a home may use it, so no write was tried", job->row.name);
    TRY(job_move(run, job, STEP_SERVICE));
    TRY(job_hold(run, job, false));
    return journal_add(lab, "node.verify", job->row.name, "%s",
                       text.length ? buffer_text(&text)
                                   : "no write was tried: nobody with a home may use it");
}

spark_status step_verify(struct run *run)
{
    CLEANUP(trials_free) trials list = {0};

    EACH_AT (job, run, STEP_VERIFY)
        TRY(job_hold(run, job, true));
    TRY(run_apply(run, STEP_VERIFY));
    fail_jobs_behind(run, STEP_VERIFY);
    EACH_AT (job, run, STEP_VERIFY)
        TRY(plan_trials(run, job, &list));
    TRY(write_homes(run, &list));
    EACH (server, &run->desired.model.servers)
        TRY(confirm_writes(run, &list, server));
    EACH_AT (job, run, STEP_VERIFY)
        TRY(record_trials(run, job, &list));
    return SPARK_OK;
}

/* A node that misses this apply is pending like any other, and the next one opens its logins. */
spark_status step_service(struct run *run)
{
    TRY(run_apply(run, STEP_SERVICE));
    EACH_AT (job, run, STEP_SERVICE)
        TRY(job_finish(run, job, "done"));
    return SPARK_OK;
}
