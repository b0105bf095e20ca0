/* A node's part in the realm: the keys of root and of its users, and the services that use them. */
#include "plan/realm/parts.h"
#include "steps/probe.h"

/* The first is root's alone. templates/realm/rpc-gssd.service shows the second to rpc.gssd. */
#define KEYS_FOLDER HOST_STATE "/keys"
#define USER_KEYS KEYS_FOLDER "/by-uid"
/* As templates/realm/sparklab-site-ticket.service has it. */
#define SITE_TICKET "/tmp/krb5cc_sparklab"

struct user_keytab {
    const char *name;
    int64_t uid;
    const char *bytes;
    size_t length; /* 0 for one that must go */
};

typedef PLAN_LIST(struct user_keytab) user_keytabs;

static user_keytabs fact_stale_keytabs(struct plan *plan, const struct wanted_realm *realm,
                                       const char *key_holders)
{
    struct files files = fact_folder(plan, LOOK_TEXT, USER_KEYS);
    user_keytabs stale = {0};
    AUTO(lookup_table, names);
    AUTO_KEYS_OF(keys, realm);

    if (plan_is_waiting(plan) || !plan_is_sound(plan))
        return stale;

    struct pieces holders = plan_lines(plan, realm->instance ? key_holders : "");
    EACH (holder, &holders) {
        const struct principal principal = {.name =
                                                plan_text(plan, "%s+%s", *holder, realm->instance),
                                            .version = realm->key_version};
        int64_t uid = reported_number(strchr(*holder, '+') + 1);
        const char *name = plan_text(plan, "%s.keytab", plan_number(plan, uid));
        struct file file = file_among(files, name);
        AUTO_BUFFER(keytab);
        PLAN_TRY(plan, lookup_table_set(&names, name, 1, plan->error));
        PLAN_TRY(plan, keytab_add(&keytab, &keys, principal, plan->error));
        if (file.uid != uid || file.mode != (S_IFREG | 0600) ||
            !file_has(file, buffer_text(&keytab), keytab.length))
            plan_append(plan, &stale,
                        (struct user_keytab){name, uid, plan_keep(plan, &keytab), keytab.length});
    }
    EACH (file, &files)
        if (!lookup_table_has(&names, file->name))
            plan_append(plan, &stale, (struct user_keytab){file->name, 0, "", 0});
    return stale;
}

static bool plan_users_keys(struct plan *plan, const struct wanted_realm *realm,
                            const char *key_holders)
{
    (void)plan_group(plan, "tickets", NULL);

    struct file outer = fact_path(plan, LOOK_ENTRY, KEYS_FOLDER);
    struct file inner = fact_path(plan, LOOK_ENTRY, USER_KEYS);
    user_keytabs stale = fact_stale_keytabs(plan, realm, key_holders);
    if (!stale.count && outer.mode == (S_IFDIR | 0700) && inner.mode == (S_IFDIR | 0711))
        return plan_is_sound(plan);
    plan_change(plan, "its users' keys");
    /* rpc.gssd would go on seeing the folder that it was started with. */
    if (!inner.exists)
        plan_mark_pending(plan, "gssd", "");
    (void)plan_folder(plan, KEYS_FOLDER, 0700);
    (void)plan_folder(plan, USER_KEYS, 0711);

    struct step *step = plan_step(plan, "write its users' keys", "file_fill", WORDS(USER_KEYS));
    EACH (keytab, &stale) {
        const char *uid = plan_number(plan, keytab->uid);
        step_add_content(plan, step, keytab->name, strlen(keytab->name));
        step_add_content(plan, step, uid, strlen(uid));
        step_add_content(plan, step, keytab->bytes, keytab->length);
    }
    return plan_is_sound(plan) || inner.exists;
}

bool fact_node_keys_are_stale(struct plan *plan, const struct wanted_realm *realm,
                              const char *key_holders)
{
    return fact_stale_keytabs(plan, realm, key_holders).count;
}

static void restart_gssd(struct plan *plan, const void *data)
{
    (void)data;
    plan_units_restart(plan, WORDS("rpc-gssd"));
}

/* rpc.gssd has one default cache, and the lab's tickets need that. It looks for others in files. */
static void warn_of_sites_caches(struct plan *plan)
{
    struct output found =
        fact_run(plan, 0, NULL,
                 WORDS("grep", "-Rqs", "-E",
                       "^\\s*(default_ccache_name|krb5_ccname_template)\\s*=\\s*(KEYRING|KCM)",
                       "/etc/krb5.conf", "/etc/krb5.conf.d", "/etc/sssd"));

    if (found.status == 0)
        plan_note(plan, "it keeps people's own tickets in a keyring or KCM, where Kerberos mounts "
                        "of your own no longer find them: have it keep them in files");
}

