/* Reads the records into a model: one query for each table, whatever the size of the lab. */
#include "store/model_load.h"

#include "store/db.h"

#define HELD "valid_from <= ?1 AND (valid_to IS NULL OR valid_to > ?1)"
#define NOT_ENDED "(ends_at IS NULL OR ends_at > ?1)"
#define NOT_REMOVED "(removed_at IS NULL OR removed_at > ?1)"
#define SECURITY_THEN(table)                                                                       \
    "(SELECT security FROM (SELECT f.security, valid_to FROM former_security f"                    \
    " WHERE owner_table = '" table "' AND owner_id = " table ".id AND valid_to > ?1"               \
    " UNION ALL SELECT " table ".security, NULL) ORDER BY valid_to NULLS LAST LIMIT 1)"
#define SERVER_SECURITY SECURITY_THEN("servers")
#define EXPORT_SECURITY SECURITY_THEN("exports")

/* A row whose columns are taken from left to right. Running out of memory sticks. */
struct loader {
    struct model *model;
    struct rows rows;
    int column;
    bool failed;
};

static int64_t next_integer(struct loader *in)
{
    return rows_integer(&in->rows, in->column++);
}

static void next_into(struct loader *in, strings *list)
{
    struct error ignored;

    in->failed |= strings_add(list, rows_text(&in->rows, in->column++), &ignored) != SPARK_OK;
}

static const char *next_text(struct loader *in)
{
    strings *texts = &in->model->texts;

    if (!rows_text(&in->rows, in->column)) {
        in->column++;
        return NULL;
    }
    next_into(in, texts);
    return in->failed ? NULL : texts->items[texts->count - 1];
}

static bool add_position(integers *list, size_t position)
{
    struct error ignored;

    return integers_add(list, (int64_t)position, &ignored) == SPARK_OK;
}

/* Each of these takes one row, and returns false when memory ran out. */

static bool take_lab(struct loader *in)
{
    in->model->lab_id = next_text(in);
    in->model->generation = next_integer(in);
    in->model->login_gid = next_integer(in);
    return true;
}

#define HOST_COLUMNS                                                                               \
    "h.id, h.name, h.address, ssh_port, ssh_user, host_key, machine, enrolled_at, wanted_digest,"  \
    " wanted_generation, applied_generation, trouble IS NOT NULL"

static void take_host(struct loader *in, struct host *host)
{
    host->id = next_integer(in);
    host->name = next_text(in);
    host->address = next_text(in);
    host->port = (int)next_integer(in);
    host->ssh_user = next_text(in);
    host->host_key = next_text(in);
    host->machine = next_text(in);
    host->enrolled = next_integer(in);
    host->wanted_digest = next_text(in);
    host->wanted_generation = next_integer(in);
    host->applied_generation = next_integer(in);
    host->has_error = next_integer(in);
}

static bool take_server(struct loader *in)
{
    struct server *server = vector_push(&in->model->servers);

    if (!server)
        return false;
    take_host(in, &server->host);
    server->host.is_server = true;
    server->backend = next_text(in);
    server->root = next_text(in);
    server->homes = next_text(in);
    server->mount_point = next_text(in);
    server->transport = next_text(in);
    server->security = next_text(in);
    server->quota_backend = next_text(in);
    server->custom.template = next_text(in);
    server->custom.exports_file = next_text(in);
    server->custom.check = next_text(in);
    server->custom.reload = next_text(in);
    server->homes_mount_point = next_text(in);
    return true;
}

static bool take_held_folder(struct loader *in)
{
    struct server *server = model_find(&in->model->servers, next_integer(in));

    if (server)
        next_into(in, &server->held_folders);
    return true;
}

static bool take_server_target(struct loader *in)
{
    struct server *server = model_find(&in->model->servers, next_integer(in));

    if (server)
        next_into(in, &server->targets);
    return true;
}

static bool take_node(struct loader *in)
{
    struct node *node = vector_push(&in->model->nodes);

    if (!node)
        return false;
    take_host(in, &node->host);
    node->transport = next_text(in);
    node->storage_interface = next_text(in);
    node->storage_prefix = next_integer(in);
    node->mtu = next_integer(in);
    node->state = next_text(in);
    node->storage_address = next_text(in);
    EACH (server, &in->model->servers) {
        if (node->host.machine && streq(node->host.machine, server->host.machine)) {
            node->also_server = server;
        }
    }
    node->targets = calloc(in->model->servers.count + 1, sizeof(char *));
    return node->targets;
}

static bool take_maintenance(struct loader *in)
{
    struct node *node = model_find(&in->model->nodes, next_integer(in));

    if (node)
        node->in_maintenance = streq(node->state, "reimaging");
    return true;
}

