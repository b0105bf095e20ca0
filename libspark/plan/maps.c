/* The autofs maps: where a node finds each home and export. */
#include "backend/nfs/backend.h"
#include "base/quote.h"
#include "plan/node.h"
#include "policy/shares.h"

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

static void add_export(struct buffer *map, const struct model *model, const struct node *node,
                       const struct export *export)
{
    AUTO_BUFFER(source);

    if (!export->server ||
        !add_source(&source, model, node, export->server, export_security(export)))
        return;
    buffer_add(map, export->name);
    buffer_add_buffer(map, &source);
    add_export_path(map, model, node, export, quote_autofs);
    buffer_add_char(map, '\n');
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
        if (node->users->exports[position_in(&model->exports, export)].mode == MODE_NONE)
            continue;
        add_export(&exports, model, node, export);
        if (export->server && !backend_of(export->server)->checks_subtree)
            buffer_add_item(&unchecked, " ", export->name);
    }
    script_set_bulk(script, "unchecked_exports", &unchecked);
    script_want(script, HOST_FILE("maps", NODE_FILES "/auto.home"), &homes);
    script_want(script, HOST_FILE("maps", NODE_FILES "/auto.share"), &exports);
}
