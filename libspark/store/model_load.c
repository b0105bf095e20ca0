/* Reads the records into a model: one query for each table, whatever the size of the lab. */
#include "store/model.h"
#include "store/model.sql.h"

/* Appends an element with these initialisers, and gives a status. */
#define APPEND(vector, ...)                                                                        \
    vector_add(vector, &lab->error, (__typeof__((vector)->items[0])){__VA_ARGS__})
/* The model takes the row's strings over, so its elements can point at them. */
#define KEEP_TEXTS(row) APPEND(&model->texts, TAKE((row)->texts))
/* Loops over the rows, with `item` at the element that row->id names. Others are skipped. */
#define EACH_WITH(item, vector, row, rows)                                                         \
    EACH (row, rows)                                                                               \
        for (__typeof__((vector)->items)(item) = model_find(vector, (row)->id); item; (item) = NULL)
/* Calls the one of three queries that suits the scope. */
#define READ_IN_SCOPE(rows, all, among, for_one)                                                   \
    (scope->user_id ? for_one(lab, model->time, scope->user_id, rows)                              \
     : scope->ids   ? among(lab, model->time, scope->ids, rows)                                    \
                    : all(lab, model->time, rows))

/* With neither, all users. */
struct scope {
    int64_t user_id;
    const char *ids; /* a JSON array */
};

static struct host host_of(const struct model_host_row *row)
{
    return (struct host){
        .id = row->id,
        .is_server = row->is_server,
        .name = row->name,
        .address = row->address,
        .port = (int)row->port,
        .ssh_user = row->ssh_user,
        .has_own_account = row->has_own_account,
        .host_key = row->host_key,
        .alias = row->alias,
        .proxy = row->proxy,
        .proxy_user = row->proxy_user,
        .needs_openssh = row->needs_openssh,
        .machine = row->machine,
        .enrolled = row->enrolled,
        .wanted_digest = row->wanted_digest,
        .wanted_generation = row->wanted_generation,
        .applied_generation = row->applied_generation,
        .has_error = row->has_error,
        .unreachable = row->unreachable,
    };
}

static spark_status add_host(spark_lab *lab, struct model *model, const struct model_host_row *row)
{
    if (row->is_server)
        return APPEND(&model->servers, host_of(row), .backend = row->backend, .root = row->root,
                      .homes = row->homes, .mount_point = row->mount_point,
                      .homes_mount_point = row->homes_mount_point, .transport = row->transport,
                      .security = row->security, .has_own_realm = row->has_own_realm,
                      .security_is_chosen = row->security_is_chosen,
                      .quota_backend = row->quota_backend,
                      .custom = {row->template, row->exports_file, row->check, row->reload});
    return APPEND(
        &model->nodes, host_of(row), .state = row->state, .storage_address = row->storage_address,
        .transport = row->transport, .storage_interface = row->storage_interface,
        .storage_prefix = row->storage_prefix, .mtu = row->mtu, .handover = row->handover,
        .awaits_address = row->awaits_address, .has_unknown_accounts = row->has_unknown_accounts,
        .in_maintenance = row->in_maintenance, .key_version = row->key_version,
        .keys_since = row->keys_since);
}

static spark_status read_hosts(spark_lab *lab, struct model *model)
{
    AUTO(model_host_rows, hosts);
    AUTO(model_text_rows, targets);

    TRY(db_model_hosts(lab, model->time, &hosts));
    EACH (row, &hosts) {
        TRY(KEEP_TEXTS(row));
        TRY(add_host(lab, model, row));
    }
    EACH (node, &model->nodes) {
        node->targets = calloc(model->servers.count + 1, sizeof(char *));
        if (!node->targets)
            return fail_memory(&lab->error);
        EACH (server, &model->servers) {
            if (node->host.machine && streq(node->host.machine, server->host.machine)) {
                node->also_server = server;
                server->also_node = node;
            }
        }
    }
    TRY(db_model_targets(lab, model->time, &targets));
    EACH_WITH (server, &model->servers, row, &targets)
        TRY(strings_add(&server->targets, row->text, &lab->error));
    return SPARK_OK;
}