static bool take_hold(struct loader *in)
{
    struct node *node = model_find(&in->model->nodes, next_integer(in));
    int64_t id = next_integer(in);
    const char *kind = next_text(in);

    if (node && streq(kind, "handover"))
        node->handover = id;
    else if (node && streq(kind, "address"))
        node->awaits_address = true;
    else if (node)
        node->has_unknown_accounts = true;
    return true;
}

static bool take_target(struct loader *in)
{
    struct node *node = model_find(&in->model->nodes, next_integer(in));
    struct server *server = model_find(&in->model->servers, next_integer(in));

    if (node && server)
        node->targets[position_in(&in->model->servers, server)] = next_text(in);
    return true;
}

static bool take_account(struct loader *in)
{
    struct host *host = model_find_host(in->model, next_integer(in));
    struct local_account *account = host ? vector_push(&host->accounts) : NULL;

    if (!account)
        return !host;
    account->login = next_text(in);
    account->uid = next_integer(in);
    account->admitted = next_integer(in);
    return true;
}

static bool take_user(struct loader *in)
{
    struct user *user = vector_push(&in->model->users);

    if (!user)
        return false;
    user->id = next_integer(in);
    user->uid = next_integer(in);
    user->gid = next_integer(in);
    user->project_id = next_integer(in);
    user->login = next_text(in);
    user->name = next_text(in);
    user->state = next_text(in);
    user->server = model_find(&in->model->servers, next_integer(in));
    user->starts_at = next_integer(in);
    user->ends_at = next_integer(in);
    return true;
}

static bool take_former_login(struct loader *in)
{
    struct user *user = model_find(&in->model->users, next_integer(in));

    if (user)
        next_into(in, &user->former_logins);
    return true;
}

static bool take_ssh_key(struct loader *in)
{
    struct user *user = model_find(&in->model->users, next_integer(in));

    if (user)
        next_into(in, &user->ssh_keys);
    return true;
}

static bool take_password(struct loader *in)
{
    struct user *user = model_find(&in->model->users, next_integer(in));

    if (user)
        user->password_hash = next_text(in);
    return true;
}

static bool take_group(struct loader *in)
{
    struct group *group = vector_push(&in->model->groups);
    struct error ignored;

    if (!group || bitset_init(&group->members, in->model->users.count, &ignored) != SPARK_OK ||
        bitset_init(&group->staff, in->model->users.count, &ignored) != SPARK_OK)
        return false;
    group->id = next_integer(in);
    group->name = next_text(in);
    if (group->id == GROUP_EVERYONE)
        for (size_t i = 0; i < in->model->users.count; i++)
            bitset_add(&group->members, i);
    return true;
}

static bool take_group_period(struct loader *in)
{
    struct group *group = model_find(&in->model->groups, next_integer(in));

    if (group)
        group->ends_at = next_integer(in);
    return true;
}

static bool take_membership(struct loader *in)
{
    struct group *group = model_find(&in->model->groups, next_integer(in));
    struct user *user = model_find(&in->model->users, next_integer(in));

    if (!group || !user)
        return true;
    bitset_add(&group->members, position_in(&in->model->users, user));
    if (next_integer(in))
        bitset_add(&group->staff, position_in(&in->model->users, user));

    struct group_tie *tie = vector_push(&user->groups);
    if (tie)
        *tie = (struct group_tie){group->id, sooner_end(next_integer(in), group->ends_at)};
    return tie;
}

static bool take_pool(struct loader *in)
{
    struct pool *pool = vector_push(&in->model->pools);

    if (!pool)
        return false;
    pool->id = next_integer(in);
    pool->name = next_text(in);
    return true;
}

static bool take_pool_group(struct loader *in)
{
    struct pool *pool = model_find(&in->model->pools, next_integer(in));
    struct group *group = model_find(&in->model->groups, next_integer(in));

    return !pool || !group || add_position(&pool->groups, position_in(&in->model->groups, group));
}

static bool take_pool_node(struct loader *in)
{
    struct pool *pool = model_find(&in->model->pools, next_integer(in));
    struct node *node = model_find(&in->model->nodes, next_integer(in));

    return !pool || !node || add_position(&node->pools, position_in(&in->model->pools, pool));
}

static bool take_assignment(struct loader *in)
{
    struct node *node = model_find(&in->model->nodes, next_integer(in));
    struct owner owner = {.user = model_find(&in->model->users, next_integer(in))};

    owner.sudo = next_integer(in);
    owner.starts_at = next_integer(in);
    owner.ends_at = next_integer(in);
    owner.group_id = next_integer(in);
    if (!node || !owner.user)
        return true;
    if (owner.ends_at && owner.ends_at <= in->model->time) {
        node->owner_expired = true;
        return true;
    }

    struct owner *slot = vector_push(&node->owners);
    if (slot)
        *slot = owner;
    return slot;
}

