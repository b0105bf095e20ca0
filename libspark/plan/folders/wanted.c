#include "plan/accounts.h"
#include "plan/folders/guard.h"
#include "policy/access.h"
#include "policy/shares.h"

static struct holders new_holders(struct wanted *wanted, size_t most)
{
    return (struct holders){wanted_allocate(wanted, most, sizeof(struct holder)), 0};
}

static void add_holder(struct wanted *wanted, struct holders *list, const struct user *user,
                       int64_t uid, bool is_locked)
{
    struct pieces former = {wanted_allocate(wanted, user->former_logins.count, sizeof(char *)), 0};

    if (!list->items || !former.items)
        return;
    EACH (login, &user->former_logins)
        former.items[former.count++] = wanted_text(wanted, *login);

    struct holder *holder = &list->items[list->count++];
    holder->former_logins = former;
    holder->login = wanted_text(wanted, user->login);
    holder->uid = wanted_number(wanted, uid);
    holder->gid = wanted_number(wanted, user->gid);
    holder->is_locked = wanted_number(wanted, is_locked);
}

/* Those who have a hand-in, and may use it now. An extension outlasts the course. */
static bool hands_in(const struct export *export, size_t position)
{
    return bitset_has(&export->students, position) && bitset_has(&export->readers, position);
}

static void want_export(struct wanted *wanted, const struct model *model,
                        const struct export *export, struct wanted_export *folder)
{
    folder->path = wanted_text(wanted, export->path);
    folder->is_adopted = wanted_number(wanted, export->adopted);
    folder->has_hand_in = wanted_number(wanted, export->has_hand_in);
    folder->gid =
        wanted_number(wanted, export->has_hand_in ? export->writer_gid : export_folder_gid(export));
    folder->reader_gid = wanted_number(wanted, export->reader_gid);
    if (!export->has_hand_in)
        return;
    folder->students =
        new_holders(wanted, bitset_count_common(&export->students, &export->readers));
    EACH_MEMBER (position, &export->students)
        if (hands_in(export, position))
            add_holder(wanted, &folder->students, &model->users.items[position],
                       model->users.items[position].uid, false);
}

static void want_limits(struct wanted *wanted, struct folder_quota *quota, int64_t bytes,
                        int64_t files)
{
    quota->kib = wanted_number(wanted, bytes / 1024 + (bytes % 1024 != 0));
    quota->files = wanted_number(wanted, files);
}

struct quotas want_quotas(struct wanted *wanted, const struct server *server, const usages *limits)
{
    struct quotas list = {wanted_allocate(wanted, limits->count, sizeof(struct folder_quota)), 0};

    if (!list.items || !keeps_quotas(server))
        return list;
    EACH (limit, limits) {
        if (limit->server != server)
            continue;

        struct folder_quota *quota = &list.items[list.count++];
        AUTO_BUFFER(path);
        if (limit->user)
            buffer_printf(&path, "%s/%s", server->homes, limit->user->login);
        else
            buffer_add(&path, limit->export->path);
        quota->path = wanted_buffer(wanted, &path);
        quota->is_home = limit->user;
        quota->owner = limit->user ? limit->user->uid : export_folder_gid(limit->export);
        quota->project = wanted_number(wanted, limit->user ? limit->user->project_id
                                                           : limit->export->project_id);
        want_limits(wanted, quota, limit->limit_bytes, limit->limit_files);
    }
    return list;
}

static struct quotas with_hand_ins(struct wanted *wanted, const struct model *model,
                                   const struct server *server, struct quotas others,
                                   const struct hand_in_limit_rows *limits)
{
    struct quotas list = {
        wanted_allocate(wanted, others.count + limits->count, sizeof(struct folder_quota)), 0};

    if (!list.items || !keeps_quotas(server))
        return others;
    EACH (quota, &others)
        list.items[list.count++] = *quota;
    EACH (limit, limits) {
        const struct export *export = model_find(&model->exports, limit->export_id);
        const struct user *user = model_find(&model->users, limit->user_id);
        if (!export || !user || export->server != server ||
            !hands_in(export, position_in(&model->users, user)))
            continue;

        struct folder_quota *quota = &list.items[list.count++];
        AUTO_BUFFER(path);
        buffer_printf(&path, "%s/hand-in/%s", export->path, user->login);
        quota->path = wanted_buffer(wanted, &path);
        quota->owner = user->uid;
        quota->within = wanted_text(wanted, export->path);
        quota->project = wanted_number(wanted, limit->project_id);
        want_limits(wanted, quota, limit->bytes, limit->files);
    }
    return list;
}

struct wanted_folders want_folders(struct wanted *wanted, const struct model *model,
                                   const struct server *server, const struct plan_input *input)
{
    struct wanted_folders folders = {.are_homes_adopted =
                                         !streq(after_prefix(server->homes, server->root), "/home"),
                                     .filesystem = filesystem_of_server(server),
                                     .state = wanted};

    folders.ssh_user = wanted_text(wanted, server->host.ssh_user);
    folders.root = wanted_text(wanted, server->root);
    folders.homes = wanted_text(wanted, server->homes);
    folders.mount_point = wanted_text(wanted, server->mount_point);
    folders.homes_mount_point = wanted_text(wanted, server->homes_mount_point);
    folders.all_gid = wanted_number(wanted, server->separates_roles ? ALL_USERS_GID : 0);
    folders.people = new_holders(wanted, model->users.count);
    /* Those whose term has yet to begin get their homes ahead of it. */
    EACH (user, &model->users)
        if (user->server == server)
            add_holder(wanted, &folders.people, user, user->uid, !streq(user->state, "active"));
    folders.exports.items =
        wanted_allocate(wanted, model->exports.count, sizeof(struct wanted_export));
    EACH (export, &model->exports)
        if (export->server == server && folders.exports.items)
            want_export(wanted, model, export, &folders.exports.items[folders.exports.count++]);
    (void)wanted_text(wanted, folders.filesystem->name);
    folders.quotas = with_hand_ins(wanted, model, server,
                                   want_quotas(wanted, server, &input->limits), &input->hand_ins);
    want_guard(wanted);
    return folders;
}

struct wanted_scratch want_scratch(struct wanted *wanted, const struct model *model,
                                   const struct node *node, const struct bitset *admitted)
{
    struct wanted_scratch scratch = {wanted_setting(wanted, "lab.scratch"),
                                     new_holders(wanted, bitset_count_common(admitted, admitted))};

    EACH_MEMBER (position, admitted)
        add_holder(wanted, &scratch.people, &model->users.items[position],
                   user_uid_on(&model->users.items[position], &node->host), false);
    return scratch;
}