static spark_status read_users(spark_lab *lab, struct model *model, const struct scope *scope)
{
    AUTO(model_user_rows, users);
    AUTO(model_account_rows, accounts);

    TRY(READ_IN_SCOPE(&users, db_model_users, db_model_users_among, db_model_users_for_one));
    EACH (row, &users) {
        TRY(KEEP_TEXTS(row));
        TRY(APPEND(&model->users, .id = row->id, .uid = row->uid, .gid = row->gid,
                   .project_id = row->project_id, .login = row->login, .name = row->name,
                   .state = row->state, .starts_at = row->starts_at, .ends_at = row->ends_at,
                   .group_name = row->group_name,
                   .server = model_find(&model->servers, row->server_id)));
    }
    TRY(scope->user_id ? db_model_accounts_for_one(lab, model->time, scope->user_id, &accounts)
                       : db_model_accounts(lab, model->time, &accounts));
    EACH (row, &accounts) {
        struct host *host = model_find_host(model, row->id);
        TRY(KEEP_TEXTS(row));
        if (host)
            TRY(APPEND(&host->accounts, row->login, row->uid, row->admitted, row->link > 0,
                       row->link == 2));
    }
    return SPARK_OK;
}

static spark_status read_groups(spark_lab *lab, struct model *model, const struct scope *scope)
{
    AUTO(model_group_rows, groups);
    AUTO(model_membership_rows, memberships);

    TRY(db_model_groups(lab, model->time, &groups));
    EACH (row, &groups) {
        TRY(KEEP_TEXTS(row));
        TRY(APPEND(&model->groups, .id = row->id, .name = row->name, .ends_at = row->ends_at));
    }
    EACH (group, &model->groups) {
        TRY(bitset_init(&group->members, model->users.count, &lab->error));
        TRY(bitset_init(&group->staff, model->users.count, &lab->error));
        for (size_t i = 0; group->id == GROUP_EVERYONE && i < model->users.count; i++)
            bitset_add(&group->members, i);
    }
    TRY(READ_IN_SCOPE(&memberships, db_model_memberships, db_model_memberships_among,
                      db_model_memberships_for_one));
    EACH_WITH (user, &model->users, row, &memberships) {
        struct group *group = model_find(&model->groups, row->group_id);
        if (!group)
            continue;
        bitset_add(&group->members, position_in(&model->users, user));
        if (row->is_staff)
            bitset_add(&group->staff, position_in(&model->users, user));
        TRY(APPEND(&user->groups, group->id, sooner_end(row->ends_at, group->ends_at)));
    }
    return SPARK_OK;
}

static spark_status read_pools(spark_lab *lab, struct model *model)
{
    AUTO(model_text_rows, pools);
    AUTO(model_link_rows, groups);
    AUTO(model_link_rows, nodes);

    TRY(db_model_pools(lab, model->time, &pools));
    EACH (row, &pools) {
        TRY(KEEP_TEXTS(row));
        TRY(APPEND(&model->pools, .id = row->id, .name = row->text));
    }
    TRY(db_model_pool_groups(lab, model->time, &groups));
    EACH_WITH (pool, &model->pools, row, &groups) {
        const struct group *group = model_find(&model->groups, row->other_id);
        if (group)
            TRY(APPEND(&pool->groups, (int64_t)position_in(&model->groups, group)));
    }
    TRY(db_model_node_pools(lab, model->time, &nodes));
    EACH_WITH (node, &model->nodes, row, &nodes) {
        const struct pool *pool = model_find(&model->pools, row->other_id);
        if (pool)
            TRY(APPEND(&node->pools, (int64_t)position_in(&model->pools, pool)));
    }
    return SPARK_OK;
}

static spark_status read_owners(spark_lab *lab, struct model *model)
{
    AUTO(model_owner_rows, owners);

    TRY(db_model_owners(lab, model->time, &owners));
    EACH_WITH (node, &model->nodes, row, &owners) {
        const struct user *user = model_find(&model->users, row->user_id);
        if (user && row->ends_at && row->ends_at <= model->time)
            node->owner_expired = true;
        else if (user)
            TRY(APPEND(&node->owners, .user = user, .sudo = row->sudo, .starts_at = row->starts_at,
                       .ends_at = row->ends_at, .group_id = row->group_id));
    }
    return SPARK_OK;
}

static spark_status read_exports(spark_lab *lab, struct model *model, const struct scope *scope)
{
    AUTO(model_export_rows, exports);
    AUTO(model_link_rows, students);

    TRY(db_model_exports(lab, model->time, &exports));
    EACH (row, &exports) {
        TRY(KEEP_TEXTS(row));
        TRY(APPEND(&model->exports, .id = row->id, .name = row->name, .kind = row->kind,
                   .server = model_find(&model->servers, row->server_id), .path = row->path,
                   .security = row->security, .adopted = row->adopted, .audited = row->audited,
                   .has_hand_in = row->has_hand_in,
                   .course = model_find(&model->groups, row->course_id),
                   .project_id = row->project_id, .reader_gid = row->reader_gid,
                   .writer_gid = row->writer_gid));
    }
    EACH (export, &model->exports)
        TRY(bitset_init(&export->students, model->users.count, &lab->error));
    TRY(READ_IN_SCOPE(&students, db_model_students, db_model_students_among,
                      db_model_students_for_one));
    EACH_WITH (export, &model->exports, row, &students) {
        const struct user *user = model_find(&model->users, row->other_id);
        if (user)
            bitset_add(&export->students, position_in(&model->users, user));
    }
    return SPARK_OK;
}

