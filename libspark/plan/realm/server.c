/* A server's part in the realm: its keys, its KDC, and an NFS server that takes the tickets. */
#include "plan/realm/parts.h"

#define STASH KDC_FOLDER "/stash"
#define DATABASE KDC_FOLDER "/principal"
#define KDC_PROGRAM(...)                                                                           \
    WORDS("env", ("KRB5_CONFIG=" KDC_CONFIG), ("KRB5_KDC_PROFILE=" KDC_CONFIG), __VA_ARGS__)

enum {
    LOAD_SECONDS = 600
};

static size_t list_clients(struct plan *plan, const struct wanted_realm *realm, struct pieces lines,
                           struct principal *list)
{
    struct pieces nodes = plan_words(plan, realm->versions, " \n");
    size_t count = 0;
    AUTO(lookup_table, versions);

    for (size_t i = 0; i + 1 < nodes.count; i += 2)
        PLAN_TRY(plan, lookup_table_set(&versions, nodes.items[i],
                                        reported_number(nodes.items[i + 1]), plan->error));
    EACH (line, &lines) {
        const char *name = plan_text(plan, "%.*s", (int)strcspn(*line, ":"), *line);
        const char *uid = strchr(name, '+') + 1;
        list[count] = (struct principal){.name = name, .lifetime = realm->lifetime};
        count += lookup_table_find(&versions, strchr(uid, '+') + 1, &list[count].version);
    }
    return count;
}

static void load_database(struct plan *plan, const struct wanted_realm *realm)
{
    struct pieces hosts = plan_lines(plan, realm->hosts);
    struct pieces lines = plan_lines(plan, principal_lines(realm));
    struct principal *list = plan_allocate(plan, 2 + hosts.count + lines.count, sizeof(*list));
    AUTO_BUFFER(dump);
    AUTO_KEYS_OF(keys, realm);

    if (!list)
        return;

    size_t count = list_clients(plan, realm, lines, list);
    list[count++] = (struct principal){.name = MASTER_PRINCIPAL, .version = 1};
    list[count++] = service_principal(plan, realm, "krbtgt", realm->name);
    EACH (host, &hosts)
        list[count++] = service_principal(plan, realm, "nfs", *host);
    PLAN_TRY(plan, kdc_dump(&dump, &keys, list, count, plan->error));
    /* It takes the old one's place in one step, under the running KDC. */
    (void)plan_run_on(plan, "load the KDC's database", LOAD_SECONDS, buffer_text(&dump),
                      dump.length, KDC_PROGRAM("kdb5_util", "load", "/dev/stdin"));
}

static const char *note_of_database(struct plan *plan, const struct wanted_realm *realm)
{
    char digest[DIGEST_TEXT_SIZE] = "";
    AUTO_BUFFER(basis);

    buffer_printf(&basis, "%s %s %s %d\n%s%s", realm->secret, plan_number(plan, realm->key_version),
                  plan_number(plan, realm->lifetime), realm->keeps_previous_key, realm->hosts,
                  realm->versions);
    buffer_add(&basis, realm->mapping);
    PLAN_TRY(plan, digest_buffer(&basis, digest, plan->error));
    return plan_text(plan, "%s\n%s", digest, realm->versions);
}

static void plan_database(struct plan *plan, const struct wanted_realm *realm)
{
    (void)plan_group(plan, "kdc", "database");

    struct file stash = fact_file(plan, STASH);
    struct file loaded = fact_file(plan, KDC_LOADED);
    bool exists = fact_exists(plan, DATABASE);
    AUTO_BUFFER(master);
    AUTO_KEYS_OF(keys, realm);

    if (plan_is_waiting(plan) || !plan_is_sound(plan))
        return;
    PLAN_TRY(plan,
             keytab_add(&master, &keys, (struct principal){.name = MASTER_PRINCIPAL, .version = 1},
                        plan->error));

    const char *note = note_of_database(plan, realm);
    bool has_master = file_has(stash, buffer_text(&master), master.length);
    if (has_master && exists && streq(loaded.text, note))
        return;
    if (!has_master)
        (void)plan_folder(plan, KDC_FOLDER, 0700);
    plan_remember(plan, KDC_LOADED, 0600, plan_text(plan, "none\n%s", realm->versions));
    if (!has_master) {
        plan_mark_pending(plan, "kdc", "");
        plan_key_file(plan, STASH, &master);
    }
    plan_change(plan, "its principals");
    load_database(plan, realm);
    plan_remember(plan, KDC_LOADED, 0600, note);
}

