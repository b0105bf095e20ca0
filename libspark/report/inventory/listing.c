/* Gathers the hosts, and hands them to the format that was asked for. */
#include <errno.h>
#include <strings.h>

#include "apply/model.h"
#include "base/file.h"
#include "base/text.h"
#include "policy/node_state.h"
#include "report/commands.h"
#include "report/inventory/formats.h"

enum {
    NODE_EXPORTER_PORT = 9100
};

static const struct format {
    const char *name;
    format_fn *write;
} formats[] = {
    {"ansible", write_ansible},         {"ssh-config", write_ssh_config},
    {"known-hosts", write_known_hosts}, {"dnsmasq", write_dnsmasq},
    {"prometheus", write_prometheus},   {"slurm", write_slurm},
    {"kubernetes", write_kubernetes},
};

bool pool_is_in_use(const struct model *model, const struct pool *pool)
{
    EACH (node, &model->nodes)
        if (node_is_in_pool(model, node, pool))
            return true;
    return pool->groups.count;
}

/* A pool whose name will do keeps it, so the others must keep clear of all real names. */
static bool is_taken(const struct model *model, const struct pool *self, const strings *given,
                     const char *name)
{
    EACH (pool, &model->pools)
        if (pool != self && streq(pool->name, name))
            return true;
    return strings_contain(given, name);
}

spark_status name_pools(struct listing *listing, const char *refused, const char *refused_first,
                        const char *reserved, strings *names)
{
    EACH (pool, &listing->model.pools) {
        AUTO_BUFFER(lower);
        AUTO_BUFFER(name);

        buffer_add(&lower, pool->name);
        TRY(buffer_check(&lower, &listing->lab->error));
        if (is_one_of(text_lower(lower.data), reserved) || strchr(refused_first, *pool->name))
            buffer_add(&name, "pool_");
        for (const char *next = pool->name; *next; next++)
            buffer_add_bytes(&name, strchr(refused, *next) ? "_" : next, 1);
        while (!name.failed && is_taken(&listing->model, pool, names, buffer_text(&name)))
            buffer_add_char(&name, '_');
        TRY(buffer_check(&name, &listing->lab->error));
        TRY(strings_add(names, buffer_text(&name), &listing->lab->error));
    }
    return SPARK_OK;
}

static bool is_name_of_another(const struct model *model, const struct host *self, const char *name)
{
    EACH (node, &model->nodes)
        if (strcasecmp(node->host.name, name) == 0)
            return true;
    EACH (server, &model->servers)
        if (&server->host != self && strcasecmp(server->host.name, name) == 0)
            return true;
    return false;
}

static spark_status list_host(struct listing *listing, const struct host *host,
                              const struct node *node)
{
    struct listed_host *listed = vector_push(&listing->hosts);
    spark_lab *lab = listing->lab;

    if (!listed)
        return fail_memory(&lab->error);
    buffer_add(&listed->name, host->name);
    while (!node && !listed->name.failed &&
           is_name_of_another(&listing->model, host, listed->name.data))
        buffer_add(&listed->name, "-server");
    listed->host = host;
    listed->node = node;
    listed->address = host->address ? host->address : listing->own_name;
    /* Before its enrolment, a host has the settings for new ones. */
    listed->account = host->ssh_user ? host->ssh_user : lab_setting(lab, "ssh.user");
    listed->port = host->port ? host->port : (int)setting_number(lab->settings, "ssh.port");
    TRY(buffer_check(&listed->name, &lab->error));
    return db_node_mac(lab, host->id, &listed->mac);
}

static void listing_free(struct listing *listing)
{
    EACH (listed, &listing->hosts) {
        buffer_free(&listed->name);
        buffer_free(&listed->mac);
    }
    free(listing->hosts.items);
    buffer_free(&listing->text);
    model_free(&listing->model);
}

spark_status cmd_inventory(spark_lab *lab, struct spark_request *request)
{
    CLEANUP(listing_free) struct listing listing = {lab, .exporter_port = NODE_EXPORTER_PORT};
    const char *name = option_text(request->options, "format");
    const char *port = option_text(request->options, "port");

    if (!name)
        return lab_fail(lab, BAD_USAGE, "say which tool it is for: --format " INVENTORY_FORMATS);
    if (port && !streq(name, "prometheus"))
        return lab_fail(lab, BAD_USAGE, "--port is only for --format prometheus");
    if (port)
        TRY(parse_number("port", port, 1, UINT16_MAX, &listing.exporter_port, &lab->error));
    if (gethostname(listing.own_name, sizeof(listing.own_name)) != 0)
        return lab_fail(lab, SYSTEM_ERROR, "cannot read this machine's name: %s", strerror(errno));
    TRY(read_transaction_begin(lab));
    TRY(model_load(lab, lab->now, &listing.model));
    EACH (server, &listing.model.servers)
        TRY(list_host(&listing, &server->host, NULL));
    EACH (node, &listing.model.nodes)
        TRY(list_host(&listing, &node->host, node));
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
        if (streq(formats[i].name, name))
            TRY(formats[i].write(&listing));
    TRY(buffer_check(&listing.text, &lab->error));
    return output_give(&listing.text, option_text(request->options, "output"), &request->answer,
                       &lab->error);
}
