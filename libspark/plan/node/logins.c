/* Who may log in, with which keys, and who may use sudo. */
#include "plan/logins.h"
#include "plan/accounts.h"
#include "plan/local_accounts.h"
#include "plan/node/parts.h"
#include "plan/own_account.h"
#include "steps/programs.h"

#define ALLOW_FILE SSHD_FOLDER "/sparklab-allow.conf"
#define SAID_FILE HOST_STATE "/checked/logins"
#define BLANKS " \t\r"

static const char *const pam_files[] = {
    "/etc/pam.d/atd",   "/etc/pam.d/cron", "/etc/pam.d/gdm-password", "/etc/pam.d/lightdm",
    "/etc/pam.d/login", "/etc/pam.d/sddm", "/etc/pam.d/sshd",         "/etc/pam.d/xrdp-sesman"};

static const struct activation of_sudoers = {.vet = vet_sudoers};
static const struct activation of_sshd = {.activate = plan_reload_sshd};

static bool is_account_rule(const char *line)
{
    const char *rest = after_prefix(line + (*line == '-'), "account");

    return (rest && strspn(rest, BLANKS)) ||
           (after_prefix(line, "@include") && strstr(line, "common-account"));
}

/* The lines go before all other account rules, since those may end the stack early. */
static void hook_pam(struct plan *plan, const char *path, const char *ours)
{
    struct file file = planned_file(plan, path);
    struct pieces lines = plan_lines(plan, without_marked_lines(plan, file.text));
    AUTO_BUFFER(edited);

    if (!S_ISREG(file.mode))
        return;
    EACH (line, &lines) {
        if (ours && is_account_rule(*line))
            buffer_add(&edited, TAKE(ours));
        buffer_add(&edited, *line);
        buffer_add_char(&edited, '\n');
    }
    if (ours)
        (void)plan_refuse(plan, "%s has no account rules to put the login rules before", path);
    else
        (void)plan_edit(plan, path, plan_keep(plan, &edited));
}

/* The files of the topic, and the one that follows from the site's. */
static struct file_list sshd_files(struct plan *plan, const struct wanted_node *node,
                                   const char *allowing)
{
    struct file_list wanted = files_of_topic(plan, &node->state, "sshd");
    struct file_list files = {0};

    EACH (file, &wanted)
        plan_append(plan, &files, *file);
    plan_append(plan, &files, (struct wanted_file){"sshd", ALLOW_FILE, .text = allowing});
    return files;
}

/* Whether the steps so far change what sshd would say of a user. */
static bool changes_accounts(struct plan *plan, const char *sample)
{
    static const char nsswitch[] = "/etc/nsswitch.conf";

    return !streq(fact_file(plan, nsswitch).text, planned_file(plan, nsswitch).text) ||
           (!sample && fact_sample_user(plan, planned_file(plan, LAB_GROUP_FILE).text));
}

static const char *basis_of(struct plan *plan, const struct sshd_config *config,
                            struct file_list files, const char *sample)
{
    AUTO_BUFFER(basis);

    buffer_add(&basis, sample ? "a user\n" : "nobody\n");
    EACH (line, &config->lines)
        buffer_printf(&basis, "%s %s %s\n", line->file, line->keyword, line->value);
    EACH (file, &files)
        buffer_add(&basis, file->text ? file->text : "");
    return plan_keep(plan, &basis);
}

/* Once, by the command that brings it about. After that, doctor says so. */
static void note_warnings(struct plan *plan, struct pieces warnings)
{
    const char *said = fact_file(plan, SAID_FILE).text;
    AUTO_BUFFER(all);

    EACH (warning, &warnings) {
        buffer_printf(&all, "%s\n", *warning);
        if (!strstr(said, *warning))
            plan_note(plan, "%s", *warning);
    }
    plan_remember(plan, SAID_FILE, 0600, all.length ? plan_keep(plan, &all) : NULL);
}

