#include "policy/shares.h"

#include "policy/access.h"
#include "policy/realm.h"

enum {
    NOBODY = 65534
};

int64_t export_folder_gid(const struct export *export)
{
    /* Without roles in the folder, all with access own it, and each node's rule decides. */
    return export->server->separates_roles || export->has_hand_in ? export->writer_gid
                                                                  : export->reader_gid;
}

const char *export_security(const struct export *export)
{
    return export->security ? export->security : export->server->security;
}

static void share_free(struct share *share)
{
    free(share->path);
    free(share->label);
    free(share->clients.items);
}

void shares_free(shares *list)
{
    EACH (share, list)
        share_free(share);
    free(list->items);
    *list = (shares){0};
}

/* Takes the two buffers over. */
static struct share *add_share(shares *list, const struct server *server, struct buffer *path,
                               struct buffer *label)
{
    struct share *share = vector_push(list);

    if (!share)
        return NULL;
    share->path = buffer_take(path);
    share->label = buffer_take(label);
    share->security = server->security;
    return share->path && share->label ? share : NULL;
}

/* Under the lab's realm an address must not make anyone the owner: the node's keys do that. */
static const struct user *squashed_to(const struct node *node, const struct server *server,
                                      const char *security)
{
    return is_under_own_realm(server, security) ? NULL : node_sole_owner(node);
}

static bool add_client(struct share *share, const struct server *server, const struct node *node,
                       bool writable, int64_t gid)
{
    const struct user *owner = share ? squashed_to(node, server, share->security) : NULL;
    struct client *client = share ? vector_push(&share->clients) : NULL;

    if (client)
        *client = (struct client){
            .address = node->storage_address,
            .writable = writable,
            .squash_uid = owner ? owner->uid : 0,
            .squash_gid = owner ? gid : 0,
        };
    return client;
}

static bool add_homes_root(const struct model *model, const struct server *server, shares *list)
{
    AUTO_BUFFER(path);
    AUTO_BUFFER(label);

    buffer_add(&path, server->homes);
    buffer_add(&label, "home");
    struct share *share = add_share(list, server, &path, &label);
    /* With keys of its own, a node that has no users yet can prove its mount, and read nothing. */
    bool serves_empty = is_under_own_realm(server, server->security);
    EACH (node, &model->nodes)
        if (node_is_served(node) && !node->owners.count && !node_closed_because(node) &&
            (node->users->user_count || serves_empty) && !add_client(share, server, node, true, 0))
            return false;
    return share;
}

static bool add_own_homes(const struct model *model, const struct server *server, shares *list)
{
    /* For each user, 1 + the position of the share of their home, once there is one. */
    AUTO_FREE size_t *positions = calloc(model->users.count + 1, sizeof(size_t));

    if (!positions)
        return false;
    EACH (node, &model->nodes) {
        EACH (owner, &node->owners) {
            AUTO_BUFFER(path);
            AUTO_BUFFER(label);
            size_t user = position_in(&model->users, owner->user);
            if (!node_is_served(node) || owner->user->server != server ||
                !bitset_has(&node->users->users, user))
                continue;
            buffer_printf(&path, "%s/%s", server->homes, owner->user->login);
            buffer_printf(&label, "own/%s", owner->user->login);
            if (!positions[user] && add_share(list, server, &path, &label))
                positions[user] = list->count;
            if (!positions[user] || !add_client(&list->items[positions[user] - 1], server, node,
                                                true, owner->user->gid))
                return false;
        }
    }
    return true;
}

static bool owner_writes(const struct model *model, const struct export *export,
                         const struct node *node)
{
    const struct user *owner = squashed_to(node, export->server, export_security(export));

    return owner && user_mode(model, owner, export) == MODE_WRITE;
}

/*
 * The top of a course's folder admits the readers' group, and the writers' only by an ACL, which
 * Ganesha ignores. A node squashed to the writers' group so gets the folders under the top instead.
 */
static bool bypasses_top(const struct model *model, const struct export *export,
                         const struct node *node)
{
    return export->has_hand_in && export->server->ignores_acls && owner_writes(model, export, node);
}

const char *export_tree(const struct model *model, const struct export *export,
                        const struct node *node)
{
    return bypasses_top(model, export, node) ? "staff" : "share";
}

static bool add_export_client(struct share *share, const struct model *model,
                              const struct export *export, const struct node *node)
{
    enum mode mode = node->users->exports[position_in(&model->exports, export)].mode;

    if (integers_contain(&export->nodes, node->host.id)) {
        struct client *client = vector_push(&share->clients);
        if (client)
            *client =
                (struct client){node->storage_address, true, NOBODY, export_folder_gid(export)};
        return client;
    }
    return mode == MODE_NONE ||
           add_client(share, export->server, node, mode == MODE_WRITE,
                      owner_writes(model, export, node) ? export_folder_gid(export)
                                                        : export->reader_gid);
}

