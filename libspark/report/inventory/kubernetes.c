/* PersistentVolumes: one for each export, and more where its nodes mount it in several ways. */
#include <inttypes.h>

#include "base/text.h"
#include "plan/node.h"
#include "policy/node_state.h"
#include "report/inventory/formats.h"

/* Kubernetes wants a size, though it enforces none for NFS. */
#define NOMINAL_BYTES ((int64_t)1 << 50)

/* A way to mount an export, and the nodes that take it. */
struct way {
    struct buffer options;
    struct buffer source; /* ADDRESS:/PATH */
    strings nodes;
    bool writable;
    const char *target;
    bool tcp_by_choice;
};

typedef VECTOR(struct way) ways;

static void ways_free(ways *list)
{
    EACH (way, list) {
        buffer_free(&way->options);
        buffer_free(&way->source);
        strings_free(&way->nodes);
    }
    free(list->items);
}

/* Adds the node to its way, unless it has no target on the export's server. */
static spark_status add_way(struct listing *listing, const struct export *export,
                            const struct node *node, bool writable, ways *list)
{
    struct error *error = &listing->lab->error;
    const struct server *server = export->server;
    struct way *way = NULL;
    AUTO_BUFFER(options);
    AUTO_BUFFER(source);

    if (!node_mount_of(&listing->model, node, export, &options, &source))
        return SPARK_OK;
    EACH (known, list)
        if (known->writable == writable && streq(known->options.data, options.data) &&
            streq(known->source.data, source.data))
            way = known;
    if (!way) {
        if (!(way = vector_push(list)))
            return fail_memory(error);
        buffer_add_buffer(&way->options, &options);
        buffer_add_buffer(&way->source, &source);
        way->writable = writable;
        way->target = node->targets[position_in(&listing->model.servers, server)];
        way->tcp_by_choice = streq(server->transport, "rdma") && !node_uses_rdma(node, server);
    }
    TRY(buffer_check(&way->options, error));
    TRY(buffer_check(&way->source, error));
    return node->host.name ? strings_add(&way->nodes, node->host.name, error) : SPARK_OK;
}

static spark_status find_ways(struct listing *listing, const struct export *export, ways *list)
{
    const struct model *model = &listing->model;

    EACH (node, &model->nodes) {
        enum mode mode = node->users->exports[position_in(&model->exports, export)].mode;
        if (mode != MODE_NONE && node_takes_jobs(node))
            TRY(add_way(listing, export, node, mode == MODE_WRITE, list));
    }
    if (list->count)
        return SPARK_OK;

    /* No node has it yet: as a shared node would mount it from the first target. */
    AUTO_FREE const char **targets = calloc(model->servers.count, sizeof(char *));
    const struct node_users nobody = {0};
    if (!targets)
        return fail_memory(&listing->lab->error);
    targets[position_in(&model->servers, export->server)] = export->server->targets.items[0];
    return add_way(listing, export, &(struct node){.targets = targets, .users = &nobody},
                   bitset_count_common(&export->writers, &export->writers), list);
}

/* A JSON string is a YAML string too. */
static void add_string(struct buffer *out, const char *before, const char *text, size_t length)
{
    json_auto_t *string = json_bytes(text, length);
    AUTO_FREE char *quoted = json_dumps(string, JSON_ENCODE_ANY);

    out->failed |= !quoted;
    buffer_printf(out, "%s%s\n", before, quoted ? quoted : "");
}

/*
 * A name that had to be changed gets the export's number, so that it is nobody else's. Its endings
 * say how it is mounted, so that one name never comes to mean another way.
 */
static void add_volume_name(struct buffer *out, const struct export *export, const struct way *way)
{
    size_t length = strlen(export->name);
    AUTO_BUFFER(name);

    buffer_add(&name, "sparklab");
    if (strpbrk(export->name, "._") || export->name[length - 1] == '-')
        buffer_add_number(&name, export->id);
    while (strchr("._-", export->name[length - 1]))
        length--;
    buffer_add_char(&name, '-');
    for (size_t i = 0; i < length; i++)
        buffer_add_bytes(&name, strchr("._", export->name[i]) ? "-" : &export->name[i], 1);
    if (!streq(way->target, export->server->targets.items[0])) {
        buffer_add(&name, ".via-");
        for (const char *next = way->target; *next; next++)
            buffer_add_bytes(&name, strchr(".:", *next) ? "-" : next, 1);
    }
    buffer_printf(&name, "%s%s", way->tcp_by_choice ? ".tcp" : "", way->writable ? ".rw" : "");
    out->failed |= name.failed;
    buffer_printf(out, "  name: %s\n", name.failed ? "" : text_lower(name.data));
}

static void add_mount(struct buffer *out, const struct way *way)
{
    const char *source = buffer_text(&way->source);
    const char *path = strstr(source, ":/") + 1;

    buffer_add(out, "  mountOptions:\n");
    for (const char *option = buffer_text(&way->options); *option; option += *option == ',') {
        add_string(out, "    - ", option, strcspn(option, ","));
        option += strcspn(option, ",");
    }
    buffer_add(out, "  nfs:\n");
    /* The kubelet puts the brackets around an IPv6 address itself. */
    size_t bracket = *source == '[';
    add_string(out, "    server: ", source + bracket, (size_t)(path - source) - 1 - 2 * bracket);
    add_string(out, "    path: ", path, strlen(path));
    buffer_printf(out, "    readOnly: %s\n", way->writable ? "false" : "true");
}

/* The server refuses the other nodes, so pods must not be put there. */
static void add_affinity(struct buffer *out, const struct way *way)
{
    if (way->nodes.count)
        buffer_add(out, "  nodeAffinity:\n"
                        "    required:\n"
                        "      nodeSelectorTerms:\n"
                        "        - matchExpressions:\n"
                        "            - key: kubernetes.io/hostname\n"
                        "              operator: In\n"
                        "              values:\n");
    EACH (node, &way->nodes)
        add_string(out, "                - ", text_lower(*node), strlen(*node));
}

static spark_status add_volumes(struct listing *listing, const struct export *export)
{
    CLEANUP(ways_free) ways list = {0};
    struct buffer *out = &listing->text;
    int64_t bytes;

    if (export->server && export->server->targets.count)
        TRY(find_ways(listing, export, &list));
    if (!list.count)
        lab_warn(listing->lab, "%s is left out: it has no server with a target yet", export->name);
    TRY(db_export_quota_bytes(listing->lab, export->id, &bytes));
    EACH (way, &list) {
        buffer_add(out, "---\napiVersion: v1\nkind: PersistentVolume\nmetadata:\n");
        add_volume_name(out, export, way);
        buffer_add(out, "  labels:\n    app.kubernetes.io/managed-by: sparklab\n  annotations:\n");
        add_string(out, "    sparklab/export: ", export->name, strlen(export->name));
        buffer_printf(out,
                      "spec:\n  capacity:\n    storage: \"%" PRId64 "\"\n"
                      "  accessModes: [%sReadOnlyMany]\n"
                      "  persistentVolumeReclaimPolicy: Retain\n"
                      "  storageClassName: sparklab\n",
                      bytes ? bytes : NOMINAL_BYTES, way->writable ? "ReadWriteMany, " : "");
        add_mount(out, way);
        add_affinity(out, way);
    }
    return SPARK_OK;
}

spark_status write_kubernetes(struct listing *listing)
{
    buffer_add(&listing->text, GENERATED_MARK);
    EACH (export, &listing->model.exports)
        TRY(add_volumes(listing, export));
    return SPARK_OK;
}
