#include "store/model.h"

static int compare_id(const void *id, const void *item)
{
    int64_t wanted = *(const int64_t *)id;
    int64_t found = *(const int64_t *)item;

    return (wanted > found) - (wanted < found);
}

void *model_search(void *items, size_t count, size_t item_size, int64_t id)
{
    /* Each vector is loaded in the order of the ids, and each element starts with its id. */
    return count ? bsearch(&id, items, count, item_size, compare_id) : NULL;
}

struct host *model_find_host(const struct model *model, int64_t id)
{
    struct server *server = model_find(&model->servers, id);
    struct node *node = model_find(&model->nodes, id);

    return server ? &server->host : node ? &node->host : NULL;
}

void model_free(struct model *model)
{
    EACH (server, &model->servers) {
        free(server->host.accounts.items);
        strings_free(&server->targets);
    }
    EACH (node, &model->nodes) {
        free(node->host.accounts.items);
        integers_free(&node->pools);
        free(node->owners.items);
        free(node->targets);
    }
    EACH (people, &model->node_users) {
        if (*people) {
            bitset_free(&(*people)->users);
            free((*people)->exports);
        }
        free(*people);
    }
    EACH (user, &model->users) {
        strings_free(&user->former_logins);
        strings_free(&user->ssh_keys);
        free(user->groups.items);
    }
    EACH (group, &model->groups) {
        bitset_free(&group->members);
        bitset_free(&group->staff);
    }
    EACH (pool, &model->pools)
        integers_free(&pool->groups);
    EACH (export, &model->exports) {
        free(export->grants.items);
        integers_free(&export->nodes);
        bitset_free(&export->students);
        bitset_free(&export->readers);
        bitset_free(&export->writers);
    }
    free(model->servers.items);
    free(model->nodes.items);
    free(model->node_users.items);
    free(model->users.items);
    free(model->groups.items);
    free(model->pools.items);
    free(model->exports.items);
    bitset_free(&model->active);
    strings_free(&model->texts);
    memset(model, 0, sizeof(*model));
}
