#include "plan/management.h"

#include "base/names.h"
#include "plan/authorized_keys.h"
#include "plan/local_accounts.h"
#include "plan/own_account.h"
#include "policy/hosts.h"
#include "steps/files.h"
#include "steps/probe.h"

#define SUDOERS "/etc/sudoers"
#define RULES_FILE "/etc/sudoers.d/sparklab-management"

void management_free(struct management *management)
{
    buffer_free(&management->rules);
    buffer_free(&management->own_rules);
    buffer_free(&management->former_rules);
    buffer_free(&management->former_sudoers);
}

const char *management_login(const struct management *management)
{
    return management->uses_own_account ? OWN_ACCOUNT : management->account;
}

static const char *rules_file(const struct management *management)
{
    return management->uses_own_account ? OWN_ACCOUNT_RULES : RULES_FILE;
}

static void install_key(struct plan *plan, struct management *management,
                        const struct authorized_keys *keys)
{
    if (!keys->file.is_known || strstr(keys->file.text, management->public_key))
        return;
    if (keys->file.exists && !planned_file(plan, backup_of(plan, keys->path)).exists)
        plan_remember(plan, backup_of(plan, keys->path), 0600, keys->file.text);
    plan_change(plan, "%s", keys->path);
    plan_authorize(plan, keys, management->public_key);
    management->has_added_key |= !plan_is_waiting(plan);
}

/* After a take-over, nobody would look for them in sparklab's own account. */
static void remove_other_labs_keys(struct plan *plan, const struct authorized_keys *keys,
                                   const char *public_key)
{
    struct pieces lines = plan_lines(plan, keys->file.text);

    EACH (line, &lines) {
        const char *comment = word_at(plan, *line, 2);
        const char *lab_id = after_prefix(comment, "sparklab-");
        if (!lab_id || lab_id[strspn(lab_id, "0123456789abcdef")] ||
            streq(comment, word_at(plan, public_key, 2)))
            continue;
        plan_change(plan, "the key of the lab %s is removed", lab_id);
        plan_unauthorize(plan, keys, comment);
    }
}

static bool put_rules(struct plan *plan, const struct management *management, const char *rules)
{
    return plan_file(plan,
                     (struct wanted_file){"sudoers", rules_file(management), 0440,
                                          .text = *rules ? rules : NULL},
                     &(struct activation){.vet = vet_sudoers});
}

static void keep_former_sudoers(struct plan *plan, struct management *management)
{
    const char *rules = fact_file(plan, rules_file(management)).text;
    const char *sudoers = fact_file(plan, SUDOERS).text;

    if (management->has_changed_sudoers || plan_is_waiting(plan) || !plan_is_sound(plan))
        return;
    management->has_changed_sudoers = true;
    buffer_add(&management->former_rules, rules);
    buffer_add(&management->former_sudoers, sudoers);
    PLAN_TRY(plan, buffer_check(&management->former_rules, plan->error));
    PLAN_TRY(plan, buffer_check(&management->former_sudoers, plan->error));
}

/* The machine's other role may have its lines there too. */
static const char *without_lines_for(struct plan *plan, const char *sudoers, const char *account)
{
    struct pieces lines = plan_lines(plan, sudoers);
    const char *name = plan_text(plan, "\"%s\"", account);
    AUTO_BUFFER(text);

    EACH (line, &lines)
        if (!strstr(*line, name) || !streq(strstr(*line, LINE_MARK), LINE_MARK))
            buffer_printf(&text, "%s\n", *line);
    return plan_keep(plan, &text);
}

/* The last rule that matches counts, and nothing comes after the end of sudoers itself. */
static void repeat_rules_last(struct plan *plan, const char *account, const char *rules)
{
    struct pieces lines = plan_lines(plan, rules);
    struct file sudoers = planned_file(plan, SUDOERS);
    AUTO_BUFFER(text);

    buffer_add(&text, without_lines_for(plan, sudoers.text, account));
    EACH (line, &lines)
        if (**line && **line != '#')
            buffer_printf(&text, "%s" LINE_MARK "\n", *line);
    if (sudoers.exists && plan_edit(plan, SUDOERS, plan_keep(plan, &text)))
        plan_note(plan, "other rules of sudo overrode that, so it is also at the end of " SUDOERS);
}

static void install_rules(struct plan *plan, struct management *management, const char *gid)
{
    const char *login = management_login(management);
    const char *rules =
        buffer_text(management->uses_own_account ? &management->own_rules : &management->rules);

    keep_former_sudoers(plan, management);
    /* Not everywhere, since sudo-rs refuses a file with this setting. */
    if (management->needs_terminal || strstr(buffer_text(&management->former_rules), "!requiretty"))
        rules = plan_text(plan, "%sDefaults:\"%s\" !requiretty\n", rules, login);
    if (!put_rules(plan, management, rules))
        return;
    if (management->has_made_account)
        plan_note(plan,
                  "sparklab has made itself the account " OWN_ACCOUNT
                  ", so sudo goes on asking %s for the password",
                  management->account);
    else if (!management->uses_own_account)
        plan_note(plan,
                  "%s may now use sudo without a password, which sparklab needs (" RULES_FILE ")",
                  login);
    if (plan_look_again(plan) || plan_is_waiting(plan))
        return;

    /* As at a later login: with no terminal, and no password that sudo remembers. */
    struct output trial = fact_run(plan, 0, NULL,
                                   WORDS("setsid", "-w", "setpriv", "--reuid", login, "--regid",
                                         gid, "--init-groups", "sudo", "-k", "-n", "true"));
    if (trial.status > 0)
        repeat_rules_last(plan, login, rules);
}

