#include "plan/accounts.h"
#include "plan/logins.h"
#include "plan/logins/people.h"
#include "plan/node.h"
#include "steps/files.h"

enum {
    LOGINS_SHOWN = 5,
    WARNING_LIMIT = 10,
};

struct trial {
    struct admitted_people people;
    const struct sshd_config *config;
    const char *settings;
};

static void trial_free(struct trial *trial)
{
    admitted_people_free(&trial->people);
}

static const char *setting(const struct trial *trial, const char *keyword)
{
    return sshd_setting(trial->people.plan, trial->config, trial->settings, keyword);
}

static bool has(const struct trial *trial, const char *keyword, const char *value)
{
    return sshd_has(trial->people.plan, trial->settings, keyword, value);
}

/* A line that also says from where, or holds only for some logins, is not sparklab's to widen. */
static const struct sshd_line *first_limit(const struct sshd_config *config, const char *keyword)
{
    EACH (line, &config->lines)
        if (sshd_line_sets(line, keyword) && (line->is_in_match || strpbrk(line->value, "@!")))
            return line;
    return NULL;
}

static bool has_plain_list(const struct sshd_config *config, const char *keyword)
{
    EACH (line, &config->lines)
        if (sshd_line_sets(line, keyword))
            return !first_limit(config, keyword);
    return false;
}

const char *sshd_allowing(struct plan *plan, const struct sshd_config *config, const char *match,
                          const char *group)
{
    bool lists_users = has_plain_list(config, "AllowUsers");
    bool lists_groups = has_plain_list(config, "AllowGroups");

    if (!lists_users && !lists_groups)
        return NULL;
    return plan_text(plan, GENERATED_MARK "Match %s\n%s%s", match,
                     lists_users ? "    AllowUsers *\n" : "",
                     lists_groups ? plan_text(plan, "    AllowGroups %s\n", group) : "");
}

const char *fact_sample_user(struct plan *plan, const char *groups)
{
    struct pieces logins = logins_admitted_by(plan, groups);
    const char *local = plan_text(plan, "\n%s", fact_file(plan, "/etc/passwd").text);

    /* The site may have made exceptions for the node's own accounts. */
    for (size_t i = 0; i < logins.count && i < LOGINS_SHOWN; i++)
        if (!strstr(local, plan_text(plan, "\n%s:", logins.items[i])))
            return logins.items[i];
    return logins.count ? logins.items[logins.count - 1] : NULL;
}

/* USER@HOST lets someone in from somewhere, and keeps nobody out from everywhere. */
static void try_list(struct trial *trial, const char *keyword)
{
    struct admitted_people *people = &trial->people;
    struct pieces patterns = sshd_values(people->plan, trial->settings, keyword);
    bool admits = after_prefix(keyword, "Allow");

    if (!patterns.count || (admits && streq(patterns.items[0], "*")))
        return;

    bool *set = nobody_of(people);
    EACH (pattern, &patterns) {
        if (strstr(keyword, "Groups") && !add_members_of(people, *pattern, set) && admits)
            return;
        if (strstr(keyword, "Users") && (admits || !strchr(*pattern, '@')))
            add_logins_like(people, piece_at(plan_columns(people->plan, *pattern, '@'), 0), set);
    }
    keep_out(people, set, !admits, setting(trial, keyword));
}

/* These two give the setting that is in the way, or NULL. */
static const char *against_keys(const struct trial *trial, const char *sample)
{
    if (has(trial, "PubkeyAuthentication", "no"))
        return setting(trial, "PubkeyAuthentication");
    if (sample && sshd_values(trial->people.plan, trial->settings, "AuthorizedKeysCommand").count &&
        !has(trial, "AuthorizedKeysCommand", NODE_FILES "/authorized-keys"))
        return setting(trial, "AuthorizedKeysCommand");
    return NULL;
}

static const char *against_passwords(const struct trial *trial)
{
    if (has(trial, "PasswordAuthentication", "no") &&
        !has(trial, "KbdInteractiveAuthentication", "yes"))
        return setting(trial, "PasswordAuthentication");
    if (!sshd_takes_alone(trial->people.plan, trial->settings,
                          "password|keyboard-interactive|keyboard-interactive:pam"))
        return setting(trial, "AuthenticationMethods");
    return NULL;
}

/* Those who have a line in the file whose second field starts with anything but `unless`. */
static bool *listed_in(struct admitted_people *people, const char *path, char unless)
{
    struct pieces lines = plan_lines(people->plan, planned_file(people->plan, path).text);
    bool *set = nobody_of(people);
    int64_t position;

    EACH (line, &lines) {
        int length = (int)strcspn(*line, ": ");
        if (set && (*line)[length] && (*line)[length + 1] != unless &&
            lookup_table_find(&people->positions, plan_text(people->plan, "%.*s", length, *line),
                              &position))
            set[position] = true;
    }
    return set;
}

