#include "plan/server.h"

#include <inttypes.h>

#include "backend/nfs/backend.h"
#include "plan/accounts.h"
#include "plan/identity.h"

#define GUARD_FILE(name) HOST_FILE("guard", "/var/lib/sparklab-host/guard/" name)

static int64_t gid_of_all(const struct server *server)
{
    return server->separates_roles ? ALL_USERS_GID : 0;
}

static void add_homes(const struct model *model, const struct server *server, struct buffer *open,
                      struct buffer *locked)
{
    bool is_adopted = !streq(after_prefix(server->homes, server->root), "/home");

    buffer_printf(open, "top\t%s\t711%s\n", server->homes, is_adopted ? "\tadopted" : "");
    EACH (user, &model->users) {
        /* Those whose term has yet to begin get their homes ahead of it. */
        bool active = streq(user->state, "active");
        if (user->server == server)
            add_personal_folder(active ? open : locked, active ? "home" : "locked", server->homes,
                                user);
    }
}

static void add_course(const struct model *model, const struct export *export, struct buffer *open)
{
    AUTO_BUFFER(hand_in);

    buffer_printf(open, "course\t%s\t%" PRId64 "\t%" PRId64 "\t%" PRId64 "\n", export->path,
                  export->writer_gid, export->reader_gid, gid_of_all(export->server));
    if (!export->course)
        return;
    buffer_printf(&hand_in, "%s/hand-in", export->path);
    open->failed |= hand_in.failed;
    EACH_COMMON (position, &export->course->members, &export->readers) {
        struct user student = model->users.items[position];
        student.gid = export->writer_gid;
        if (!bitset_has(&export->writers, position))
            add_personal_folder(open, "hand-in", buffer_text(&hand_in), &student);
    }
}

/* With their owners and modes, as the input of host/folders.pl. */
static void want_folders(struct script *script, const struct model *model,
                         const struct server *server)
{
    AUTO_BUFFER(open);
    AUTO_BUFFER(locked);
    AUTO_BUFFER(share_paths);
    AUTO_BUFFER(guarded);

    if (server->host.ssh_user)
        buffer_printf(&open, "admin\t%s\n", server->host.ssh_user);
    EACH (path, &server->held_folders)
        buffer_printf(&open, "held\t%s\n", *path);
    add_homes(model, server, &open, &locked);
    EACH (export, &model->exports) {
        if (export->server != server)
            continue;
        if (export->has_hand_in) {
            add_course(model, export, &open);
            continue;
        }
        buffer_printf(&open, "share\t%s\t%" PRId64 "\t%" PRId64 "\t%" PRId64 "\t%d\n", export->path,
                      export_folder_gid(export), export->reader_gid, gid_of_all(server),
                      !export->adopted);
        buffer_add_item(&share_paths, "\n", export->path);
    }
    script_set_buffer(script, "share_paths", &share_paths);
    script_set_buffer(script, "folders", &open);
    script_set_buffer(script, "locked_folders", &locked);
    script_set_template(script, "folders_program", "host/folders.pl", NULL);
    script_set_template(script, "hand_ins_program", "server/hand-ins.pl", NULL);

    script_want_template(script, GUARD_FILE("guard.pl"), "server/guard.pl", NULL);
    script_want_template(script, GUARD_FILE("folders.pl"), "host/folders.pl", NULL);
    script_want_template(script, HOST_FILE("guard", "/etc/systemd/system/sparklab-guard.service"),
                         "server/sparklab-guard.service", NULL);
    buffer_add(&guarded, GENERATED_MARK);
    buffer_add_buffer(&guarded, &open);
    buffer_add_buffer(&guarded, &locked);
    script_want(script, GUARD_FILE("folders"), &guarded);
}

void describe_mounts(struct script *script, const struct server *server)
{
    script_set(script, "mount_point", server->mount_point);
    script_set(script, "homes_mount_point", server->homes_mount_point);
}

void limits_describe(struct script *script, const struct server *server, const usages *folders)
{
    AUTO_BUFFER(lines);

    EACH (folder, folders) {
        if (folder->server != server || !streq(server->quota_backend, "xfs"))
            continue;
        if (folder->user)
            buffer_printf(&lines, "home\t%s/%s\t%" PRId64, server->homes, folder->user->login,
                          folder->user->project_id);
        else
            buffer_printf(&lines, "export\t%s\t%" PRId64, folder->export->path,
                          folder->export->project_id);
        buffer_printf(&lines, "\t%" PRId64 "\t%" PRId64 "\n",
                      folder->limit_bytes / 1024 + (folder->limit_bytes % 1024 != 0),
                      folder->limit_files);
    }
    script_include(script, "server/space.sh");
    script_set_template(script, "watchdog_program", "server/watchdog.pl", NULL);
    script_set(script, "homes", server->homes);
    script_set_buffer(script, "quotas", &lines);
    if (lines.length) {
        script_set_template(script, "tagging_program", "server/tagging.pl", NULL);
        script_set_template(script, "quotas_program", "server/quotas.pl", NULL);
    }
}

spark_status server_describe(struct script *script, const struct model *model,
                             const struct plan_input *input, const struct server *server,
                             const shares *list)
{
    const struct backend *backend = backend_of(server);
    const char *exports_file =
        backend->exports_file ? backend->exports_file : server->custom.exports_file;
    AUTO(host_people, people);
    AUTO_BUFFER(exports);
    AUTO_BUFFER(no_exports);

    TRY(host_people_find(model, server, server->also_node, &people, script->error));
    TRY(backend->render(script->settings, server, list, &exports, script->error));
    TRY(backend->render(script->settings, server, &(shares){0}, &no_exports, script->error));

    limits_describe(script, server, &input->limits);
    script_include_common(script);
    script_include(script, backend->script);
    script_include(script, "server/folders.sh server/main.sh");
    script_set(script, "role", "server");
    script_set(script, "ssh_user", server->host.ssh_user);
    describe_mounts(script, server);
    script_set(script, "exports_file", exports_file);
    script_set_buffer(script, "no_exports", &no_exports);
    script_set_template(script, "common_members_program", "server/common-members.pl", NULL);
    if (backend->describe)
        backend->describe(script, model, server);
    want_accounts(script, model, &people);
    want_folders(script, model, server);
    script_include(script, "identity/main.sh");
    kerberos_describe_server(script, model, input, server);
    tracer_describe(script, model, server);
    script_want(script, HOST_FILE("exports", exports_file), &exports);
    return script_check(script);
}
