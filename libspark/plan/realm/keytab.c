/* /etc/krb5.keytab, where a server's keys in the lab's realm lie among the site's own. */
#include "base/names.h"
#include "plan/realm/parts.h"
#include "steps/probe.h"

struct principal service_principal(struct plan *plan, const struct wanted_realm *realm,
                                   const char *service, const char *host)
{
    return (struct principal){plan_text(plan, "%s/%s", service, host), realm->key_version,
                              realm->keeps_previous_key, true, realm->lifetime};
}

/* Appends the keytab as it should be, and gives whether its own keys differ from the host's. */
static bool renew_keytab(struct plan *plan, const struct wanted_realm *realm,
                         struct buffer *renewed, bool *is_keytab)
{
    struct file file = fact_file(plan, KEYTAB_FILE);
    struct keytab_entry entry = {0};
    AUTO_BUFFER(present);
    AUTO_KEYS_OF(keys, realm);

    /* Ours go first: SSSD falls back on the last entry. */
    if (realm->name)
        PLAN_TRY(plan, keytab_add(renewed, &keys,
                                  service_principal(plan, realm, "nfs", realm->host), plan->error));

    size_t length = renewed->length;
    while (keytab_next(file.text, file.length, &entry))
        keytab_add_entry(is_own_realm(entry.realm) ? &present : renewed, &entry);
    *is_keytab = entry.bytes;
    PLAN_TRY(plan, buffer_check(&present, plan->error));
    PLAN_TRY(plan, buffer_check(renewed, plan->error));
    return file.is_known && plan->status == SPARK_OK &&
           (present.length != length ||
            memcmp(buffer_text(&present), buffer_text(renewed), length) != 0);
}

bool fact_server_keys_are_stale(struct plan *plan, const struct wanted_realm *realm)
{
    bool is_keytab;
    AUTO_BUFFER(renewed);

    return renew_keytab(plan, realm, &renewed, &is_keytab);
}

struct keys_in_force fact_keys_in_force(struct plan *plan)
{
    struct file keytab = fact_file(plan, KEYTAB_FILE);
    struct file mapping = fact_file(plan, MAPPING_FILE);
    struct pieces lines = plan_lines(plan, mapping.text);
    const char *versions = strchrnul(fact_file(plan, KDC_LOADED).text, '\n');
    struct keys_in_force keys = {.has_mapping = mapping.exists,
                                 .versions = plan_words(plan, versions, " \n")};
    struct keytab_entry entry = {0};

    EACH (line, &lines) {
        const char *name = after_prefix(*line, ROOT_HOLDER "+");
        if (name)
            plan_append(plan, &keys.instances,
                        plan_text(plan, "%.*s", (int)strcspn(name, ":"), name));
    }
    /* The older comes first. */
    while (keytab_next(keytab.text, keytab.length, &entry)) {
        if (!is_own_realm(entry.realm))
            continue;
        keys.keeps_previous = keys.version;
        keys.version = keytab_entry_version(&entry);
    }
    return keys;
}

void plan_key_file(struct plan *plan, const char *path, const struct buffer *bytes)
{
    struct file old = fact_file(plan, path);
    const char *real = old.is_link && *old.real == '/' ? old.real : path;
    const char *staged = plan_text(plan, "%s.sparklab-new", real);
    const char *what = plan_text(plan, "write %s", path);

    plan_change(plan, "%s", path);
    if (!bytes->length) {
        plan_remove(plan, real);
        return;
    }
    /* A site may have let a service's group read its keytab. */
    step_add_content(plan,
                     plan_step(plan, what, "file_write",
                               WORDS(staged, old.mode & S_IRGRP && old.gid ? "640" : "600", "0",
                                     plan_number(plan, old.exists ? old.gid : 0))),
                     buffer_text(bytes), bytes->length);
    (void)plan_step(plan, what, "file_rename", WORDS(staged, real));
}

void plan_server_keys(struct plan *plan, const struct wanted_realm *realm)
{
    bool is_keytab;
    AUTO_BUFFER(renewed);

    if (!plan_group(plan, "keytab", "realm") || !renew_keytab(plan, realm, &renewed, &is_keytab))
        return;
    if (!is_keytab)
        (void)plan_refuse(plan, KEYTAB_FILE " is no keytab, or is cut short: move it away");
    /* What was opened with a key that is dropped goes with it. */
    if (!realm->keeps_previous_key)
        plan_mark_pending(plan, OLD_CONTEXTS, "");
    plan_owe_reload(plan, realm);
    plan_key_file(plan, KEYTAB_FILE, &renewed);
}

bool keytab_has_sites_keys(struct file keytab)
{
    struct keytab_entry entry = {0};

    while (keytab_next(keytab.text, keytab.length, &entry))
        if (!is_own_realm(entry.realm))
            return true;
    return !entry.bytes;
}

const char *fact_sites_realms(struct plan *plan)
{
    struct file keytab = fact_file(plan, KEYTAB_FILE);
    struct keytab_entry entry = {0};
    AUTO_BUFFER(realms);

    while (keytab_next(keytab.text, keytab.length, &entry))
        if (streq(entry.service, "nfs") && !is_own_realm(entry.realm) &&
            check_host_name(entry.realm, &(struct error){0}) == SPARK_OK &&
            !strstr(plan_text(plan, "%s,", buffer_text(&realms)),
                    plan_text(plan, ",%s,", entry.realm)))
            buffer_printf(&realms, ",%s", entry.realm);
    return plan_keep(plan, &realms);
}
