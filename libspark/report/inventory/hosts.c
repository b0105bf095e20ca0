/* The formats that say how to reach each host. */
#include <inttypes.h>

#include "base/address.h"
#include "policy/node_state.h"
#include "report/inventory/formats.h"

enum {
    SSH_PORT = 22
};

static void add_variable(struct buffer *out, const char *name, const char *value)
{
    if (value)
        buffer_printf(out, " %s=%s", name, value);
}

static void add_ansible_host(struct buffer *out, const struct listed_host *listed)
{
    const struct host *host = listed->host;

    buffer_add(out, listed->name.data);
    add_variable(out, "ansible_host", host->address);
    add_variable(out, "ansible_connection", host->address ? NULL : "local");
    /* Ansible reads a value as Python, and would not take the accounts 1_000 and None for text. */
    if (host->address && *listed->account)
        buffer_printf(out, *listed->account >= 'a' ? " ansible_user=%s" : " ansible_user=\"'%s'\"",
                      listed->account);
    if (host->address)
        buffer_printf(out, " ansible_port=%d", listed->port);
    if (listed->node) {
        add_variable(out, "storage_address", listed->node->storage_address);
        add_variable(out, "mac", listed->mac.length ? listed->mac.data : NULL);
        add_variable(out, "sparklab_state", listed->node->state);
    }
    buffer_add_char(out, '\n');
}

spark_status write_ansible(struct listing *listing)
{
    const struct model *model = &listing->model;
    struct buffer *out = &listing->text;
    AUTO_STRINGS(groups);

    TRY(name_pools(listing, "-.", "0123456789", "all|ungrouped|nodes|servers", &groups));
    buffer_add(out, GENERATED_MARK "\n[servers]\n");
    EACH (listed, &listing->hosts)
        if (!listed->node)
            add_ansible_host(out, listed);
    buffer_add(out, "\n[nodes]\n");
    EACH (listed, &listing->hosts)
        if (listed->node)
            add_ansible_host(out, listed);
    EACH (group, &groups) {
        const struct pool *pool = &model->pools.items[position_in(&groups, group)];
        if (!pool_is_in_use(model, pool))
            continue;
        buffer_printf(out, "\n[%s]\n", *group);
        EACH (node, &model->nodes)
            if (node_is_in_pool(model, node, pool))
                buffer_printf(out, "%s\n", node->host.name);
    }
    return SPARK_OK;
}

spark_status write_ssh_config(struct listing *listing)
{
    struct buffer *out = &listing->text;

    buffer_add(out, GENERATED_MARK);
    EACH (listed, &listing->hosts) {
        buffer_printf(out, "\nHost %s\n    HostName %s\n", listed->name.data, listed->address);
        if (listed->host->address && *listed->account)
            buffer_printf(out, "    User %s\n", listed->account);
        if (listed->host->address)
            buffer_printf(out, "    Port %d\n", listed->port);
    }
    return SPARK_OK;
}

spark_status write_known_hosts(struct listing *listing)
{
    struct buffer *out = &listing->text;

    buffer_add(out, GENERATED_MARK);
    EACH (listed, &listing->hosts) {
        const struct host *host = listed->host;
        if (!host->host_key)
            continue;
        if (listed->port == SSH_PORT)
            buffer_printf(out, "%s,%s", listed->name.data, listed->address);
        else
            buffer_printf(out, "[%s]:%d,[%s]:%d", listed->name.data, listed->port, listed->address,
                          listed->port);
        buffer_printf(out, " %s\n", host->host_key);
    }
    return SPARK_OK;
}

/* In dhcp-host, dnsmasq tells the fields apart by their looks. */
static bool looks_like_another_field(const char *name)
{
    const char *rest = name + strspn(name, "0123456789");

    return streq(name, "ignore") || streq(name, "infinite") ||
           (rest > name && strlen(rest) <= 1 && strchr("smhdwSMHDW", *rest));
}

spark_status write_dnsmasq(struct listing *listing)
{
    struct buffer *out = &listing->text;

    buffer_add(out, GENERATED_MARK);
    EACH (listed, &listing->hosts) {
        struct address address;
        struct error not_numeric;
        bool is_numeric = address_parse(listed->address, &address, &not_numeric) == SPARK_OK;
        bool gives_name = !looks_like_another_field(listed->name.data);

        if (is_numeric)
            buffer_printf(out, "host-record=%s,%s\n", listed->name.data, address.text);
        if (!listed->mac.length || (!is_numeric && !gives_name))
            continue;
        buffer_printf(out, "dhcp-host=%s", listed->mac.data);
        if (is_numeric)
            buffer_printf(out, address.is_ipv6 ? ",[%s]" : ",%s", address.text);
        buffer_printf(out, "%s%s\n", gives_name ? "," : "", gives_name ? listed->name.data : "");
    }
    return SPARK_OK;
}

static json_t *describe_target(const struct listing *listing, const struct listed_host *listed)
{
    bool is_ipv6 = strchr(listed->address, ':');
    AUTO_BUFFER(pools);

    /* With a comma at each end too, so that ".*,gpu,.*" matches one pool and no other. */
    if (listed->node)
        EACH (pool, &listed->node->pools)
            buffer_printf(&pools, "%s%s,", pools.length ? "" : ",",
                          listing->model.pools.items[*pool].name);
    if (pools.failed)
        return NULL;
    return json_pack("{s[o] s{ss ss ss*}}", "targets",
                     json_sprintf("%s%s%s:%" PRId64, is_ipv6 ? "[" : "", listed->address,
                                  is_ipv6 ? "]" : "", listing->exporter_port),
                     "labels", "instance", listed->name.data, "role",
                     listed->node ? "node" : "server", "pools",
                     pools.length ? buffer_text(&pools) : NULL);
}

spark_status write_prometheus(struct listing *listing)
{
    json_auto_t *groups = json_array();

    EACH (listed, &listing->hosts)
        TRY(json_push(groups, describe_target(listing, listed), &listing->lab->error));

    AUTO_FREE char *text = json_dumps(groups, JSON_INDENT(2));
    if (!text)
        return fail_memory(&listing->lab->error);
    buffer_printf(&listing->text, "%s\n", text);
    return SPARK_OK;
}
