#include "jobs/enroll/enroll.h"

#include "apply/local_accounts.h"
#include "apply/management.h"
#include "apply/results.h"
#include "base/options.h"
#include "base/text.h"
#include "jobs/enroll/login.h"
#include "remote/keys.h"
#include "store/change.sql.h"
#include "store/enrollment.sql.h"

struct enroll_run {
    spark_lab *lab;
    const spark_option *options;
    struct enrollment_order order;
    enrollments *list;
    struct fleet fleet;
    struct first_login login;
    struct buffer password;
    struct buffer public_key;
};

void enrollments_free(enrollments *list)
{
    EACH (enrollment, list) {
        buffer_free(&enrollment->detail);
        buffer_free(&enrollment->new_key);
        buffer_free(&enrollment->ssh_user);
        buffer_free(&enrollment->managers);
        buffer_free(&enrollment->cause);
        management_free(&enrollment->management);
        findings_free(&enrollment->look.findings);
        ssh_route_free(&enrollment->route);
        execution_free(&enrollment->execution);
    }
    free(list->items);
}

static void run_free(struct enroll_run *run)
{
    fleet_close(&run->fleet);
    first_login_free(&run->login);
    buffer_free(&run->password);
    buffer_free(&run->public_key);
}

static void plan_host(struct plan *plan, void *data)
{
    struct enrollment *enrollment = data;
    struct enrollment_order order = enrollment->run->order;

    if (enrollment->cause.length) {
        if (enrollment->refuses_key)
            explain_refused_key(plan, &enrollment->management);
        plan_management_undone(plan, &enrollment->management);
        return;
    }
    order.new_machine = enrollment->new_machine;
    order.management = enrollment->host.address ? &enrollment->management : NULL;
    order.peer_address = enrollment->execution.job.peer_address;
    order.managers = buffer_text(&enrollment->managers);
    plan_enrollment(plan, &order, &enrollment->look);
}

static spark_status start(struct enroll_run *run, struct enrollment *enrollment)
{
    spark_lab *lab = run->lab;
    const struct host *host = &enrollment->host;
    struct execution *execution = &enrollment->execution;

    buffer_truncate(&enrollment->detail, 0);
    buffer_truncate(&enrollment->managers, 0);
    TRY(management_accounts(lab, host, &enrollment->managers));
    TRY(random_id(enrollment->new_machine, &lab->error));
    execution_free(execution);
    execution_init(execution, lab, host, plan_host, enrollment);
    execution->talk.plan.lock = HOST_LOCK;
    enrollment->management.account = host->ssh_user;
    enrollment->management.came_by_own_account = host->has_own_account;
    enrollment->management.public_key = buffer_text(&run->public_key);
    TRY(prepare_for_sudo(lab, enrollment, buffer_text(&run->password)));
    execution->owner = enrollment;
    fleet_address_job(&run->fleet, host, &execution->job);
    first_login_address_job(&run->login, enrollment);
    return execution_start(execution, run->fleet.pool);
}

static bool is_turned_away(const struct enrollment *enrollment)
{
    return enrollment->is_contacted && execution_was_turned_away(&enrollment->execution);
}

static spark_status contact_once(struct enroll_run *run, bool (*wanted)(const struct enrollment *))
{
    size_t total = 0;

    EACH (enrollment, run->list) {
        enrollment->is_contacted = wanted(enrollment);
        if (!enrollment->is_contacted)
            continue;
        TRY(start(run, enrollment));
        total++;
    }
    for (size_t done = 0; done < total;) {
        struct remote_job *job;
        lab_progress(run->lab, "enrolling", done, total);
        TRY(remote_pool_next(run->fleet.pool, &job, &run->lab->error));

        struct execution *execution = job->data;
        struct enrollment *enrollment = execution->owner;
        TRY(execution_go_on(execution, run->fleet.pool));
        done += execution->is_over;
        enrollment->host.needs_openssh = job->needs_openssh;
        enrollment->failure = job->outcome == REMOTE_KEY_SEEN ? NULL : execution->failure;
        if (enrollment->failure)
            buffer_add_buffer(&enrollment->detail, &execution->detail);
    }
    lab_progress(run->lab, "enrolling", total, total);
    return SPARK_OK;
}