static bool take_export(struct loader *in)
{
    struct export *export = vector_push(&in->model->exports);
    struct error ignored;

    if (!export || bitset_init(&export->students, in->model->users.count, &ignored) != SPARK_OK)
        return false;
    export->id = next_integer(in);
    export->name = next_text(in);
    export->kind = next_text(in);
    export->server = model_find(&in->model->servers, next_integer(in));
    export->path = next_text(in);
    export->security = next_text(in);
    export->adopted = next_integer(in);
    export->audited = next_integer(in);
    export->project_id = next_integer(in);
    export->reader_gid = next_integer(in);
    export->writer_gid = next_integer(in);
    return true;
}

static bool take_course(struct loader *in)
{
    struct export *export = model_find(&in->model->exports, next_integer(in));

    if (export) {
        export->has_hand_in = true;
        export->course = model_find(&in->model->groups, next_integer(in));
    }
    return true;
}

static bool take_student(struct loader *in)
{
    struct export *export = model_find(&in->model->exports, next_integer(in));
    struct user *user = model_find(&in->model->users, next_integer(in));

    if (export && user)
        bitset_add(&export->students, position_in(&in->model->users, user));
    return true;
}

static bool take_grant(struct loader *in)
{
    struct export *export = model_find(&in->model->exports, next_integer(in));
    struct grant grant = {.group = model_find(&in->model->groups, next_integer(in))};

    grant.user = model_find(&in->model->users, next_integer(in));
    grant.mode = next_integer(in) ? MODE_WRITE : MODE_READ;
    grant.ends_at = next_integer(in);
    grant.staff_only = next_integer(in);
    if (!export || (!grant.group && !grant.user))
        return true;

    struct grant *slot = vector_push(&export->grants);
    if (slot)
        *slot = grant;
    return slot;
}

static bool take_node_grant(struct loader *in)
{
    struct export *export = model_find(&in->model->exports, next_integer(in));
    struct error ignored;

    return !export || integers_add(&export->nodes, next_integer(in), &ignored) == SPARK_OK;
}

#define ACCOUNTS "SELECT host_id, login, uid, admitted, ?1 FROM "
#define USERS                                                                                      \
    "SELECT id, uid, gid, project_id, login, name, iif(s.ends_at <= ?1, 'removed', state),"        \
    " server_id, starts_at, s.ends_at FROM users JOIN user_states s ON id = user_id WHERE "
#define MEMBERSHIPS                                                                                \
    "SELECT group_id, user_id, role = 'staff', ends_at FROM memberships WHERE " NOT_ENDED          \
    " AND group_id NOT IN (SELECT group_id FROM group_periods WHERE " HELD                         \
    " AND (starts_at > ?1 OR ends_at <= ?1)) AND "
/* Those of a course that has ended are the ones that it had last. */
#define STUDENTS(which)                                                                                              \
    "SELECT export_id, user_id FROM (SELECT export_id, group_id, max(id), min(?1, ifnull(valid_to - 1, ?1)) AS last" \
    " FROM courses WHERE valid_from <= ?1 AND export_id IN (SELECT id FROM exports WHERE " NOT_REMOVED               \
    ") GROUP BY 1)"                                                                                                  \
    " JOIN memberships USING (group_id) WHERE valid_from <= last AND ifnull(valid_to > last, true)"                  \
    " AND ifnull(ends_at > last, true)" which " GROUP BY 1, 2 HAVING max(role) != 'staff'"

/*
 * In this order, each table finds what it refers to. ?1 is the model's time. A model of the one
 * user ?2 takes the second query where there is one; an empty one leaves the table out.
 */
