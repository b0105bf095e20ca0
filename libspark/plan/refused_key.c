/* Why sshd does not take sparklab's key. */
#include <fnmatch.h>

#include "base/file.h"
#include "plan/authorized_keys.h"
#include "plan/management.h"
#include "plan/sshd.h"

/* sshd looks at the file, and at each folder up to the home or the root. */
static void check_modes(struct plan *plan, const struct authorized_keys *keys)
{
    for (const char *path = keys->path; *path;
         path = plan_text(plan, "%.*s", (int)(strrchr(path, '/') - path), path)) {
        struct file file = fact_path(plan, LOOK_STATUS, path);
        if (file.exists && file.uid != 0 && file.uid != keys->uid)
            plan_problem(plan, "%s belongs to another account, which StrictModes forbids", path);
        else if (file.mode & (S_IWGRP | S_IWOTH))
            plan_problem(plan, "others may write to %s, which StrictModes forbids: `chmod go-w` it",
                         path);
        if (streq(path, keys->home))
            return;
    }
}

static bool lists(struct plan *plan, const char *settings, const char *keyword, const char *word)
{
    struct pieces values = sshd_values(plan, settings, keyword);

    return !values.count ||
           strstr(plan_text(plan, ",%s,", values.items[0]), plan_text(plan, ",%s,", word));
}

static bool names_origins(struct plan *plan, const char *settings, const char *keyword)
{
    struct pieces patterns = sshd_values(plan, settings, keyword);

    EACH (pattern, &patterns)
        if (strchr(*pattern, '@'))
            return true;
    return false;
}

static bool allows(struct plan *plan, const char *settings, const char *keyword, const char *name)
{
    struct pieces patterns = sshd_values(plan, settings, keyword);

    EACH (pattern, &patterns)
        if (fnmatch(*pattern, name, 0) == 0)
            return true;
    return !patterns.count;
}

void explain_refused_key(struct plan *plan, const struct management *management)
{
    (void)plan_group(plan, "sshd-check", NULL);

    const char *login = management_login(management);
    struct sshd_config config = fact_sshd_config(plan);
    struct authorized_keys keys = fact_authorized_keys(plan, login);
    const char *settings = fact_run(plan, 0, NULL, sshd_settings_command(plan, login)).out;
    const char *key_type = word_at(plan, management->public_key, 0);
    bool is_new = management->uses_own_account;
    const struct {
        const char *keyword;
        bool is_in_the_way;
    } causes[] = {
        {"PubkeyAuthentication", sshd_has(plan, settings, "PubkeyAuthentication", "no")},
        {"AuthenticationMethods", !sshd_takes_alone(plan, settings, "publickey")},
        {"PubkeyAcceptedAlgorithms", !lists(plan, settings, "PubkeyAcceptedAlgorithms", key_type)},
        {"AuthorizedKeysFile", !keys.is_used},
        {"AllowUsers", names_origins(plan, settings, "AllowUsers") ||
                           (is_new && !allows(plan, settings, "AllowUsers", login))},
        {"AllowGroups", is_new && !allows(plan, settings, "AllowGroups", "nogroup")},
        {"DenyUsers", names_origins(plan, settings, "DenyUsers")},
    };

    for (size_t i = 0; i < ARRAY_SIZE(causes); i++) {
        if (!causes[i].is_in_the_way)
            continue;
        plan_problem(plan, "see %s, and change it at least for `Match User %s`",
                     sshd_setting(plan, &config, settings, causes[i].keyword), login);
        return;
    }
    if (*keys.path == '/' && !sshd_has(plan, settings, "StrictModes", "no"))
        check_modes(plan, &keys);
    if (!plan_is_waiting(plan) && !plan->log.problems.count)
        plan_problem(plan, "sshd does not take the key from %s, and its log there says why",
                     keys.path);
}
