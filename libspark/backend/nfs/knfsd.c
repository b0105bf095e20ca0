/* The Linux kernel's NFS server. */
#include "backend/nfs/knfsd.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/quote.h"
#include "steps/programs.h"

static void want(struct wanted *wanted, struct nfs_server *nfs, const struct model *model,
                 const struct server *server)
{
    AUTO_BUFFER(paths);

    buffer_printf(&paths, "\n%s\n%s/share\n", server->homes, server->root);
    EACH (export, &model->exports)
        if (export->server == server)
            buffer_printf(&paths, "%s\n", export->path);
    nfs->managed_paths = wanted_buffer(wanted, &paths);
    nfs->mount_point = wanted_text(wanted, server->mount_point);
    nfs->homes = wanted_text(wanted, server->homes);
    nfs->checks_subtree =
        wanted_number(wanted, setting_flag(wanted->settings, "nfs.subtree_check") &&
                                  server_checks_subtree(model, server));
    nfs->node_count = wanted_number(wanted, (int64_t)model->nodes.count);
    nfs->uses_rdma = wanted_number(wanted, streq(server->transport, "rdma"));
    nfs->tuning =
        wanted_template(wanted, "config/nfs-server.conf",
                        VALUES({"rdma", nfs->uses_rdma ? "rdma=y\nrdma-port=20049\n" : ""}));
}

static void add_rule(struct buffer *out, const struct share *share, const struct client *client,
                     const struct buffer *path, const struct buffer *common)
{
    buffer_add_buffer(out, path);
    /* Options count for the flavour before them. A space before "(" would export to the world. */
    buffer_printf(out, " %s(sec=%s,%s,sync,", client->address, share->security,
                  client->writable ? "rw" : "ro");
    if (client->squash_uid)
        buffer_printf(out, "all_squash,anonuid=%" PRId64 ",anongid=%" PRId64, client->squash_uid,
                      client->squash_gid);
    else
        buffer_add(out, "root_squash,no_all_squash");
    buffer_add_buffer(out, common);
    buffer_add(out, ")\n");
}

static const char *subtree_option(const struct nfs_server *nfs)
{
    return nfs->checks_subtree ? ",subtree_check" : ",no_subtree_check";
}

static void repeat_rule(struct buffer *out, const struct nfs_server *nfs, const struct share *share,
                        const struct client *client)
{
    EACH (volume, &nfs->volumes) {
        const char *name = after_prefix(volume->path, share->path);
        AUTO_BUFFER(path);
        AUTO_BUFFER(common);
        if (!name || *name != '/' || strchr(name + 1, '/'))
            continue;
        quote_exports(&path, volume->path);
        buffer_printf(&common, "%s,nohide", subtree_option(nfs));
        knfsd_add_volume_options(&common, volume);
        add_rule(out, share, client, &path, &common);
    }
}

static void repeat_for_homes(struct buffer *out, const struct nfs_server *nfs,
                             const struct share *share)
{
    for (size_t at = 0; at < share->clients.count;) {
        struct client subnet = share->clients.items[at];
        AUTO_BUFFER(name);
        at += knfsd_next_subnet(&share->clients.items[at], share->clients.count - at, &name);
        subnet.address = buffer_text(&name);
        out->failed |= name.failed;
        repeat_rule(out, nfs, share, &subnet);
    }
}

static spark_status render(const struct nfs_server *nfs, const shares *list, struct buffer *out,
                           struct error *error)
{
    const char *mount_point = nfs->mount_point;
    /* exportfs has no escapes inside options. */
    bool can_guard = mount_point && !streq(mount_point, "/") && !strpbrk(mount_point, " ,()");

    buffer_add(out, GENERATED_MARK);
    EACH (share, list) {
        AUTO_BUFFER(path);
        AUTO_BUFFER(common);
        const struct volume *volume = volume_at(nfs->volumes, share->path);
        quote_exports(&path, share->path);
        buffer_add(&common, subtree_option(nfs));
        if (volume)
            knfsd_add_volume_options(&common, volume);
        else if (can_guard && path_is_within(share->path, mount_point))
            buffer_printf(&common, ",mountpoint=%s", mount_point);
        EACH (client, &share->clients)
            add_rule(out, share, client, &path, &common);
        if (nfs->volumes.count && streq(share->path, nfs->homes))
            repeat_for_homes(out, nfs, share);
    }
    return buffer_check(out, error);
}

static void start(struct plan *plan)
{
    plan_restart(plan, "nfs-server");
    plan_run(plan, "start the NFS server", 30, WORDS("grep", "-q", "^[1-9]", NFSD_THREADS))
        ->is_repeated = true;
}

static void flush_groups(struct plan *plan, const struct nfs_server *nfs, bool has_leavers)
{
    (void)nfs, (void)has_leavers;
    if (knfsd_is_running(plan))
        (void)plan_run(plan, "flush the NFS server's caches", EXPORTFS_SECONDS,
                       WORDS("exportfs", "-f"));
}

const struct backend knfsd_backend = {
    .name = "knfsd",
    .nfs_version = "4.2",
    .exports_file = "/etc/exports.d/sparklab.exports",
    .is_in_kernel = true,
    .serves_volumes = true,
    .packages = "nfs-kernel-server",
    .lists_exports = true,
    .checks_subtree = true,
    .acls = ACLS_HEEDED,
    .keeps_withdrawal = true,
    .want = want,
    .render = render,
    .read_rules = knfsd_read_rules,
    .hook = knfsd_hook,
    .unhook = knfsd_unhook,
    .is_running = knfsd_is_running,
    .start = start,
    .reload = knfsd_reload,
    .difference = knfsd_difference,
    .flush_groups = flush_groups,
};