/* Someone with neither key nor password is no fault of the node's. */
static void try_means(struct trial *trial, const char *no_keys, const char *no_passwords)
{
    struct admitted_people *people = &trial->people;
    struct plan *plan = people->plan;
    bool has_directory = planned_file(plan, "/etc/sssd/sssd.conf").exists;

    if (!no_keys && !no_passwords)
        return;

    const bool *keys = listed_in(people, NODE_FILES "/keys", '\0');
    const bool *passwords = listed_in(people, "/var/lib/extrausers/shadow", '*');
    bool *stuck = nobody_of(people);
    for (size_t i = 0; keys && passwords && stuck && i < people->list.count; i++) {
        bool has_password = passwords[i] || has_directory;
        stuck[i] = people->list.items[i].gid && (keys[i] || has_password) &&
                   (no_keys || !keys[i]) && (no_passwords || !has_password);
    }
    keep_out(people, stuck, true,
             no_keys ? plan_text(plan, "%s, and they have no password that counts", no_keys)
                     : plan_text(plan, "%s, and they have no SSH key", no_passwords));
}

/* One for each obstacle. */
static void add_warnings(struct admitted_people *people, struct pieces *warnings)
{
    EACH (first, &people->list) {
        const char *obstacle = first->obstacle;
        AUTO_BUFFER(logins);
        size_t count = 0;
        if (!obstacle || warnings->count >= WARNING_LIMIT)
            continue;
        EACH (person, &people->list) {
            if (person->obstacle != obstacle)
                continue;
            person->obstacle = NULL;
            if (count++ < LOGINS_SHOWN)
                buffer_add_item(&logins, ", ", person->login);
        }
        if (count > LOGINS_SHOWN)
            buffer_printf(&logins, " and %zu more", count - LOGINS_SHOWN);
        plan_append(people->plan, warnings,
                    plan_text(people->plan, "%s cannot log in over SSH, because of %s",
                              plan_keep(people->plan, &logins), obstacle));
    }
}

static void warn_of_limit(const struct trial *trial, const char *keyword, struct pieces *warnings)
{
    const struct sshd_line *line = first_limit(trial->config, keyword);

    if (line)
        plan_append(
            trial->people.plan, warnings,
            plan_text(trial->people.plan,
                      "`%s %.200s` in %s is left as it is: see that it admits the lab's users",
                      keyword, line->value, line->file));
}

/* The settings were asked for without an address, so with such a Match they are not the last word.
 */
static bool depends_on_origin(const struct sshd_config *config)
{
    EACH (line, &config->lines)
        if (sshd_line_sets(line, "Match") &&
            (strcasestr(line->value, "address") || strcasestr(line->value, "host") ||
             strcasestr(line->value, "localport")))
            return true;
    return false;
}

static const char *against_all(const struct admitted_people *people)
{
    EACH (person, &people->list)
        if (!person->obstacle)
            return NULL;
    return people->list.count ? people->list.items[people->list.count - 1].obstacle : NULL;
}

struct login_obstacles fact_login_obstacles(struct plan *plan, const struct sshd_config *config,
                                            const char *settings, const char *sample)
{
    CLEANUP(trial_free) struct trial trial = {{.plan = plan}, config, settings};
    struct login_obstacles found = {0};
    const char *no_keys = against_keys(&trial, sample);
    const char *no_passwords = against_passwords(&trial);

    for (const char *const *list = WORDS("DenyUsers", "AllowUsers", "DenyGroups", "AllowGroups");
         *list; list++) {
        if (sample)
            try_list(&trial, *list);
        else if (after_prefix(*list, "Allow"))
            warn_of_limit(&trial, *list, &found.warnings);
    }
    try_pam_rules(&trial.people);

    const char *obstacle = against_all(&trial.people);
    if (no_keys && no_passwords && !has(&trial, "GSSAPIAuthentication", "yes"))
        obstacle = plan_text(plan, "%s and %s", no_keys, no_passwords);
    try_means(&trial, no_keys, no_passwords);
    if (has(&trial, "UsePAM", "no"))
        found.failure =
            plan_text(plan, "sshd has UsePAM off, so nothing limits who logs in: change %s",
                      setting(&trial, "UsePAM"));
    else if (obstacle && !depends_on_origin(config))
        found.failure = plan_text(plan, "no user can log in over SSH, because of %s", obstacle);
    else
        add_warnings(&trial.people, &found.warnings);
    return found;
}
