/* A node as an NFS client: its id, its read-ahead, and its way to each server. */
#include <inttypes.h>

#include "base/size.h"
#include "plan/node.h"

void want_read_ahead(struct script *script)
{
    AUTO_BUFFER(kib);
    int64_t bytes = 0;

    SCRIPT_TRY(script, size_parse(script_setting(script, "nfs.read_ahead"), &bytes, script->error));
    buffer_add_number(&kib, bytes / 1024);
    script_want_template(script, HOST_FILE("client", "/etc/nfs.conf.d/sparklab-client.conf"),
                         "config/nfs-client.conf", VALUES({"kib", script_text(script, &kib)}));
}

void want_client_id(struct script *script, const struct model *model, const struct node *node)
{
    AUTO_BUFFER(id);

    buffer_printf(&id, "sparklab-%s-%" PRId64, model->lab_id, node->host.id);
    script_set_buffer(script, "client_id", &id);
    script_want_template(script, HOST_FILE("client", "/etc/modprobe.d/sparklab.conf"),
                         "config/modprobe.conf", VALUES({"id", buffer_text(&id)}));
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

void want_storage_network(struct script *script, const struct model *model, const struct node *node)
{
    AUTO_BUFFER(targets);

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
