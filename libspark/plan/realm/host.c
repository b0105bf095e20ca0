/* What servers and nodes both need for the realm: packages, services and NFSv4's names. */
#include "base/names.h"
#include "plan/realm/parts.h"

#define ID_CONFIG "/etc/idmapd.conf.d/sparklab.realm.conf"
#define STOCK_KDC "stock-kdc"

void plan_units_restart(struct plan *plan, const char *const *units)
{
    if (!fact_has_systemd(plan)) {
        if (units)
            plan_note(plan, "no service manager runs, so nothing starts Kerberos");
        return;
    }
    (void)plan_systemctl(plan, "reload systemd", WORDS("daemon-reload"));
    for (; units && *units; units++)
        (void)plan_systemctl(plan, plan_text(plan, "restart %s", *units), WORDS("restart", *units));
}

bool fact_service_is_dead(struct plan *plan, const char *unit)
{
    bool is_empty = fact_service_is_empty(plan, unit);

    return fact_has_systemd(plan) && is_empty &&
           fact_run(plan, 0, NULL, WORDS("systemctl", "is-active", "--quiet", unit)).status > 0;
}

static const char *judge_start(struct plan *plan, const struct step *step, void *unit)
{
    return step->outcome == STEP_DONE
               ? NULL
               : plan_text(plan, "%s does not run: see `journalctl -u %s` there",
                           (const char *)unit, (const char *)unit);
}

void plan_service_runs(struct plan *plan, const char *topic, const char *unit)
{
    const char *what = plan_text(plan, "start %s", unit);

    if (!plan_group(plan, topic, plan_text(plan, "%s runs", unit)) ||
        !fact_service_is_dead(plan, unit))
        return;
    plan_change(plan, "%s is started", unit);
    /* That loads the module with the kernel's channel to rpc.svcgssd, once there is a keytab. */
    if (streq(unit, "rpc-svcgssd"))
        (void)plan_systemctl(plan, what, WORDS("start", "auth-rpcgss-module"));
    (void)plan_systemctl(plan, what, WORDS("start", unit));

    /* A start is no failure where the unit's condition is not met. */
    struct step *check = plan_systemctl(plan, what, WORDS("is-active", "--quiet", unit));
    check->judge = judge_start;
    check->data = (void *)unit;
}

bool fact_lacks_program(struct plan *plan, const char *path)
{
    struct file file = fact_path(plan, LOOK_STATUS, path);

    return file.is_known && !file.exists;
}

void plan_kdc_packages(struct plan *plan, void *data)
{
    (void)data;
    if (!plan_group(plan, "realm", "packages"))
        return;

    bool lacks_kdc = fact_lacks_program(plan, "/usr/sbin/krb5kdc");
    if (lacks_kdc)
        plan_mark_pending(plan, STOCK_KDC, "");
    if (lacks_kdc && !plan_packages(plan, WORDS("krb5-kdc")) && plan_is_sound(plan))
        (void)plan_refuse(plan, "Kerberos needs the package krb5-kdc");
    /* The package's own service has no database, and would fail at every boot. */
    if (lacks_kdc || !pending_work(plan, STOCK_KDC))
        return;
    for (const char *const *verb = WORDS("disable", "reset-failed"); *verb; verb++)
        plan_systemctl(plan, "disable krb5-kdc", WORDS(*verb, "krb5-kdc"))->may_fail = true;
    plan_clear_pending(plan, STOCK_KDC);
}

/* "localdomain" is what some packages ship, and what a host has for want of any. */
static bool is_a_domain(const char *text)
{
    return !streq(text, "localdomain") && check_host_name(text, &(struct error){0}) == SPARK_OK;
}

static const char *sites_id_domain(struct plan *plan)
{
    struct pieces lines = plan_lines(plan, fact_file(plan, "/etc/idmapd.conf").text);
    bool has_sites_keys = keytab_has_sites_keys(fact_file(plan, KEYTAB_FILE));
    struct file own = fact_file(plan, ID_CONFIG);

    EACH (line, &lines) {
        struct pieces words = plan_words(plan, *line, " \t=");
        if (strcasecmp(piece_at(words, 0), "Domain") == 0 && is_a_domain(piece_at(words, 1)))
            return words.items[1];
    }
    /* Most hosts have one from DNS. Only Kerberos makes use of it. */
    if (!has_sites_keys || own.exists)
        return NULL;

    struct output found = fact_run(plan, 0, NULL, WORDS("nfsidmap", "-d"));
    const char *domain = piece_at(plan_lines(plan, found.out), 0);
    return is_a_domain(domain) ? domain : NULL;
}

/* With Kerberos, owners travel as NAME@DOMAIN, and show as nobody unless both ends agree on it. */
void plan_id_domain(struct plan *plan, const struct wanted_realm *realm)
{
    (void)plan_group(plan, "names", NULL);

    const char *site = sites_id_domain(plan);
    if (site && strcasecmp(site, realm->id_domain) != 0) {
        plan_problem(
            plan,
            "the lab's files will seem to be nobody's, since it has the NFSv4 domain %s: give the "
            "lab that one with `sparklab config set kerberos.domain %s`, or put \"Domain = %s\" "
            "in its /etc/idmapd.conf",
            site, site, realm->id_domain);
        return;
    }
    (void)plan_file(
        plan,
        (struct wanted_file){
            .path = ID_CONFIG,
            .text = plan_text(plan, GENERATED_MARK "[General]\nDomain = %s\n", realm->id_domain)},
        &idmap_activation);
}

void plan_no_realm_folder(struct plan *plan)
{
    /* The machine's other role may still have files there. */
    plan_run(plan, "remove " REALM_FOLDER, 0, WORDS("rmdir", "--", REALM_FOLDER))->may_fail = true;
}

void plan_no_id_domain(struct plan *plan, bool is_server)
{
    (void)plan_group(plan, "names", NULL);

    struct file other = fact_path(plan, LOOK_ENTRY, is_server ? CLIENT_CONFIG : KDC_CONFIG);
    if (!other.is_known || other.exists)
        return;
    (void)plan_file(plan, (struct wanted_file){.path = ID_CONFIG}, &idmap_activation);
}