/* Once a machine has sparklab's own account, that serves. False until the account is there. */
static bool choose_account(struct plan *plan, struct management *management)
{
    bool exists = fact_has_own_account(plan);

    if (plan_is_waiting(plan) || !plan_is_sound(plan))
        return false;
    management->uses_own_account =
        exists || (management->needs_password && !streq(management->account, OWN_ACCOUNT));
    if (exists || !management->uses_own_account)
        return true;
    management->has_made_account |= plan_own_account(plan);
    (void)plan_look_again(plan);
    return false;
}

void plan_management(struct plan *plan, struct management *management)
{
    if (!plan_group(plan, "account", NULL) || !choose_account(plan, management))
        return;
    (void)plan_group(plan, "key", NULL);

    struct authorized_keys keys = fact_authorized_keys(plan, management_login(management));
    bool is_own = management->uses_own_account;
    install_key(plan, management, &keys);
    if (is_own)
        remove_other_labs_keys(plan, &keys, management->public_key);
    /* What has just let it in stays, since a reimaged node has no other way in. */
    if (!plan_is_sound(plan) ||
        (is_own && !management->came_by_own_account && !plan_own_account_allowed(plan)))
        return;
    if ((is_own || management->needs_password || management->needs_terminal) &&
        plan_group(plan, "sudoers", NULL))
        install_rules(plan, management, keys.gid);
}

static void remove_key(struct plan *plan, const char *account, const char *comment)
{
    struct authorized_keys keys = fact_authorized_keys(plan, account);

    if (strstr(keys.file.text, comment))
        plan_change(plan, "%s", keys.path);
    plan_unauthorize(plan, &keys, comment);
}

void plan_management_undone(struct plan *plan, const struct management *management)
{
    if (management->has_changed_sudoers && plan_group(plan, "sudoers", NULL)) {
        if (management->former_sudoers.length)
            (void)plan_edit(plan, SUDOERS, buffer_text(&management->former_sudoers));
        (void)put_rules(plan, management, buffer_text(&management->former_rules));
    }
    if (management->has_made_account) {
        if (plan_group(plan, "account", NULL) && fact_has_own_account(plan))
            plan_no_own_account(plan);
    } else if (management->has_added_key && plan_group(plan, "key", NULL)) {
        remove_key(plan, management_login(management), after_last(management->public_key, " "));
    }
}

static void remove_labs_key(struct plan *plan, const char *account, const char *lab_id)
{
    remove_key(plan, account, plan_text(plan, "sparklab-%s", lab_id));
}

const char *want_logins(struct wanted *wanted, const struct host *host, const struct host *other)
{
    AUTO_BUFFER(logins);

    buffer_add(&logins, " ");
    if (host_login(host))
        buffer_printf(&logins, "%s ", host_login(host));
    if (other && host_login(other))
        buffer_printf(&logins, "%s ", host_login(other));
    return wanted_buffer(wanted, &logins);
}

/* Whom the first rule is for, or NULL. */
static const char *account_in(struct plan *plan, const char *rules)
{
    struct pieces lines = plan_lines(plan, rules);

    EACH (line, &lines) {
        const char *name = piece_at(plan_columns(plan, *line, '"'), 1);
        if (**line == '"' && check_account_name(name, &(struct error){0}) == SPARK_OK)
            return name;
    }
    return NULL;
}

void plan_no_former_login(struct plan *plan, const char *logins, const char *lab_id)
{
    (void)plan_group(plan, "sudoers", "former account");

    const char *former = account_in(plan, fact_file(plan, RULES_FILE).text);
    if (!former || strstr(logins, plan_text(plan, " %s ", former)))
        return;

    struct file sudoers = planned_file(plan, SUDOERS);
    const char *rest = without_lines_for(plan, sudoers.text, former);
    if (!fact_run(plan, 0, NULL, WORDS("getent", "passwd", "--", former)).status)
        remove_labs_key(plan, former, lab_id);
    if (strlen(rest) < sudoers.length)
        (void)plan_edit(plan, SUDOERS, rest);
    plan_change(plan, "%s no longer has sparklab's key and sudo rule", former);
    plan_remove(plan, RULES_FILE);
}

void plan_no_management(struct plan *plan, const char *account, const char *lab_id)
{
    bool has_own = fact_has_own_account(plan);

    /* With an account of its own, sparklab has not needed the other, which may be gone. */
    if (!is_blank(account) &&
        (!has_own || !fact_run(plan, 0, NULL, WORDS("getent", "passwd", "--", account)).status))
        remove_labs_key(plan, account, lab_id);
    if (has_own)
        plan_no_own_account(plan);
    (void)plan_remove_marked_lines(plan, SUDOERS);
    plan_remove(plan, RULES_FILE);
}
