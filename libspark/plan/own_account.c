#include "plan/own_account.h"

#include "plan/authorized_keys.h"
#include "plan/logins.h"
#include "plan/processes.h"
#include "policy/hosts.h"
#include "steps/files.h"
#include "steps/programs.h"

/* By this it is known. templates/reimage/setup.sh makes the same account. */
#define OWN_HOME "/var/lib/sparklab-account"

enum {
    HOME_COLUMN = 5
};

static const char *fact_entry(struct plan *plan)
{
    struct pieces lines = plan_lines(plan, fact_file(plan, "/etc/passwd").text);

    EACH (line, &lines)
        if (after_prefix(*line, OWN_ACCOUNT ":"))
            return *line;
    return "";
}

bool fact_has_own_account(struct plan *plan)
{
    return streq(piece_at(plan_columns(plan, fact_entry(plan), ':'), HOME_COLUMN), OWN_HOME);
}

bool plan_own_account(struct plan *plan)
{
    if (*fact_entry(plan))
        return plan_refuse(plan, "it has an account " OWN_ACCOUNT " that sparklab has not made: "
                                 "rename that, or name it with --ssh-user if it has sudo");
    plan_change(plan, "the account " OWN_ACCOUNT);
    /*
     * Without PAM, sshd takes the usual ! for a locked account. From uid 1000 on it would count as
     * a person's, and a site's UID_MIN can put system accounts there.
     */
    (void)plan_run(plan, "make the account " OWN_ACCOUNT, 0,
                   WORDS("useradd", "--system", "--gid", "65534", "--create-home", "--home-dir",
                         OWN_HOME, "--key", "HOME_MODE=0700", "--key", "SYS_UID_MAX=999", "--shell",
                         "/bin/bash", "--password", "*", OWN_ACCOUNT));
    return plan_is_sound(plan);
}

static bool put_sshd_file(struct plan *plan, const char *text)
{
    return plan_file(plan, (struct wanted_file){"sshd", OWN_ACCOUNT_SSHD, .text = text},
                     &(struct activation){.activate = plan_reload_sshd, .keeps_new = !text});
}

bool plan_own_account_allowed(struct plan *plan)
{
    (void)plan_group(plan, "sshd", NULL);

    struct sshd_config config = fact_sshd_config(plan);
    const char *text = sshd_allowing(plan, &config, "User " OWN_ACCOUNT, "*");
    if (text)
        (void)plan_sshd_include(plan, &config);
    return put_sshd_file(plan, text);
}

void plan_no_own_account(struct plan *plan)
{
    struct authorized_keys keys = fact_authorized_keys(plan, OWN_ACCOUNT);

    if (planned_file(plan, OWN_ACCOUNT_SSHD).exists &&
        !planned_file(plan, SSHD_FOLDER "/sparklab.conf").exists)
        (void)plan_remove_marked_lines(plan, SSHD_CONFIG);
    if (!put_sshd_file(plan, NULL))
        return;
    plan_change(plan, "the account " OWN_ACCOUNT " is removed");
    plan_remove(plan, OWN_ACCOUNT_RULES);
    plan_remove(plan, keys.path);
    /* This very run may be logged in to it. */
    (void)plan_run(plan, "remove the account " OWN_ACCOUNT, 0,
                   WORDS("userdel", "--force", OWN_ACCOUNT));
    (void)plan_run(plan, "remove " OWN_HOME, 0,
                   WORDS("rm", "-rf", "--one-file-system", "--", OWN_HOME));
}