static const struct source {
    bool (*take)(struct loader *in);
    const char *query;
    const char *query_for_one;
} sources[] = {
    {take_lab,
     .query =
         "SELECT lab_id, generation, highest, ?1 FROM lab, counters WHERE name = 'login_group'"},
    {take_server,
     .query =
         "SELECT " HOST_COLUMNS ", backend, root, homes, mount_point, transport, " SERVER_SECURITY
         ", quota_backend, template, exports_file, check_command, reload_command, homes_mount_point"
         " FROM hosts h JOIN servers USING (id) WHERE " NOT_REMOVED " ORDER BY id"},
    {take_server_target, .query = "SELECT server_id, address, ?1 FROM targets ORDER BY id"},
    {take_held_folder,
     .query = "SELECT server_id, path FROM folder_holds WHERE " HELD " ORDER BY 2"},
    {take_node, .query = "SELECT " HOST_COLUMNS
                         ", transport, storage_interface, storage_prefix, mtu, s.state, a.address"
                         " FROM hosts h JOIN nodes USING (id)"
                         " JOIN (SELECT * FROM node_states WHERE " HELD ") s ON s.node_id = h.id"
                         " LEFT JOIN (SELECT * FROM storage_addresses WHERE " HELD
                         ") a ON a.node_id = h.id"
                         " WHERE " NOT_REMOVED " ORDER BY h.id"},
    {take_hold,
     .query = "SELECT node_id, id, kind FROM node_holds WHERE kind != 'maintenance' AND " HELD},
    {take_maintenance,
     .query = "SELECT node_id FROM node_holds WHERE kind = 'maintenance' AND " HELD},
    {take_target,
     .query =
         "SELECT node_id, t.server_id, address, ?1 FROM node_targets JOIN targets t ON t.id = target_id",
     .query_for_one = ""},
    /* System accounts matter here only where a user has the same login. */
    {take_account,
     .query = ACCOUNTS "host_accounts WHERE uid >= 1000 UNION " ACCOUNTS
                       "namesake_accounts WHERE uid IS NOT NULL ORDER BY 1, 2",
     .query_for_one =
         ACCOUNTS "host_accounts WHERE uid IS NOT NULL AND (login = (SELECT login FROM users"
                  " WHERE id = ?2) OR uid = (SELECT uid FROM users WHERE id = ?2))"},
    {take_user, .query = USERS HELD " ORDER BY id",
     .query_for_one =
         USERS "valid_to IS NULL AND id IN (SELECT ?2 UNION SELECT user_id FROM assignments"
               " WHERE valid_to IS NULL) ORDER BY id"},
    {take_former_login,
     .query =
         "SELECT user_id, login FROM former_logins WHERE valid_to <= ?1 ORDER BY valid_to DESC",
     .query_for_one = ""},
    {take_ssh_key, .query = "SELECT DISTINCT user_id, public_key, ?1 FROM ssh_keys ORDER BY 1, 2",
     .query_for_one = ""},
    {take_group, .query = "SELECT id, name FROM groups WHERE " NOT_REMOVED " ORDER BY id"},
    {take_group_period, .query = "SELECT group_id, ends_at FROM group_periods WHERE " HELD},
    {take_membership, .query = MEMBERSHIPS HELD,
     .query_for_one = MEMBERSHIPS "valid_to IS NULL AND user_id = ?2"},
    {take_pool, .query = "SELECT id, name, ?1 FROM pools ORDER BY id"},
    {take_pool_group,
     .query = "SELECT pool_id, group_id FROM pool_groups WHERE " HELD " ORDER BY 2"},
    {take_pool_node, .query = "SELECT pool_id, node_id FROM pool_nodes WHERE " HELD " ORDER BY 1"},
    {take_assignment,
     .query =
         "SELECT node_id, user_id, sudo, starts_at, ends_at, group_id FROM assignments WHERE " HELD
         " ORDER BY 2"},
    {take_export, .query = "SELECT id, name, kind, server_id, path, " EXPORT_SECURITY ","
                           " adopted, audited, project_id, reader_gid, writer_gid"
                           " FROM exports WHERE " NOT_REMOVED " ORDER BY id"},
    {take_course, .query = "SELECT export_id, iif(" HELD ", group_id, 0) FROM courses"
                           " WHERE valid_from <= ?1 ORDER BY id"},
    {take_student, .query = STUDENTS(""), .query_for_one = STUDENTS(" AND user_id = ?2")},
    {take_node_grant, .query = "SELECT export_id, node_id FROM node_grants WHERE " HELD},
    {take_grant, .query =
                     "SELECT export_id, group_id, user_id, mode = 'rw', ends_at, role IS NOT NULL"
                     " FROM grants WHERE " HELD " AND " NOT_ENDED},
};

static const struct source passwords = {
    take_password, .query = "SELECT id, hash, ?1 FROM secrets.passwords JOIN users USING (uid)",
    .query_for_one = ""};

static spark_status load_table(spark_lab *lab, struct model *model, const struct source *source,
                               int64_t user_id)
{
    struct loader in = {.model = model};

    if (!user_id || !source->query_for_one)
        TRY(db_query(lab, &in.rows, source->query, model->time));
    else if (*source->query_for_one)
        TRY(db_query(lab, &in.rows, source->query_for_one, model->time, user_id));
    else
        return SPARK_OK;
    while (rows_next(&in.rows)) {
        in.column = 0;
        if (!source->take(&in) || in.failed) {
            rows_free(&in.rows);
            return fail_memory(&lab->error);
        }
    }
    return in.rows.status;
}

spark_status model_read(spark_lab *lab, int64_t time, int64_t user_id, struct model *model)
{
    model->time = time;
    for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
        TRY(load_table(lab, model, &sources[i], user_id));
    if (lab->writable)
        TRY(load_table(lab, model, &passwords, user_id));

    EACH (node, &model->nodes)
        if (node->also_server)
            model->servers.items[position_in(&model->servers, node->also_server)].also_node = node;
    return SPARK_OK;
}