static const struct enrollment *first_that(const struct enroll_run *run,
                                           bool (*test)(const struct enrollment *))
{
    EACH (enrollment, run->list)
        if (test(enrollment))
            return enrollment;
    return NULL;
}

/* On each host that `wanted` picks: looks at its key if none is pinned, else enrols it. */
static spark_status contact(struct enroll_run *run, bool (*wanted)(const struct enrollment *))
{
    int64_t deadline = 0;

    for (bool tries_again = true; tries_again; wanted = is_turned_away) {
        TRY(contact_once(run, wanted));

        const struct enrollment *first = first_that(run, is_turned_away);
        if (!first)
            break;
        TRY(wait_out_penalty(run->lab, &first->host, &deadline, &tries_again));
    }
    return SPARK_OK;
}

static bool is_trusted(const struct enrollment *enrollment)
{
    return !enrollment->failure;
}

static bool was_refused_login(const struct enrollment *enrollment)
{
    return enrollment->failure && enrollment->execution.job.outcome == REMOTE_LOGIN_FAILED;
}

static void add_way_out(const struct enroll_run *run, struct enrollment *enrollment)
{
    if (was_refused_login(enrollment))
        first_login_advise(&run->login, enrollment);
    else if (enrollment->failure && enrollment->execution.job.outcome == REMOTE_UNREACHABLE)
        buffer_printf(&enrollment->detail, "; check that it is on, and answers SSH at %s",
                      enrollment->host.address);
    else
        advise_on_sudo(enrollment);
}

/* Tries again where sudo has refused. */
static spark_status satisfy_sudo(struct enroll_run *run)
{
    EACH (enrollment, run->list)
        enrollment->management.needs_terminal |= sudo_wants_terminal(enrollment);
    TRY(contact(run, sudo_wants_terminal));

    const struct enrollment *refused = first_that(run, sudo_wants_password);
    if (!refused || (!run->password.length &&
                     !lab_ask_secret(run->lab, &run->password, "Password of %s for sudo on %s: ",
                                     refused->host.ssh_user, refused->host.name)))
        return SPARK_OK;
    EACH (enrollment, run->list)
        enrollment->management.needs_password |= sudo_wants_password(enrollment);
    return contact(run, sudo_wants_password);
}

/* One that has fallen silent would only cost a second timeout. */
static bool is_half_done(const struct enrollment *enrollment)
{
    return enrollment->failure && enrollment->execution.talk.is_over &&
           (enrollment->refuses_key || enrollment->management.has_made_account ||
            enrollment->management.has_added_key || enrollment->management.has_changed_sudoers);
}

static bool is_taken_back(const struct enrollment *enrollment)
{
    return enrollment->cause.length;
}

/* Comes in as the person again, to find the cause and to leave no way in behind. */
static spark_status take_back_failures(struct enroll_run *run)
{
    EACH (enrollment, run->list)
        if (is_half_done(enrollment))
            buffer_add_buffer(&enrollment->cause, &enrollment->detail);
    TRY(contact(run, is_taken_back));
    EACH (enrollment, run->list) {
        struct buffer *cause = &enrollment->cause;
        if (!is_taken_back(enrollment))
            continue;
        if (!enrollment->execution.talk.is_over)
            buffer_add(cause, "; sparklab's key and sudo rule could not be taken back");
        if (enrollment->detail.length)
            buffer_printf(cause, "; %s", buffer_text(&enrollment->detail));
        if (enrollment->refuses_key && enrollment->management.has_made_account)
            buffer_printf(
                cause, "; sparklab needs no account of its own if %s has sudo without a password",
                enrollment->host.ssh_user);
        buffer_truncate(&enrollment->detail, 0);
        buffer_add_buffer(&enrollment->detail, cause);
        TRY(buffer_check(&enrollment->detail, &run->lab->error));
        enrollment->failure = "failed";
    }
    return SPARK_OK;
}

