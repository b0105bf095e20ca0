/*
 * Whether a server's root and homes are where they should be. The records only know the root's
 * filesystem, which a bind mount shares with the folder that it covers. So the server notes such a
 * mount, with the inode that it gives the root.
 */
#include <inttypes.h>

#include "plan/folders/guard.h"
#include "plan/lab_mounts.h"
#include "plan/lockout.h"
#include "steps/files.h"

/* It goes with the guard's folder when the server leaves the lab. */
#define NOTE GUARD_FOLDER "/root-mount"

static bool is_away(struct plan *plan, const char *point)
{
    struct mounts mounts = fact_mounts(plan);
    const char *real =
        is_blank(point) || streq(point, "/") ? NULL : fact_real_path(plan, point).path;

    return real && mounts.count && !is_mounted(mounts, real);
}

const char *fact_missing_mount(struct plan *plan, const char *root, const char *mount_point,
                               const char *homes_mount_point)
{
    struct pieces noted = plan_lines(plan, fact_file(plan, NOTE).text);
    struct file found = fact_path(plan, LOOK_STATUS, root);

    if (is_away(plan, mount_point))
        return mount_point;
    if (is_away(plan, homes_mount_point))
        return homes_mount_point;
    if (!streq(piece_at(noted, 0), root) || !found.is_known ||
        reported_number(piece_at(noted, 2)) == found.inode || !is_away(plan, piece_at(noted, 1)))
        return NULL;
    plan_note(plan, "if the files in %s have moved for good, remove " NOTE, root);
    return piece_at(noted, 1);
}

void plan_note_of_mount(struct plan *plan, const struct wanted_folders *wanted)
{
    bool is_sound = plan_group(plan, "guard", "mount");
    struct file root = fact_path(plan, LOOK_STATUS, wanted->root);
    const struct mount *mount =
        mount_holding(fact_mounts(plan), fact_real_path(plan, wanted->root).existing);
    const char *text = NULL;

    if (mount && !streq(mount->point, "/") && !streq(mount->point, wanted->mount_point))
        text = plan_text(plan, "%s\n%s\n%" PRId64 "\n", wanted->root, mount->point,
                         root.exists ? root.inode : -1);
    if (is_sound)
        plan_remember(plan, NOTE, 0644, text);
}
