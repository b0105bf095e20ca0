/* The Linux kernel's NFS server. */
#include <inttypes.h>

#include "backend/nfs/backend.h"
#include "base/file.h"
#include "base/quote.h"

static void describe(struct script *script, const struct model *model, const struct server *server)
{
    AUTO_BUFFER(paths);

    buffer_printf(&paths, "%s\n%s/share\n", server->homes, server->root);
    EACH (export, &model->exports)
        if (export->server == server)
            buffer_printf(&paths, "%s\n", export->path);
    script_set_number(script, "node_count", (int64_t)model->nodes.count);
    script_set(script, "transport", server->transport);
    script_want_template(
        script, SCRIPT_FILE("tuning", "/etc/nfs.conf.d/sparklab.conf"), "config/nfs-server.conf",
        VALUES({"rdma", streq(server->transport, "rdma") ? "rdma=y\nrdma-port=20049\n" : ""}));
    script_set_buffer(script, "managed_paths", &paths);
    script_set_template(script, "etab_program", "server/etab.pl", NULL);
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

static spark_status render(const struct settings *settings, const struct server *server,
                           const shares *list, struct buffer *out, struct error *error)
{
    const char *mount_point = server->mount_point;
    /* exportfs has no escapes inside options. */
    bool can_guard = mount_point && !streq(mount_point, "/") && !strpbrk(mount_point, " ,()");

    buffer_add(out, GENERATED_MARK);
    EACH (share, list) {
        AUTO_BUFFER(path);
        AUTO_BUFFER(common);
        quote_exports(&path, share->path);
        buffer_add(&common, setting_flag(settings, "nfs.subtree_check") ? ",subtree_check"
                                                                        : ",no_subtree_check");
        if (can_guard && path_is_within(share->path, mount_point))
            buffer_printf(&common, ",mountpoint=%s", mount_point);
        EACH (client, &share->clients)
            add_rule(out, share, client, &path, &common);
    }
    return buffer_check(out, error);
}

const struct backend knfsd_backend = {
    .name = "knfsd",
    .script = "server/knfsd.sh server/nfsd.sh",
    .nfs_version = "4.2",
    .describe = describe,
    .exports_file = "/etc/exports.d/sparklab.exports",
    .is_in_kernel = true,
    .packages = "nfs-kernel-server",
    .lists_exports = true,
    .checks_subtree = true,
    .acls = ACLS_HEEDED,
    .render = render,
};
