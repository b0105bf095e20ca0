/* What sudo wants at the first contact, which only its refusals tell. */
#include "base/template.h"
#include "jobs/enroll/enroll.h"
#include "policy/hosts.h"
#include "steps/wanted.h"

enum {
    NOT_FOUND = 127
};

bool did_not_start(const struct enrollment *enrollment)
{
    return enrollment->failure && enrollment->execution.job.outcome == REMOTE_EXITED &&
           !enrollment->execution.talk.is_greeted;
}

static bool was_refused_sudo(const struct enrollment *enrollment)
{
    const struct remote_job *job = &enrollment->execution.job;

    return did_not_start(enrollment) && job->exit_status != NOT_FOUND &&
           (enrollment->management.needs_password || strstr(buffer_text(&job->err), "sudo"));
}

/* Its translations keep that word. */
bool sudo_wants_terminal(const struct enrollment *enrollment)
{
    return enrollment->host.address && was_refused_sudo(enrollment) &&
           strcasestr(buffer_text(&enrollment->execution.job.err), " tty");
}

bool sudo_wants_password(const struct enrollment *enrollment)
{
    return enrollment->host.address && was_refused_sudo(enrollment) &&
           !sudo_wants_terminal(enrollment);
}

static spark_status render_rules(spark_lab *lab, const char *account, struct buffer *rules)
{
    buffer_truncate(rules, 0);
    return template_render(lab_setting(lab, "lab.templates"), "config/sudoers-management",
                           VALUES({"ssh_user", account}), rules, &lab->error);
}

spark_status prepare_for_sudo(spark_lab *lab, struct enrollment *enrollment, const char *password)
{
    struct management *management = &enrollment->management;

    enrollment->execution.sudo_password = management->needs_password ? password : NULL;
    enrollment->execution.sudo_needs_terminal = management->needs_terminal;
    if (!enrollment->host.address)
        return SPARK_OK;
    TRY(render_rules(lab, enrollment->host.ssh_user, &management->rules));
    return render_rules(lab, OWN_ACCOUNT, &management->own_rules);
}

void advise_on_sudo(struct enrollment *enrollment)
{
    struct buffer *detail = &enrollment->detail;

    if (sudo_wants_terminal(enrollment))
        buffer_printf(detail, "; add `Defaults:%s !requiretty` to its sudoers",
                      enrollment->host.ssh_user);
    else if (was_refused_sudo(enrollment))
        buffer_printf(detail, "; the account must be allowed to use sudo, and %s",
                      enrollment->management.needs_password ? "the password must be its own"
                                                            : "its password needs a terminal");
    else if (did_not_start(enrollment))
        buffer_add(detail, "; it needs sudo and perl, an account whose login shell runs commands, "
                           "and no ForceCommand in sshd_config");
}
