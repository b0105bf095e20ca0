/* How a host knows the directory's people, and how it proves who it is. */
#include "plan/identity_parts.h"
#include "plan/lab_mounts.h"

bool fact_service_is_empty(struct plan *plan, const char *service)
{
    struct file processes = fact_file(
        plan, plan_text(plan, "/sys/fs/cgroup/system.slice/%s.service/cgroup.procs", service));

    return processes.is_known && !processes.length;
}

bool fact_is_only_role(struct plan *plan, bool is_server)
{
    struct file other = fact_file(plan, stamp_path(!is_server));

    return other.is_known && !other.exists;
}

/* A mount follows its folder through a rename, so the next person with the login would land in it.
 */
static void release_stale_homes(struct plan *plan, const char *prefix)
{
    (void)plan_group(plan, STALE_HOMES, NULL);

    const char *logins = pending_work(plan, STALE_HOMES);
    if (!logins)
        return;

    const char *homes = plan_text(plan, "%s/home/", fact_real_prefix(plan, prefix));
    const char *spaced = plan_text(plan, " %s", logins);
    struct mounts all = fact_lab_mounts(plan, prefix);
    struct mounts stale = {all.items, 0};
    EACH (mount, &all) {
        const char *login = after_prefix(mount->point, homes);
        if (login && strstr(spaced, plan_text(plan, " %s ", login)))
            stale.items[stale.count++] = *mount;
    }
    plan_unmount(plan, stale, true, "cannot unmount the homes of former logins: ", "");
    plan_clear_pending(plan, STALE_HOMES);
    if (stale.count)
        plan_look_again(plan);
}

void plan_identity(struct plan *plan, const struct wanted *wanted,
                   const struct wanted_identity *identity, struct findings *findings)
{
    bool has_keys = plan_kerberos(plan, wanted, identity, findings);

    if (identity->is_server)
        return;
    release_stale_homes(plan, identity->prefix);
    /* Without its keytab SSSD would not start, and its new files would be taken back. */
    if (identity->sssd_owner != SSSD_SPARKLAB)
        plan_no_sssd(plan, wanted, identity, false);
    else if (has_keys)
        plan_sssd(plan, wanted, identity);
}

void plan_no_identity(struct plan *plan, const struct wanted *wanted,
                      const struct wanted_identity *identity)
{
    if (!identity->is_server)
        plan_no_sssd(plan, wanted, identity, true);
    plan_no_kerberos(plan, wanted, identity);
}
