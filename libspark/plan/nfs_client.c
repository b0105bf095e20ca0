/* A node as an NFS client: its id, its read-ahead, its way to each server, and its maps. */
#include <inttypes.h>

#include "backend/nfs/backend.h"
#include "base/quote.h"
#include "base/size.h"
#include "plan/node.h"
#include "policy/shares.h"

void want_read_ahead(struct script *script)
{
    AUTO_BUFFER(kib);
    int64_t bytes = 0;

    SCRIPT_TRY(script, size_parse(script_setting(script, "nfs.read_ahead"), &bytes, script->error));
    buffer_add_number(&kib, bytes / 1024);
    script_want_template(script, SCRIPT_FILE("client", "/etc/nfs.conf.d/sparklab-client.conf"),
                         "config/nfs-client.conf", VALUES({"kib", script_text(script, &kib)}));
}

static void want_interface(struct script *script, const struct node *node)
{
    const struct host_file file = {"network", "/etc/netplan/90-sparklab.yaml", "600", NULL};
    AUTO_BUFFER(address);
    AUTO_BUFFER(mtu);

    script_set(script, "storage_interface", node->storage_address ? node->storage_interface : NULL);
    if (!node->storage_interface || !node->storage_address) {
        script_want_absent(script, file);
        return;
    }
    script->quick_check.needs[QUICK_CHECK_NETWORK] = true;
    buffer_printf(&address, "%s/%" PRId64, node->storage_address, node->storage_prefix);
    if (node->mtu)
        buffer_printf(&mtu, "      mtu: %" PRId64 "\n", node->mtu);
    script_set_buffer(script, "storage_subnet", &address);
    script_set_number(script, "mtu", node->mtu);
    script_want_template(script, file, "config/netplan.yaml",
                         VALUES({"interface", node->storage_interface},
                                {"address", buffer_text(&address)},
                                {"mtu", script_text(script, &mtu)}));
}

void want_client(struct script *script, const struct model *model, const struct node *node)
{
    AUTO_BUFFER(id);
    AUTO_BUFFER(targets);

    buffer_printf(&id, "sparklab-%s-%" PRId64, model->lab_id, node->host.id);
    script_set_buffer(script, "client_id", &id);
    script_want_template(script, SCRIPT_FILE("client", "/etc/modprobe.d/sparklab.conf"),
                         "config/modprobe.conf", VALUES({"id", buffer_text(&id)}));
    EACH (server, &model->servers) {
        const char *target = node->targets[position_in(&model->servers, server)];
        if (!target)
            continue;
        buffer_printf(&targets, "%s=%s ", target, node_transport(node, server));
        script->quick_check.needs[QUICK_CHECK_NETWORK] |= node_uses_rdma(node, server);
    }
    script_set_buffer(script, "targets", &targets);
    script_set(script, "storage_address", node->storage_address);
    want_interface(script, node);
}

bool node_uses_rdma(const struct node *node, const struct server *server)
{
    return streq(server->transport, "rdma") && !streq(node->transport, "tcp");
}

const char *node_transport(const struct node *node, const struct server *server)
{
    return node_uses_rdma(node, server) ? "rdma" : "tcp";
}

/* Appends the options and "ADDRESS:", alike for all mounts of a server. False without a target. */
static bool add_way(struct buffer *options, struct buffer *source, const struct model *model,
                    const struct node *node, const struct server *server, const char *security)
{
    const char *target = node->targets[position_in(&model->servers, server)];
    bool rdma = node_uses_rdma(node, server);
    bool ipv6 = target && strchr(target, ':');

    if (!target)
        return false;
    buffer_printf(options, "vers=%s,proto=%s%s%s,hard,nosuid,nodev,sec=%s",
                  backend_of(server)->nfs_version, node_transport(node, server), ipv6 ? "6" : "",
                  rdma ? ",port=20049" : "", security);
    buffer_printf(source, "%s%s%s:", ipv6 ? "[" : "", target, ipv6 ? "]" : "");
    return true;
}

/* The same as a map has them. */
static bool add_source(struct buffer *map, const struct model *model, const struct node *node,
                       const struct server *server, const char *security)
{
    AUTO_BUFFER(options);
    AUTO_BUFFER(source);

    if (!add_way(&options, &source, model, node, server, security))
        return false;
    buffer_printf(map, " -fstype=nfs4,%s %s", buffer_text(&options), buffer_text(&source));
    map->failed |= options.failed || source.failed;
    return true;
}

static void add_export_path(struct buffer *out, const struct model *model, const struct node *node,
                            const struct export *export, void (*add)(struct buffer *, const char *))
{
    if (backend_of(export->server)->mounts_by_label)
        buffer_printf(out, LABEL_ROOT "/%s/%s", export_tree(model, export, node), export->name);
    else
        add(out, export->path);
}

bool node_mount_of(const struct model *model, const struct node *node, const struct export *export,
                   struct buffer *options, struct buffer *source)
{
    if (!export->server ||
        !add_way(options, source, model, node, export->server, export_security(export)))
        return false;
    add_export_path(source, model, node, export, buffer_add);
    return true;
}

static void add_homes(struct buffer *map, const struct model *model, const struct node *node,
                      const struct server *server, const struct bitset *users)
{
    AUTO_BUFFER(source);

    if (!add_source(&source, model, node, server, server->security))
        return;
    if (backend_of(server)->mounts_by_label) {
        buffer_add(&source, node->owners.count ? LABEL_ROOT "/own/" : LABEL_ROOT "/home/");
    } else {
        quote_autofs(&source, server->homes);
        buffer_add_char(&source, '/');
    }
    EACH_MEMBER (position, users) {
        const struct user *user = &model->users.items[position];
        if (user->server != server)
            continue;
        buffer_add(map, user->login);
        buffer_add_buffer(map, &source);
        buffer_add(map, user->login);
        buffer_add_char(map, '\n');
    }
}

void want_maps(struct script *script, const struct model *model, const struct node *node,
               const struct bitset *users)
{
    AUTO_BUFFER(homes);
    AUTO_BUFFER(exports);
    AUTO_BUFFER(unchecked);

    buffer_add(&homes, GENERATED_MARK);
    buffer_add(&exports, GENERATED_MARK);
    EACH (server, &model->servers)
        add_homes(&homes, model, node, server, users);
    EACH (export, &model->exports) {
        AUTO_BUFFER(source);
        if (!export->server ||
            node->users->exports[position_in(&model->exports, export)].mode == MODE_NONE)
            continue;
        if (!backend_of(export->server)->checks_subtree)
            buffer_add_item(&unchecked, " ", export->name);
        if (!add_source(&source, model, node, export->server, export_security(export)))
            continue;
        buffer_add(&exports, export->name);
        buffer_add_buffer(&exports, &source);
        add_export_path(&exports, model, node, export, quote_autofs);
        buffer_add_char(&exports, '\n');
    }
    script_set_bulk(script, "unchecked_exports", &unchecked);
    script_want(script, SCRIPT_FILE("maps", NODE_FILES "/auto.home"), &homes);
    script_want(script, SCRIPT_FILE("maps", NODE_FILES "/auto.share"), &exports);
}