static spark_status read_grants(spark_lab *lab, struct model *model)
{
    AUTO(model_link_rows, nodes);
    AUTO(model_grant_rows, grants);

    TRY(db_model_node_grants(lab, model->time, &nodes));
    EACH_WITH (export, &model->exports, row, &nodes)
        TRY(APPEND(&export->nodes, row->other_id));
    TRY(db_model_grants(lab, model->time, &grants));
    EACH_WITH (export, &model->exports, row, &grants) {
        const struct group *group = model_find(&model->groups, row->group_id);
        const struct user *user = model_find(&model->users, row->user_id);
        if (group || user)
            TRY(APPEND(&export->grants, .group = group, .user = user, .staff_only = row->staff_only,
                       .mode = row->writable ? MODE_WRITE : MODE_READ, .ends_at = row->ends_at));
    }
    return SPARK_OK;
}

/* What hosts' files need, and no question about access does. */
static spark_status read_details(spark_lab *lab, struct model *model)
{
    AUTO(model_target_rows, targets);
    AUTO(model_text_rows, logins);
    AUTO(model_text_rows, keys);
    AUTO(model_text_rows, passwords);

    TRY(db_model_node_targets(lab, model->time, &targets));
    EACH_WITH (node, &model->nodes, row, &targets) {
        const struct server *server = model_find(&model->servers, row->server_id);
        TRY(KEEP_TEXTS(row));
        if (server)
            node->targets[position_in(&model->servers, server)] = row->address;
    }
    TRY(db_model_former_logins(lab, model->time, &logins));
    EACH_WITH (user, &model->users, row, &logins)
        TRY(strings_add(&user->former_logins, row->text, &lab->error));
    TRY(db_model_ssh_keys(lab, model->time, &keys));
    EACH_WITH (user, &model->users, row, &keys)
        TRY(strings_add(&user->ssh_keys, row->text, &lab->error));
    if (lab->writable)
        TRY(db_model_passwords(lab, model->time, &passwords));
    EACH_WITH (user, &model->users, row, &passwords) {
        TRY(KEEP_TEXTS(row));
        user->password_hash = row->text;
    }
    return SPARK_OK;
}

static spark_status read_access(spark_lab *lab, int64_t time, const struct scope *scope,
                                struct model *model)
{
    AUTO(model_lab_row, row);

    TRY(db_model_lab(lab, time, &row));
    TRY(KEEP_TEXTS(&row));
    model->time = time;
    model->lab_id = row.lab_id;
    model->generation = row.generation;
    model->login_gid = row.login_gid;
    model->realm_key_version = row.key_version;
    model->realm_keeps_previous_key = row.keeps_previous_key;
    /* In this order, each finds what it refers to. */
    TRY(read_hosts(lab, model));
    TRY(read_users(lab, model, scope));
    TRY(read_groups(lab, model, scope));
    TRY(read_pools(lab, model));
    TRY(read_owners(lab, model));
    TRY(read_exports(lab, model, scope));
    return read_grants(lab, model);
}

spark_status model_read(spark_lab *lab, int64_t time, int64_t user_id, struct model *model)
{
    TRY(read_access(lab, time, &(struct scope){.user_id = user_id}, model));
    return user_id ? SPARK_OK : read_details(lab, model);
}

spark_status model_read_some(spark_lab *lab, int64_t time, const integers *user_ids,
                             struct model *model)
{
    AUTO_BUFFER(ids);

    buffer_add(&ids, "[0");
    EACH (id, user_ids) {
        buffer_add_char(&ids, ',');
        buffer_add_number(&ids, *id);
    }
    buffer_add_char(&ids, ']');
    TRY(buffer_check(&ids, &lab->error));
    return read_access(lab, time, &(struct scope){.ids = ids.data}, model);
}

spark_status model_read_for_hosts(spark_lab *lab, int64_t time, struct model *model)
{
    AUTO_INTEGERS(ids);

    TRY(db_model_known_users(lab, time, setting_number(lab->settings, "node.first_subid"), &ids));
    TRY(model_read_some(lab, time, &ids, model));
    return read_details(lab, model);
}
