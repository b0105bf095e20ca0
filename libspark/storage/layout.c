#include "storage/layout.h"

#include <inttypes.h>

#include "host/accounts.h"
#include "policy/shares.h"
#include "store/db.h"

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

    buffer_printf(open, "course\t%s\t%" PRId64 "\t%" PRId64 "\n", export->path, export->writer_gid,
                  export->reader_gid);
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

void want_folders(struct script *script, const struct model *model, const struct server *server)
{
    AUTO_BUFFER(open);
    AUTO_BUFFER(locked);
    AUTO_BUFFER(share_paths);

    add_homes(model, server, &open, &locked);
    EACH (export, &model->exports) {
        if (export->server != server)
            continue;
        if (export->has_hand_in) {
            add_course(model, export, &open);
            continue;
        }
        buffer_printf(&open, "share\t%s\t%" PRId64 "\t%" PRId64 "\t%d\n", export->path,
                      export_folder_gid(export), server->separates_roles ? export->reader_gid : 0,
                      !export->adopted);
        buffer_add_item(&share_paths, "\n", export->path);
    }
    script_set_buffer(script, "share_paths", &share_paths);
    script_set_buffer(script, "folders", &open);
    script_set_buffer(script, "locked_folders", &locked);
    script_set_template(script, "folders_program", "host/folders.pl", NULL);
}

spark_status describe_mounts(struct script *script, const struct server *server)
{
    AUTO_BUFFER(of_homes);

    TRY(db_text(script->lab, &of_homes, "SELECT homes_mount_point FROM servers WHERE id = ?",
                server->host.id));
    script_set(script, "mount_point", server->mount_point);
    script_set_buffer(script, "homes_mount_point", &of_homes);
    return SPARK_OK;
}
