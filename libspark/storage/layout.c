#include "storage/layout.h"

#include <inttypes.h>

#include "host/accounts.h"
#include "policy/shares.h"

static void add_homes(const struct model *model, const struct server *server, struct buffer *open,
                      struct buffer *locked)
{
    buffer_printf(open, "top\t%s\t711\n", server->homes);
    EACH (user, &model->users) {
        bool active = bitset_has(&model->active, position_in(&model->users, user));
        if (user->server == server)
            add_personal_folder(active ? open : locked, active ? "home" : "locked", server->homes,
                                user);
    }
}

void want_folders(struct script *script, const struct model *model, const struct server *server)
{
    AUTO_BUFFER(open);
    AUTO_BUFFER(locked);

    add_homes(model, server, &open, &locked);
    EACH (export, &model->exports)
        if (export->server == server)
            buffer_printf(&open, "share\t%s\t%" PRId64 "\t%" PRId64 "\t%d\n", export->path,
                          export_folder_gid(export),
                          server->separates_roles ? export->reader_gid : 0, !export->adopted);
    script_set_buffer(script, "folders", &open);
    script_set_buffer(script, "locked_folders", &locked);
    script_set_template(script, "folders_program", "host/folders.pl", NULL);
}