/* It cannot start before it has a database, which cannot be loaded before it has its settings. */
static void plan_kdc(struct plan *plan, const struct wanted *wanted,
                     const struct wanted_realm *realm)
{
    struct file_list files = files_of_topic(plan, wanted, "kdc");

    if (!plan_group(plan, "kdc", NULL))
        return;
    if (!files_are_right(plan, files))
        plan_mark_pending(plan, "kdc", "");
    if (!plan_files(plan, files, NULL))
        return;
    plan_database(plan, realm);
    if (plan_has_failed(plan, "kdc", NULL) || !plan_group(plan, "kdc", "service"))
        return;
    if (!pending_work(plan, "kdc") || plan_is_waiting(plan)) {
        plan_service_runs(plan, "kdc", KDC_UNIT);
        return;
    }
    plan_change(plan, KDC_UNIT " is restarted");
    if (fact_has_systemd(plan))
        (void)plan_systemctl(plan, "enable " KDC_UNIT,
                             WORDS("enable", "--quiet", "--no-reload", KDC_UNIT));
    plan_units_restart(plan, WORDS(KDC_UNIT));
    plan_clear_pending(plan, "kdc");
}

static void restart_svcgssd(struct plan *plan, const void *data)
{
    const struct wanted_realm *realm = data;

    plan_units_restart(plan, NULL);
    if (!fact_has_systemd(plan))
        return;
    /* Its channel to the kernel comes with the module, which may be built in. */
    plan_run(plan, "load auth_rpcgss", 60, WORDS("modprobe", "-q", "auth_rpcgss"))->may_fail = true;
    (void)plan_systemctl(plan, "restart rpc-svcgssd",
                         WORDS(realm->name ? "restart" : "try-restart", "rpc-svcgssd"));
}

/* For the kernel's server. The second method only finds the account that is refused. */
static void plan_svcgssd(struct plan *plan, const struct wanted *wanted,
                         const struct wanted_realm *realm)
{
    (void)plan_group(plan, "svcgssd", NULL);

    struct file_list files = files_of_topic(plan, wanted, "svcgssd");
    EACH (file, &files) {
        if (!realm->name)
            file->text = NULL;
        else if (streq(file->path, SVCGSSD_IDS))
            file->text = plan_text(plan, "%s[General]\nLocal-Realms = %s%s\n", file->text,
                                   realm->name, fact_sites_realms(plan));
    }
    if (!plan_files(
            plan, files,
            &(struct activation){.activate = restart_svcgssd, .data = realm, .keeps_new = true}) ||
        !realm->name)
        return;
    if (*fact_file(plan, "/proc/net/rpc/use-gss-proxy").text == '1')
        plan_problem(plan, "gssproxy answers for its NFS server, where the lab's realm needs "
                           "rpc.svcgssd: take kernel_nfsd out of /etc/gssproxy, and reboot it");
    plan_service_runs(plan, "svcgssd", "rpc-svcgssd");
}

static void reload_systemd(struct plan *plan, const void *data)
{
    (void)data;
    plan_units_restart(plan, NULL);
}

static void remove_all(struct plan *plan, const struct wanted *wanted,
                       const struct wanted_realm *realm, const struct backend *backend)
{
    (void)plan_mapping_withdrawal(plan, realm);
    plan_server_keys(plan, realm);
    (void)plan_context_flush(plan);
    if (backend->is_in_kernel)
        plan_svcgssd(plan, wanted, realm);
    if (backend->take_tickets)
        backend->take_tickets(plan, NULL);
    plan_no_id_domain(plan, true);
    (void)plan_group(plan, "kdc", NULL);
    if (fact_has_systemd(plan))
        plan_systemctl(plan, "stop " KDC_UNIT, WORDS("disable", "--quiet", "--now", KDC_UNIT))
            ->may_fail = true;
    (void)plan_run(plan, "remove the KDC's database", 0,
                   WORDS("rm", "-rf", "--", (KDC_FOLDER), (MAPPING_FOLDER)));
    /* Last, since its settings are how a later run knows that something is left. */
    if (!plan->log.problems.count)
        (void)plan_no_topic(plan, wanted, "kdc", &(struct activation){.activate = reload_systemd});
    plan_no_realm_folder(plan);
}

void plan_realm_server(struct plan *plan, const struct wanted *wanted,
                       const struct wanted_realm *realm, const struct backend *backend)
{
    (void)plan_group(plan, "realm", NULL);

    bool is_there = fact_exists(plan, KDC_CONFIG);
    if (!realm->name && is_there)
        remove_all(plan, wanted, realm, backend);
    if (!realm->name || (!realm->is_needed && !is_there))
        return;
    plan_kdc_packages(plan, NULL);
    if (!plan_is_sound(plan))
        return;
    plan_server_keys(plan, realm);
    plan_id_domain(plan, realm);
    if (!plan_mapping(plan, realm))
        return;
    if (backend->is_in_kernel)
        plan_svcgssd(plan, wanted, realm);
    if (backend->take_tickets)
        backend->take_tickets(plan, realm->name);
    plan_kdc(plan, wanted, realm);
    (void)plan_context_flush(plan);
}
