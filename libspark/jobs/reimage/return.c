/* The steps that bring a node back: configure, verify, and service. */
#include <inttypes.h>
#include <stdio.h>

#include "jobs/enroll/enroll.h"
#include "jobs/reimage/seed.h"
#include "jobs/reimage/steps.h"
#include "plan/node.h"
#include "plan/reimage/trial.h"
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

static void fail_jobs_behind(struct run *run, enum job_step step)
{
    EACH_AT (job, run, step)
        if (job->row.is_pending)
            job_fail(job, "%s", *job->row.error ? job->row.error : "it has not taken the records");
}

spark_status step_configure(struct run *run)
{
    AUTO_EXECUTIONS(trims);

    TRY(enroll_new_systems(run));
    TRY(run_apply(run, STEP_CONFIGURE));
    fail_jobs_behind(run, STEP_CONFIGURE);
    TRY(run_on_nodes(run, STEP_CONFIGURE, NULL, plan_discard, NULL, &trims));
    run_fail_jobs(run, &trims);
    return run_move(run, STEP_CONFIGURE, STEP_VERIFY);
}

/* The try of one user's home from one node. */
struct trial {
    struct job *job;
    const struct server *server;
    const struct user *user;
    int tries;
    bool is_over;
    struct home_trial home;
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

static spark_status add_write(struct run *run, struct trial *trial, executions *list)
{
    const struct node *node = job_node(run, trial->job);
    char id[RANDOM_ID_SIZE];

    trial->home =
        (struct home_trial){.login = trial->user->login,
                            .uid = user_uid_on(trial->user, &node->host),
                            .gid = trial->user->gid,
                            .prefix = lab_setting(run->lab, "lab.prefix"),
                            .transport = node_transport(node, trial->server),
                            .needs_users_ticket = !streq(trial->server->security, "sys") &&
                                                  !trial->server->has_own_realm,
                            .security = trial->server->security,
                            .homes = trial->server->homes};
    TRY(random_id(id, &run->lab->error));
    (void)snprintf(trial->home.file, sizeof(trial->home.file), ".sparklab-verify-%" PRId64 ".%s",
                   trial->job->node_id, id);
    return executions_add(run->lab, list, &node->host, plan_home_write, &trial->home, NULL);
}

static void take_write(const struct run *run, struct trial *trial, const struct execution *write)
{
    trial->is_over = true;
    if (write->failure)
        job_fail(trial->job, "%s; `sparklab doctor %s` may say why", buffer_text(&write->detail),
                 write->host->name);
    else if (trial->home.is_unwritable && choose_user(run, trial))
        trial->is_over = false;
    else if (trial->home.is_unwritable)
        job_fail(
            trial->job,
            "the homes that were tried on %s are full or not writable; `sparklab doctor` may say why",
            trial->server->host.name);
}

static spark_status write_homes(struct run *run, trials *list)
{
    for (int attempt = 0; attempt < TRIAL_LIMIT; attempt++) {
        AUTO_EXECUTIONS(writes);
        size_t next = 0;
        EACH (trial, list)
            if (!trial->is_over)
                TRY(add_write(run, trial, &writes));
        TRY(executions_run(run->lab, "verifying", &writes));
        EACH (trial, list)
            if (!trial->is_over)
                take_write(run, trial, writes.items[next++]);
    }
    return SPARK_OK;
}

/* One connection for each server, however many nodes there are. It also removes the files. */
static void confirm_writes(struct run *run, const trials *list, const struct server *server)
{
    spark_lab *lab = run->lab;
    struct home_trial *chain = NULL;

    EACH (trial, list) {
        if (trial->server != server)
            continue;
        trial->home.next = chain;
        chain = &trial->home;
    }

    bool has_answered =
        !chain || execute_on(lab, &server->host, NULL, plan_home_arrivals, chain, NULL) == SPARK_OK;
    EACH (trial, list) {
        const struct home_trial *home = &trial->home;
        if (trial->server != server || !home->how || job_has_failed(trial->job))
            continue;
        if (!has_answered)
            job_fail(trial->job, "%s", lab->error.message);
        else if (!home->has_arrived)
            job_fail(trial->job, "what %s wrote there is not on %s under that uid", home->login,
                     server->host.name);
    }
    for (; chain; chain = chain->next)
        if (chain->has_left_files)
            lab_warn(lab, "%s: cannot remove all of %s/%s/%.*s.*", server->host.name, chain->homes,
                     chain->login, (int)(strrchr(chain->file, '.') - chain->file), chain->file);
}

static spark_status list_trials(struct run *run, struct job *job, trials *list)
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
        struct trial trial = {.job = job, .server = server};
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
        if (trial->home.how)
            buffer_printf(&text, "%s wrote to %s over %s, %s", trial->user->login,
                          trial->server->host.name, trial->home.transport, trial->home.how);
        else
            buffer_printf(&text, "mounted from %s over %s; a write would need the ticket of %s",
                          trial->server->host.name, trial->home.transport, trial->user->login);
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
        TRY(list_trials(run, job, &list));
    TRY(write_homes(run, &list));
    EACH (server, &run->desired.model.servers)
        confirm_writes(run, &list, server);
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
