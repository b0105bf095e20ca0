/* The steps that set Kerberos up on a host, and take it off. */
#include "plan/identity_parts.h"
#include "plan/realm.h"

#define SITE_FILE "/etc/krb5.conf"
/* The format has no comments after a line, so this one is known by its text. */
#define REALM_LINE "include " REALM_FILE "\n"

enum {
    IDMAP_SECONDS = 30,
};

static void activate_idmap(struct plan *plan, const void *data)
{
    bool serves = fact_exists(plan, "/proc/fs/nfsd/threads");

    (void)data;
    if (!fact_has_systemd(plan))
        return;
    /* It fails where no name has been looked up yet. */
    plan_run(plan, "clear the id map", IDMAP_SECONDS, WORDS("nfsidmap", "-c"))->may_fail = true;
    if (serves)
        (void)plan_systemctl(plan, "restart nfs-idmapd", WORDS("try-restart", "nfs-idmapd"));
}

static void activate_gss(struct plan *plan, const void *data)
{
    (void)data;
    if (fact_has_systemd(plan))
        (void)plan_systemctl(plan, "restart rpc-svcgssd", WORDS("try-restart", "rpc-svcgssd"));
}

const struct activation idmap_activation = {.activate = activate_idmap};
static const struct activation gss = {.activate = activate_gss};

/* It goes first, since the first value of a setting counts. */
static void include_realm(struct plan *plan)
{
    const char *text = planned_file(plan, SITE_FILE).text;

    if (!after_prefix(text, REALM_LINE) && !strstr(text, "\n" REALM_LINE))
        (void)plan_edit(plan, SITE_FILE, plan_text(plan, REALM_LINE "%s", text));
}

static void exclude_realm(struct plan *plan)
{
    const char *text = planned_file(plan, SITE_FILE).text;
    const char *line = strstr(text, REALM_LINE);

    if (line)
        (void)plan_edit(
            plan, SITE_FILE,
            plan_text(plan, "%.*s%s", (int)(line - text), text, line + strlen(REALM_LINE)));
}

/* A keytab holds each principal as counted strings, so no Kerberos program is needed to find one.
 */
static bool keytab_has(struct plan *plan, struct file keytab,
                       const struct wanted_identity *identity, const char *service)
{
    AUTO_BUFFER(name);

    for (const char *const *part = WORDS(identity->realm, service, identity->kerberos_name); *part;
         part++) {
        buffer_add_char(&name, (char)(strlen(*part) >> 8));
        buffer_add_char(&name, (char)strlen(*part));
        buffer_add(&name, *part);
    }
    PLAN_TRY(plan, buffer_check(&name, plan->error));
    return memmem(keytab.text, keytab.length, buffer_text(&name), name.length);
}

static bool has_sites_keytab(struct plan *plan, const struct wanted_identity *identity)
{
    if (!identity->has_secure_nfs && identity->sssd_owner != SSSD_SPARKLAB)
        return true;

    struct file keytab = fact_file(plan, KEYTAB_FILE);
    if (!keytab.is_known || keytab_has_sites_keys(keytab))
        return plan_is_sound(plan);
    return plan_refuse(
        plan,
        "there is no " KEYTAB_FILE
        ": put one there, or set kerberos.realm, kerberos.admin_keytab and kerberos.admin_principal for sparklab to make it");
}

/* True while it is unknown, so that what follows asks for its facts in the same request. */
static bool has_keys(struct plan *plan, const struct wanted_identity *identity,
                     struct findings *findings)
{
    (void)plan_group(plan, "keytab", NULL);
    if (!identity->gets_keytab)
        return has_sites_keytab(plan, identity);

    struct file keytab = fact_file(plan, KEYTAB_FILE);
    if (!keytab.is_known ||
        (!identity->keytab_is_stale && keytab_has(plan, keytab, identity, "host") &&
         (!identity->is_server || keytab_has(plan, keytab, identity, "nfs"))))
        return plan_is_sound(plan);
    if (plan->only_looks) {
        plan_change(plan, "keys for %s", identity->kerberos_name);
        return true;
    }
    findings->needs_keytab = true;
    return plan_refuse(plan, "it has no current keys for %s", identity->kerberos_name);
}

static void name_servers(struct plan *plan, const char *lines)
{
    (void)plan_group(plan, "krb5", "hosts");

    struct file hosts = planned_file(plan, "/etc/hosts");
    if (hosts.exists && (*lines || strstr(hosts.text, LINE_MARK)))
        (void)plan_edit(plan, "/etc/hosts",
                        plan_text(plan, "%s%s", lines, without_marked_lines(plan, hosts.text)));
}

/* The other role of the machine may still need the realm. */
static void remove_settings(struct plan *plan, const struct wanted *wanted, bool with_realm)
{
    (void)plan_no_topic(plan, wanted, "gss", &gss);
    if (!with_realm)
        return;
    (void)plan_no_topic(plan, wanted, "idmap", &idmap_activation);
    /* The line goes before the file does: Kerberos stops working over an include that is missing.
     */
    (void)plan_group(plan, "krb5", NULL);
    exclude_realm(plan);
    (void)plan_no_topic(plan, wanted, "krb5", NULL);
}

bool plan_kerberos(struct plan *plan, const struct wanted *wanted,
                   const struct wanted_identity *identity, struct findings *findings)
{
    if (!identity->is_server)
        name_servers(plan, identity->server_names);
    (void)plan_group(plan, "krb5", "packages");
    if (!*identity->realm) {
        if (fact_exists(plan, REALM_FILE))
            remove_settings(plan, wanted, true);
        if (identity->has_secure_nfs)
            (void)has_keys(plan, identity, findings);
        return true;
    }
    if (!identity->is_server) {
        struct file kinit = fact_path(plan, LOOK_STATUS, "/usr/bin/kinit");
        if (kinit.is_known && !(kinit.mode & S_IXUSR))
            (void)plan_packages(plan, WORDS("krb5-user"));
    }
    if (plan_topic(plan, wanted, "krb5", NULL) && plan_group(plan, "krb5", "include"))
        include_realm(plan);
    if (!has_keys(plan, identity, findings))
        return false;
    (void)plan_topic(plan, wanted, "idmap", &idmap_activation);
    (void)plan_topic(plan, wanted, "gss", &gss);
    /* They start at boot by themselves, once there is a keytab. */
    if (identity->has_secure_nfs && !identity->is_server)
        plan_service_runs(plan, "gss", "rpc-gssd");
    if (identity->has_secure_nfs && identity->runs_kernel_server &&
        plan_group(plan, "gss", "gssproxy") &&
        (fact_service_is_empty(plan, "gssproxy") || plan_is_waiting(plan)))
        plan_service_runs(plan, "gss", "rpc-svcgssd");
    return true;
}

void plan_no_kerberos(struct plan *plan, const struct wanted *wanted,
                      const struct wanted_identity *identity)
{
    (void)plan_group(plan, "keytab", NULL);

    bool is_only_role = fact_is_only_role(plan, identity->is_server);
    bool is_ours = fact_exists(plan, KEYTAB_MARK);
    if (!identity->is_server)
        name_servers(plan, "");
    remove_settings(plan, wanted, is_only_role);
    if (!is_only_role || !is_ours || !plan_group(plan, "keytab", NULL))
        return;
    plan_change(plan, KEYTAB_FILE);
    plan_remove(plan, KEYTAB_FILE);
    plan_remove(plan, KEYTAB_MARK);
}
