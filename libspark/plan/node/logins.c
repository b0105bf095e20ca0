/* Who may log in, with which keys, and who may use sudo. */
#include <strings.h>

#include "plan/local_accounts.h"
#include "plan/node/parts.h"
#include "steps/programs.h"

#define SSHD_CONFIG "/etc/ssh/sshd_config"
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

static bool includes_folder(struct plan *plan, const char *config)
{
    struct pieces lines = plan_lines(plan, config);

    EACH (line, &lines) {
        const char *rest = *line + strspn(*line, BLANKS);
        if (strncasecmp(rest, "Include", strlen("Include")) != 0)
            continue;
        rest = piece_at(plan_words(plan, rest, BLANKS), 1);
        if (after_prefix(rest, SSHD_CONFIG ".d/") || after_prefix(rest, "sshd_config.d/"))
            return true;
    }
    return false;
}

static bool has_pam_off(struct output settings)
{
    return strstr(settings.out, "\nusepam no");
}

/* Asking sshd costs as much as all other checks together, so it waits until the site's files
 * change. */
static void check_sshd_obeys(struct plan *plan, const struct wanted_node *node)
{
    (void)plan_group(plan, "sshd-check", NULL);

    struct file config = fact_file(plan, SSHD_CONFIG);
    struct files additions = fact_folder(plan, LOOK_TEXT, SSHD_CONFIG ".d");
    AUTO_BUFFER(basis);

    buffer_add(&basis, config.text);
    EACH (file, &additions)
        if (!wanted_file_at(&node->state, plan_text(plan, SSHD_CONFIG ".d/%s", file->name)))
            buffer_printf(&basis, "\n%s %zu\n%s", file->name, file->length, file->text);
    /* The fault may have been mended in a file that these include. */
    if (has_pam_off(fact_run_once(plan, "sshd", plan_keep(plan, &basis), 0, WORDS("sshd", "-T"))) &&
        has_pam_off(fact_run(plan, 0, NULL, WORDS("sshd", "-T"))))
        plan_problem(
            plan, "sshd has UsePAM off, so nothing limits who logs in: turn it on in " SSHD_CONFIG);
    else if (config.is_known && !includes_folder(plan, config.text))
        plan_problem(plan,
                     SSHD_CONFIG " does not include sshd_config.d, so users' keys do not work");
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
    (void)plan_topic(plan, &node->state, "sshd", &of_sshd);
    check_sshd_obeys(plan, node);
    return !plan_has_failed(plan, "sudoers", NULL) && !plan_has_failed(plan, "logins", NULL);
}

void plan_no_logins(struct plan *plan, const struct wanted_node *node)
{
    for (size_t i = 0; i < ARRAY_SIZE(pam_files); i++)
        if (!plan_group(plan, "logins", pam_files[i]) ||
            !plan_remove_marked_lines(plan, pam_files[i]))
            return;
    (void)plan_no_topic(plan, &node->state, "sudoers", NULL);
    (void)plan_no_topic(plan, &node->state, "sshd", &of_sshd);
    (void)plan_no_topic(plan, &node->state, "keys", NULL);
    (void)plan_no_topic(plan, &node->state, "logins", NULL);
}