/* Asking sshd costs as much as all other checks together, so its answer is kept. */
static void check_sshd(struct plan *plan, const struct sshd_config *config, const char *basis,
                       const char *sample)
{
    const char *const *command = sshd_settings_command(plan, sample);
    struct output answer = fact_run_once(plan, "sshd", basis, 0, command);
    struct login_obstacles found = fact_login_obstacles(plan, config, answer.out, sample);

    /* The answer may have been for another user, or from another sshd. */
    if (found.failure) {
        answer = fact_run(plan, 0, NULL, command);
        found = fact_login_obstacles(plan, config, answer.out, sample);
    }
    if (answer.status > 0)
        plan_problem(plan, "`sshd -T` cannot tell who may log in: %.300s", answer.err);
    else if (found.failure)
        plan_problem(plan, "%s", found.failure);
    note_warnings(plan, found.warnings);
}

static void plan_sshd(struct plan *plan, const struct wanted_node *node)
{
    (void)plan_group(plan, "sshd", NULL);

    struct sshd_config config = fact_sshd_config(plan);
    const char *allowing = sshd_allowing(plan, &config, "Group " LOGIN_GROUP, LOGIN_GROUP);
    struct file_list files = sshd_files(plan, node, allowing);
    bool changes = !files_are_right(plan, files);

    if (allowing && !streq(fact_file(plan, ALLOW_FILE).text, allowing))
        plan_note(plan,
                  "the lab's users are added to sshd's AllowUsers or AllowGroups (" ALLOW_FILE ")");
    changes |= plan_sshd_include(plan, &config);
    if (!plan_files(plan, files, &of_sshd) || !plan_group(plan, "sshd-check", NULL))
        return;

    const char *sample = fact_sample_user(plan, fact_file(plan, LAB_GROUP_FILE).text);
    changes |= changes_accounts(plan, sample);
    if (!changes || plan_is_waiting(plan) || (!plan->only_looks && !plan_look_again(plan)))
        check_sshd(plan, &config, basis_of(plan, &config, files, sample), sample);
}

static void plan_no_sshd(struct plan *plan, const struct wanted_node *node)
{
    struct file_list files = sshd_files(plan, node, NULL);

    EACH (file, &files)
        file->text = NULL;
    /* The Include stays for as long as sparklab's own way in needs it. */
    if (plan_group(plan, "sshd", NULL) &&
        (fact_file(plan, OWN_ACCOUNT_SSHD).exists || plan_remove_marked_lines(plan, SSHD_CONFIG)))
        (void)plan_files(plan, files,
                         &(struct activation){.activate = plan_reload_sshd, .keeps_new = true});
    plan_remember(plan, SAID_FILE, 0600, NULL);
}

bool plan_logins(struct plan *plan, const struct wanted_node *node)
{
    (void)plan_topic(plan, &node->state, "sudoers", &of_sudoers);
    (void)plan_topic(plan, &node->state, "keys", NULL);
    /* Without its file, pam_access would refuse everyone that it is asked about. */
    if (plan_topic(plan, &node->state, "logins", NULL))
        for (size_t i = 0; i < ARRAY_SIZE(pam_files); i++)
            if (plan_group(plan, "logins", pam_files[i]))
                hook_pam(plan, pam_files[i], node->pam_lines);
    plan_sshd(plan, node);
    return !plan_has_failed(plan, "sudoers", NULL) && !plan_has_failed(plan, "logins", NULL);
}

void plan_no_logins(struct plan *plan, const struct wanted_node *node)
{
    for (size_t i = 0; i < ARRAY_SIZE(pam_files); i++)
        if (!plan_group(plan, "logins", pam_files[i]) ||
            !plan_remove_marked_lines(plan, pam_files[i]))
            return;
    (void)plan_no_topic(plan, &node->state, "sudoers", NULL);
    plan_no_sshd(plan, node);
    (void)plan_no_topic(plan, &node->state, "keys", NULL);
    (void)plan_no_topic(plan, &node->state, "logins", NULL);
}