/* Only a node with the site's keys has mounts that need people's own tickets. */
static void plan_gssd(struct plan *plan, const struct wanted *wanted)
{
    (void)plan_group(plan, "gssd", NULL);

    struct file_list files = files_of_topic(plan, wanted, "gssd");
    bool has_site = keytab_has_sites_keys(fact_file(plan, KEYTAB_FILE));
    EACH (file, &files)
        if (has_site && streq(file->path, OWN_TICKETS_CONFIG))
            file->text = NULL;
    if (plan_files(plan, files, &(struct activation){.activate = restart_gssd, .keeps_new = true}))
        plan_service_runs(plan, "gssd", "rpc-gssd");
}

static void restart_site_ticket(struct plan *plan, const void *data)
{
    (void)data;
    plan_units_restart(plan, NULL);
    if (fact_has_systemd(plan))
        (void)plan_systemctl(plan, "restart " SITE_TICKET_UNIT,
                             WORDS("restart", "--no-block", SITE_TICKET_UNIT));
}

static void stop_site_ticket(struct plan *plan, const void *data)
{
    (void)data;
    if (fact_has_systemd(plan))
        plan_systemctl(plan, "stop " SITE_TICKET_UNIT, WORDS("stop", SITE_TICKET_UNIT))->may_fail =
            true;
    plan_units_restart(plan, NULL);
    plan_remove(plan, SITE_TICKET);
}

/*
 * Root gets the lab's tickets as a user does, and rpc.gssd then takes none from the site's keytab
 * for it. So for the site's own mounts, root has one in a file.
 */
static void plan_site_ticket(struct plan *plan, const struct wanted *wanted, bool is_in_realm)
{
    (void)plan_group(plan, "site-ticket", NULL);

    struct file keytab = fact_file(plan, KEYTAB_FILE);
    bool lacks_kinit = fact_lacks_program(plan, "/usr/bin/kinit");
    if (!plan_is_sound(plan))
        return;
    if (!is_in_realm || !keytab_has_sites_keys(keytab)) {
        (void)plan_no_topic(plan, wanted, "site-ticket",
                            &(struct activation){.activate = stop_site_ticket});
        return;
    }
    if (lacks_kinit)
        (void)plan_packages(plan, WORDS("krb5-user"));
    (void)plan_topic(plan, wanted, "site-ticket",
                     &(struct activation){.activate = restart_site_ticket, .keeps_new = true});
}

/* The node remembers for ten minutes that it did not know a name. */
static void forget_names(struct plan *plan)
{
    if (plan_group(plan, "names", "cache") && pending_work(plan, "access") &&
        fact_exists(plan, "/proc/fs/nfsfs"))
        plan_run(plan, "clear the id map", 0, WORDS("nfsidmap", "-c"))->may_fail = true;
}

static void release_gssd(struct plan *plan, const void *data)
{
    (void)data;
    plan_units_restart(plan, fact_has_systemd(plan) ? WORDS("rpc-gssd") : NULL);
}

static void remove_all(struct plan *plan, const struct wanted *wanted)
{
    (void)plan_group(plan, "tickets", NULL);
    (void)plan_run(plan, "remove " KEYS_FOLDER, 0, WORDS("rm", "-rf", "--", (KEYS_FOLDER)));
    plan_site_ticket(plan, wanted, false);
    plan_no_id_domain(plan, false);
    /* Last, since its settings are how a later run knows that something is left. */
    if (!plan_has_failed(plan, "tickets", NULL))
        (void)plan_no_topic(plan, wanted, "gssd", &(struct activation){.activate = release_gssd});
    plan_no_realm_folder(plan);
}

void plan_realm_client(struct plan *plan, const struct wanted *wanted,
                       const struct wanted_realm *realm, const char *key_holders)
{
    (void)plan_group(plan, "realm", NULL);

    struct file config = fact_path(plan, LOOK_ENTRY, CLIENT_CONFIG);
    if (!realm->is_needed && !config.exists)
        return;
    if (!realm->name) {
        remove_all(plan, wanted);
        return;
    }
    if (config.is_known && !config.exists)
        warn_of_sites_caches(plan);
    /* Without that folder rpc.gssd would not start, for the site's own mounts either. */
    if (!plan_users_keys(plan, realm, key_holders))
        return;
    plan_id_domain(plan, realm);
    forget_names(plan);
    plan_site_ticket(plan, wanted, true);
    plan_gssd(plan, wanted);
}
