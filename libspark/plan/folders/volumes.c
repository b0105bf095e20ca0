#include "plan/folders/volumes.h"

#include <inttypes.h>

#include "plan/lockout.h"
#include "steps/files.h"

#define VOLUMES "volumes"

enum {
    MOUNT_SECONDS = 60,
    VOLUMES_AT_ONCE = 48,
};

/* A home under any name, or one in a folder for the work on it. */
static bool is_among_homes(const char *path, const char *homes)
{
    const char *rest = after_prefix(path, homes);

    return rest && *rest == '/' && (!strchr(rest + 1, '/') || after_prefix(rest, "/.sparklab-"));
}

static bool is_of_lab(const char *path, const char *homes, struct quotas exports)
{
    EACH (export, &exports)
        if (streq(path, export->path))
            return true;
    return is_among_homes(path, homes);
}

/* One that the host no longer lists, as when its pool is missing, leaves its mount point. */
static const char *lost_volume(struct plan *plan, struct volumes all, const char *homes,
                               struct quotas folders)
{
    struct volumes noted = noted_volumes(plan);

    EACH (volume, &noted) {
        if (!homes || plan_is_waiting(plan) || volume_at(all, volume->path) ||
            !is_of_lab(volume->path, homes, folders))
            continue;

        struct file point = fact_path(plan, LOOK_ENTRY, volume->path);
        if (S_ISDIR(point.mode) && !point.uid && !point.gid &&
            !fact_folder(plan, LOOK_ENTRY, volume->path).count && !plan_is_waiting(plan)) {
            plan_note(plan, "if what was mounted at %s is gone for good, remove " VOLUME_NOTE,
                      volume->path);
            return volume->path;
        }
    }
    return NULL;
}

const char *plan_away_volumes(struct plan *plan, const struct filesystem *filesystem,
                              const char *homes, struct quotas folders)
{
    const char *topic = plan->topic, *key = plan->key, *away = NULL;

    if (!filesystem->volumes)
        return NULL;

    struct volumes all = filesystem->volumes->fact_volumes(plan);
    const char *real = fact_real_path(plan, homes).path;
    EACH (volume, &all) {
        if (volume->is_mounted || !real || !is_of_lab(volume->path, real, folders))
            continue;
        (void)(away ? plan_beside(plan, volume->path) : plan_group(plan, VOLUMES, volume->path));
        away = volume->path;
        plan_change(plan, "%s is mounted", away);
        plan_step(plan, plan_text(plan, "mount %s", away), filesystem->volumes->mount, WORDS(away))
            ->seconds = MOUNT_SECONDS;
    }
    if (!away)
        return lost_volume(plan, all, real, folders);
    (void)plan_group(plan, VOLUMES, NULL);
    (void)plan_look_again(plan);
    (void)plan_group(plan, topic, key);
    return away;
}

void make_volume(struct work *work, const char *label, const struct entry *entry)
{
    struct plan *plan = work->plan;

    if (!work->volumes)
        return;
    /* Many are made side by side. A step of each one's own then says why it was not. */
    if (work->made++ % VOLUMES_AT_ONCE == 0) {
        work->making = work->volumes->plan_make(plan, "create filesystems");
        work->making->may_fail = true;
    }
    step_add_words(plan, work->making, WORDS(label, entry->real));
    step_add_words(plan, work->volumes->plan_make(plan, plan_text(plan, "create %s", entry->path)),
                   WORDS(label, entry->real));
}

bool is_bare_mount_point(const struct work *work, const struct entry *entry)
{
    return work->volumes && entry->is.mode == S_IFDIR && !entry->is.uid;
}

void plan_volume_note(struct plan *plan, const struct wanted_folders *wanted)
{
    const struct volume_kind *kind = wanted->filesystem->volumes;
    AUTO_BUFFER(text);

    if (!kind || !plan_group(plan, VOLUMES, "note"))
        return;

    struct volumes all = kind->fact_volumes(plan);
    buffer_add(&text, GENERATED_MARK);
    EACH (folder, &wanted->quotas)
        if (volume_at(all, folder->path))
            buffer_printf(&text, "volume\t%s\t%" PRId64 "\nkeep\t%s/%s\t-1\t0\t-1\t-1\t0\t-\n",
                          folder->path, folder->project, folder->path, kind->snapshot_folder);
    plan_remember(plan, VOLUME_NOTE, 0644, plan_keep(plan, &text));
}