/* `part` is "" for the whole export, or a folder under the top for the nodes that bypass it. */
static bool add_export(const struct model *model, const struct export *export, const char *part,
                       shares *list)
{
    bool is_part = *part;
    AUTO_BUFFER(path);
    AUTO_BUFFER(label);

    buffer_printf(&path, "%s%s", export->path, part);
    buffer_printf(&label, "%s/%s%s", is_part ? "staff" : "share", export->name, part);
    struct share *share = add_share(list, export->server, &path, &label);
    if (!share)
        return false;
    share->security = export_security(export);
    EACH (node, &model->nodes)
        if (node_is_served(node) && bypasses_top(model, export, node) == is_part &&
            !add_export_client(share, model, export, node))
            return false;
    return true;
}

static bool add_exports(const struct model *model, const struct server *server, shares *list)
{
    EACH (export, &model->exports) {
        if (export->server != server)
            continue;
        if (!add_export(model, export, "", list))
            return false;
        if (export->has_hand_in && (!add_export(model, export, "/materials", list) ||
                                    !add_export(model, export, "/hand-in", list) ||
                                    !add_export(model, export, "/collected", list)))
            return false;
    }
    return true;
}

/* A rule without clients would export to the world. */
static void drop_empty(shares *list)
{
    size_t kept = 0;

    EACH (share, list) {
        if (share->clients.count)
            list->items[kept++] = *share;
        else
            share_free(share);
    }
    list->count = kept;
}

static int compare_shares(const void *a, const void *b)
{
    return strcmp(((const struct share *)a)->path, ((const struct share *)b)->path);
}

static int compare_clients(const void *a, const void *b)
{
    return strverscmp(((const struct client *)a)->address, ((const struct client *)b)->address);
}

void shares_sort(shares *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof(struct share), compare_shares);
    EACH (share, list)
        qsort(share->clients.items, share->clients.count, sizeof(struct client), compare_clients);
}

spark_status shares_of_server(const struct model *model, const struct server *server, shares *list,
                              struct error *error)
{
    if (!add_homes_root(model, server, list) || !add_own_homes(model, server, list) ||
        !add_exports(model, server, list))
        return fail_memory(error);
    drop_empty(list);
    shares_sort(list);
    return SPARK_OK;
}

spark_status shares_add_rule(shares *list, const char *path, const char *security,
                             struct client client, struct error *error)
{
    struct share *last = list->count ? &list->items[list->count - 1] : NULL;

    if (!last || !streq(last->path, path) || !streq(last->security, security)) {
        if (!(last = vector_push(list)) || !(last->path = strdup(path)))
            return fail_memory(error);
        last->security = security;
    }
    return vector_add(&last->clients, error, client);
}

spark_status shares_add_copy(shares *list, const struct share *share, struct error *error)
{
    TRY(vector_add(list, error, (struct share){.security = share->security, .id = share->id}));

    struct share *copy = &list->items[list->count - 1];
    if (!(copy->path = strdup(share->path)) || !(copy->label = strdup(share->label)))
        return fail_memory(error);
    EACH (client, &share->clients)
        TRY(vector_add(&copy->clients, error, *client));
    return SPARK_OK;
}

const struct share *shares_find(const shares *list, const struct share *like)
{
    return list->count ? bsearch(like, list->items, list->count, sizeof(*like), compare_shares)
                       : NULL;
}

/* Returns how many of the old clients keep all that they had. */
static size_t keep_common_clients(struct share *share, const struct share *before)
{
    size_t kept = 0;
    size_t whole = 0;

    EACH (client, &share->clients) {
        const struct client *old =
            before ? bsearch(client, before->clients.items, before->clients.count, sizeof(*client),
                             compare_clients)
                   : NULL;
        /* Between two writable rules, nothing tells which of two groups allows less. */
        if (!old || old->squash_uid != client->squash_uid ||
            (old->writable == client->writable && old->squash_gid != client->squash_gid))
            continue;
        whole += client->writable || !old->writable;
        struct client lesser = client->writable ? *old : *client;
        lesser.address = client->address;
        share->clients.items[kept++] = lesser;
    }
    share->clients.count = kept;
    return whole;
}

/* From the one that lets most requests in. */
static const char *const flavours[] = {"sys", "krb5", "krb5i", "krb5p"};

static size_t strictness(const char *security)
{
    size_t rank = 0;

    while (rank + 1 < ARRAY_SIZE(flavours) && !streq(flavours[rank], security))
        rank++;
    return rank;
}

bool shares_keep_common(shares *wanted, const shares *before)
{
    size_t had = 0;
    size_t whole = 0;

    EACH (share, before)
        had += share->clients.count;
    EACH (share, wanted) {
        const struct share *old = shares_find(before, share);
        size_t unharmed = keep_common_clients(share, old);
        if (!old || strictness(old->security) < strictness(share->security))
            continue;
        whole += unharmed;
        /* A weaker flavour must not meet the old groups. A new template may lack the old one. */
        if (!streq(old->security, share->security))
            share->clients.count = 0;
    }
    drop_empty(wanted);
    return whole < had;
}
