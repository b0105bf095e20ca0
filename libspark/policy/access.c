#include "policy/access.h"

static const struct bitset *granted_members(const struct grant *grant)
{
    return grant->staff_only ? &grant->group->staff : &grant->group->members;
}

bool grant_covers(const struct model *model, const struct grant *grant, const struct user *user)
{
    return grant->group ? bitset_has(granted_members(grant), position_in(&model->users, user))
                        : grant->user == user;
}

static spark_status derive_export(const struct model *model, struct export *export,
                                  struct error *error)
{
    TRY(bitset_init(&export->readers, model->users.count, error));
    TRY(bitset_init(&export->writers, model->users.count, error));
    EACH (grant, &export->grants) {
        struct bitset *role = grant->mode == MODE_WRITE ? &export->writers : &export->readers;
        if (grant->group)
            bitset_add_all(role, granted_members(grant));
        else
            bitset_add(role, position_in(&model->users, grant->user));
    }
    bitset_add_all(&export->readers, &export->writers);
    /* A course's writers are its staff, who reach all that is handed in. */
    EACH_MEMBER (position, &export->students)
        bitset_remove(&export->writers, position);
    bitset_keep_common(&export->readers, &model->active);
    bitset_keep_common(&export->writers, &model->active);
    return SPARK_OK;
}

const struct user *node_sole_owner(const struct node *node)
{
    return node->owners.count == 1 ? node->owners.items[0].user : NULL;
}

static void gather_users(const struct model *model, const struct node *node, struct bitset *users)
{
    if (node_closed_because(node))
        return;
    EACH (owner, &node->owners)
        if (owner->starts_at <= model->time)
            bitset_add(users, position_in(&model->users, owner->user));
    if (!node->owners.count)
        EACH (pool, &node->pools)
            EACH (group, &model->pools.items[*pool].groups)
                bitset_add_all(users, &model->groups.items[*group].members);
    bitset_keep_common(users, &model->active);
}

bool export_may_turn_read_only(const struct export *export)
{
    return export->server && !export->server->separates_roles && !export->has_hand_in;
}

static struct reach reach_of(const struct node_users *people, const struct export *export)
{
    size_t readers = bitset_count_common(&people->users, &export->readers);
    size_t writers = readers ? bitset_count_common(&people->users, &export->writers) : 0;

    if (readers && export->has_hand_in)
        return (struct reach){.mode = MODE_WRITE};
    if (!writers)
        return (struct reach){.mode = readers ? MODE_READ : MODE_NONE};
    if (writers < readers && export_may_turn_read_only(export))
        return (struct reach){.mode = MODE_READ, .made_read_only = true};
    return (struct reach){.mode = MODE_WRITE};
}

static spark_status new_node_users(struct model *model, struct node *node, struct error *error)
{
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a vector of pointers
    struct node_users **slot = vector_push(&model->node_users);
    struct node_users *people = slot ? (*slot = calloc(1, sizeof(*people))) : NULL;

    if (people)
        people->exports = calloc(model->exports.count + 1, sizeof(struct reach));
    if (!people || !people->exports)
        return fail_memory(error);
    TRY(bitset_init(&people->users, model->users.count, error));
    gather_users(model, node, &people->users);
    people->user_count = bitset_count_common(&people->users, &people->users);
    for (size_t i = 0; i < model->exports.count; i++)
        people->exports[i] = reach_of(people, &model->exports.items[i]);
    node->users = people;
    return SPARK_OK;
}

static bool is_shared(const struct node *node)
{
    return !node->owners.count && !node_closed_because(node);
}

static bool have_same_pools(const struct node *a, const struct node *b)
{
    return a->pools.count == b->pools.count &&
           (!a->pools.count ||
            memcmp(a->pools.items, b->pools.items, a->pools.count * sizeof(int64_t)) == 0);
}

spark_status access_derive(struct model *model, struct error *error)
{
    AUTO_INTEGERS(examples); /* one shared node for each set of pools */

    TRY(bitset_init(&model->active, model->users.count, error));
    EACH (user, &model->users)
        if (streq(user->state, "active") && user->starts_at <= model->time)
            bitset_add(&model->active, position_in(&model->users, user));
    EACH (export, &model->exports)
        TRY(derive_export(model, export, error));
    EACH (node, &model->nodes) {
        for (size_t i = 0; is_shared(node) && !node->users && i < examples.count; i++)
            if (have_same_pools(node, &model->nodes.items[examples.items[i]]))
                node->users = model->nodes.items[examples.items[i]].users;
        if (node->users)
            continue;
        TRY(new_node_users(model, node, error));
        if (is_shared(node))
            TRY(integers_add(&examples, (int64_t)position_in(&model->nodes, node), error));
    }
    return SPARK_OK;
}

enum mode user_mode(const struct model *model, const struct user *user, const struct export *export)
{
    size_t position = position_in(&model->users, user);

    if (bitset_has(&export->writers, position))
        return MODE_WRITE;
    return bitset_has(&export->readers, position) ? MODE_READ : MODE_NONE;
}

enum mode user_mode_on(const struct model *model, const struct user *user,
                       const struct export *export, const struct node *node)
{
    enum mode granted = user_mode(model, user, export);
    enum mode exported = node->users->exports[position_in(&model->exports, export)].mode;

    if (!bitset_has(&node->users->users, position_in(&model->users, user)))
        return MODE_NONE;
    return granted < exported ? granted : exported;
}

static bool pools_admit(const struct model *model, const struct node *node, int64_t group_id)
{
    EACH (pool, &node->pools)
        EACH (group, &model->pools.items[*pool].groups)
            if (model->groups.items[*group].id == group_id)
                return true;
    return false;
}

int64_t access_ends_at(const struct model *model, const struct user *user, const struct node *node)
{
    const struct owner *owner = NULL;
    int64_t last = 0;

    EACH (candidate, &node->owners)
        if (candidate->user == user)
            owner = candidate;
    if (!owner && pools_admit(model, node, GROUP_EVERYONE))
        return user->ends_at;

    int64_t own_end = sooner_end(user->ends_at, owner ? owner->ends_at : 0);
    EACH (tie, &user->groups) {
        if (owner ? tie->group_id != owner->group_id : !pools_admit(model, node, tie->group_id))
            continue;
        if (!tie->ends_at)
            return own_end;
        last = tie->ends_at > last ? tie->ends_at : last;
    }
    return sooner_end(own_end, last);
}

const char *mode_text(enum mode mode)
{
    return mode == MODE_WRITE ? "rw" : mode == MODE_READ ? "ro" : NULL;
}

const struct local_account *user_own_account(const struct user *user, const struct host *host)
{
    EACH (account, &host->accounts)
        if (account->is_users && streq(account->login, user->login))
            return account;
    return NULL;
}

int64_t user_uid_on(const struct user *user, const struct host *host)
{
    const struct local_account *own = user_own_account(user, host);

    return own ? own->uid : user->uid;
}

enum local_standing user_local_standing(const struct user *user, const struct host *host)
{
    enum local_standing standing = LOCAL_ABSENT;

    if (user_own_account(user, host))
        return LOCAL_SAME;
    EACH (account, &host->accounts) {
        bool same_login = streq(account->login, user->login);
        if (same_login != (account->uid == user->uid))
            return LOCAL_CLASH;
        if (same_login)
            standing = LOCAL_SAME;
    }
    return standing;
}