static bool starts_over(const struct enrollment *enrollment)
{
    return enrollment->starts_over;
}

/* One password is asked for, and tried on every host that wants one. */
static spark_status contact_with_passwords(struct enroll_run *run)
{
    TRY(contact(run, is_trusted));
    EACH (enrollment, run->list) {
        enrollment->starts_over = enrollment->host.has_own_account &&
                                  (was_refused_login(enrollment) || did_not_start(enrollment));
        enrollment->host.has_own_account &= !enrollment->starts_over;
    }
    TRY(contact(run, starts_over));
    EACH (enrollment, run->list)
        enrollment->route.needs_questions = was_refused_login(enrollment);
    if (first_that(run, was_refused_login))
        TRY(contact(run, was_refused_login));
    TRY(satisfy_sudo(run));
    EACH (enrollment, run->list)
        add_way_out(run, enrollment);
    return SPARK_OK;
}

spark_status enroll_hosts(spark_lab *lab, struct enrollment_order role, enrollments *list,
                          const spark_option *options)
{
    CLEANUP(run_free)
    struct enroll_run run = {.lab = lab, .options = options, .order = role, .list = list};
    AUTO(lab_row, row);

    TRY(db_lab(lab, &row));
    TRY(fleet_public_key(lab, &run.public_key));
    run.order.lab_id = row.lab_id;
    run.order.takes_over = option_flag(options, "force");
    run.order.may_install = !option_flag(options, "no-install");
    TRY(fleet_open(run.lab, &run.fleet));
    EACH (enrollment, list)
        enrollment->run = &run;
    run.login = (struct first_login){.lab = lab,
                                     .options = options,
                                     .list = list,
                                     .fleet = &run.fleet,
                                     .password = &run.password};
    TRY(first_login_prepare(&run.login));
    TRY(find_routes(&run.login));
    TRY(contact(&run, lacks_host_key));
    TRY(trust_host_keys(&run.login));
    TRY(contact_with_passwords(&run));
    TRY(prove_enrollments(lab, list));
    TRY(take_back_failures(&run));
    EACH (enrollment, list)
        enrollment->host.has_own_account = enrollment->management.uses_own_account;
    return SPARK_OK;
}

spark_status record_enrollment(spark_lab *lab, struct effects *effects,
                               const struct enrollment *enrollment)
{
    const struct host *host = &enrollment->host;
    AUTO_BUFFER(fingerprint);
    bool changed;

    if (host->host_key)
        TRY(ssh_key_fingerprint(host->host_key, &fingerprint, &lab->error));
    TRY(db_host_enroll(lab, host->id, host->is_server ? "server.enroll" : "node.enroll",
                       host->ssh_user, host->port, host->host_key, buffer_text(&fingerprint),
                       enrollment->look.machine, enrollment->execution.job.peer_address,
                       host->has_own_account));
    TRY(db_host_set_route(lab, host->id, host->is_server ? "server.set" : "node.set", host->address,
                          host->proxy, host->proxy_user, host->needs_openssh));
    EACH (text, &enrollment->look.addresses) {
        struct address address;
        struct error ignored;
        if (address_parse(*text, &address, &ignored) == SPARK_OK)
            TRY(db_host_add_own_address(lab, host->id, address.text));
    }
    TRY(record_host_accounts(lab, host->id, &enrollment->look.findings, true, &changed));
    TRY(integers_add(&effects->hosts_to_check, host->id, &lab->error));
    return report_host(lab, effects, host->name, host->is_server, NULL, NULL,
                       &enrollment->execution.talk.plan.log);
}
