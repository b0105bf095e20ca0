#include "jobs/homes/home_steps.h"

#include <inttypes.h>

#include "base/file.h"
#include "plan/folders.h"

bool check_filesystems(struct plan *plan, const struct server *server)
{
    const char *away =
        fact_missing_mount(plan, server->root, server->mount_point, server->homes_mount_point);

    if (!away)
        away = plan_away_volumes(plan, filesystem_of_server(server), server->homes,
                                 (struct quotas){0});
    if (away && has_facts(plan))
        return plan_refuse(plan, "%s is not mounted", away);
    return has_facts(plan);
}

bool find_home(struct plan *plan, const struct server *server, const struct user *user,
               const char *job, struct home_place *place)
{
    struct file homes = fact_path(plan, LOOK_STATUS, server->homes);

    *place = (struct home_place){
        .homes = homes.real,
        .home = plan_text(plan, "%s/%s", homes.real, user->login),
        .work = plan_text(plan, "%s/.sparklab-%s.%" PRId64, homes.real, job, user->uid),
        .entry = fact_path(plan, LOOK_ENTRY, plan_text(plan, "%s/%s", server->homes, user->login)),
        .filesystem = filesystem_of_server(server),
    };
    if (!check_filesystems(plan, server))
        return false;
    return (S_ISDIR(homes.mode) && *homes.real == '/') ||
           plan_refuse(plan, "the folder of the homes is missing; run `sparklab apply` first");
}

const char *in_work(struct plan *plan, const struct home_place *place, const char *name)
{
    return plan_text(plan, "%s/%s", place->work, name);
}

bool is_locked(struct file entry, int64_t uid)
{
    return (entry.mode & ~(mode_t)S_ISGID) == (S_IFDIR | 0700) && !entry.uid && entry.gid == uid;
}

/* rm's --one-file-system does not stop at a bind mount of the same filesystem. */
static bool has_no_mounts(struct plan *plan, const char *tree, const struct home_place *place)
{
    const struct volume_kind *kind = place ? place->filesystem->volumes : NULL;
    struct volumes volumes = kind ? kind->fact_volumes(plan) : (struct volumes){0};
    struct mounts mounts = fact_mounts(plan);

    EACH (mount, &mounts) {
        if (!path_is_within(mount->point, tree) || plan_is_waiting(plan))
            continue;

        const char *rest = place ? after_prefix(mount->point, place->work) : NULL;
        bool is_home = rest ? *rest && !strchr(rest + 1, '/') : streq(mount->point, tree);
        if (!is_home || !volume_at(volumes, mount->point))
            return plan_refuse(plan, "a filesystem is mounted at %s; unmount it first",
                               mount->point);
    }
    return has_facts(plan);
}

bool check_no_mounts(struct plan *plan, const struct home_place *place)
{
    return has_no_mounts(plan, place->home, place);
}

const char *change_since(struct plan *plan, const char *tree, const char *mark)
{
    struct output found =
        fact_run(plan, HOME_SECONDS, NULL, WORDS("find", tree, "-cnewer", mark, "-print", "-quit"));

    if (!found.status && !*found.out && !*found.err)
        return NULL;
    return piece_at(plan_lines(plan, *found.out ? found.out : found.err), 0);
}

bool has_whole_perl(struct plan *plan)
{
    return !fact_run(plan, 0, NULL, WORDS("perl", "-e", "require 'syscall.ph'")).status;
}

struct step *plan_slow(struct plan *plan, const char *verb, const char *path,
                       const char *const *command)
{
    return plan_run(plan, plan_text(plan, "%s %s", verb, path), HOME_SECONDS, command);
}

void plan_write(struct plan *plan, const char *path, const char *text)
{
    struct step *step = plan_step(plan, plan_text(plan, "write %s", path), "file_write",
                                  WORDS(path, "600", "0", "0"));

    step_add_content(plan, step, text, strlen(text));
    step->seconds = HOME_SECONDS;
}

void plan_move(struct plan *plan, const char *from, const char *to)
{
    (void)plan_slow(plan, plan_text(plan, "move %s to", from), to,
                    WORDS("mv", "-fT", "--", from, to));
}

static void remove_tree(struct plan *plan, const char *tree)
{
    (void)plan_slow(plan, "remove", tree, WORDS("rm", "-rf", "--one-file-system", "--", tree));
}

void plan_remove_tree(struct plan *plan, const char *tree)
{
    if (has_no_mounts(plan, tree, NULL))
        remove_tree(plan, tree);
}

void plan_become_home(struct plan *plan, const struct home_place *place, const char *path,
                      int64_t uid)
{
    const struct volume_kind *kind = place->filesystem->volumes;

    if (kind)
        step_add_words(plan, kind->plan_make(plan, plan_text(plan, "create %s", path)),
                       WORDS(plan_text(plan, "home-%" PRId64, uid), path));
}

void plan_move_home(struct plan *plan, const struct home_place *place, const char *from,
                    const char *to)
{
    const struct volume_kind *kind = place->filesystem->volumes;

    if (kind)
        plan_step(plan, plan_text(plan, "move %s to %s", from, to), kind->move,
                  WORDS(from, "-", to))
            ->seconds = HOME_SECONDS;
    else
        plan_move(plan, from, to);
}

void plan_remove_work(struct plan *plan, const struct home_place *place)
{
    const struct volume_kind *kind = place->filesystem->volumes;

    if (!has_no_mounts(plan, place->work, place))
        return;
    if (kind)
        plan_step(plan, plan_text(plan, "remove %s", place->work), kind->remove, WORDS(place->work))
            ->seconds = HOME_SECONDS;
    remove_tree(plan, place->work);
}
