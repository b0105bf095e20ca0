#include "plan/lab_mounts.h"

#include "base/text.h"
#include "steps/programs.h"

enum {
    IDLE_SECONDS = 10,
    LAZY_SECONDS = 120, /* for hundreds at once */
};

const char *fact_real_prefix(struct plan *plan, const char *prefix)
{
    const char *real = fact_path(plan, LOOK_STATUS, prefix).real;

    return *real == '/' ? real : prefix;
}

struct mounts fact_lab_mounts(struct plan *plan, const char *prefix)
{
    const char *real = fact_real_prefix(plan, prefix);
    struct mounts all = fact_mounts(plan);
    struct mounts found = {all.items, 0};

    EACH (mount, &all) {
        const char *rest = after_prefix(mount->point, real);
        if (rest && is_one_of(mount->type, "nfs|nfs4") &&
            (after_prefix(rest, "/home/") || after_prefix(rest, "/share/")) &&
            plan_words(plan, rest, "/").count == 2)
            found.items[found.count++] = *mount;
    }
    return found;
}

struct unmounting {
    const struct step *umount;
    struct mounts mounts;
    const char *before, *after;
};

static const char *judge_search(struct plan *plan, const struct step *search, void *data)
{
    const struct unmounting *job = data;
    const char *table = without_octal_escapes(plan, step_output(search).out);
    bool is_left = search->outcome != STEP_DONE;

    EACH (mount, &job->mounts)
        is_left |= strstr(table, plan_text(plan, " %s nfs", mount->point)) != NULL;
    if (job->umount->outcome == STEP_DONE || !is_left)
        return NULL;
    return plan_text(plan, "%s%s%s", job->before, step_output(job->umount).err, job->after);
}

void plan_unmount(struct plan *plan, struct mounts mounts, bool is_lazy, const char *before,
                  const char *after)
{
    struct unmounting *job = plan_allocate(plan, 1, sizeof(*job));
    int64_t seconds = is_lazy ? LAZY_SECONDS : IDLE_SECONDS;

    if (!mounts.count || !job)
        return;

    /* umount takes a mount away first, and may then wait long for the server. */
    struct step *umount = plan_run(plan, "unmount folders", seconds + 10,
                                   WORDS("timeout", "-vk2", plan_number(plan, seconds), "umount",
                                         is_lazy ? "-cil" : "-ci", "--"));
    /* Nor does it matter that it fails for one which autofs has taken away meanwhile. */
    struct step *search = plan_run(plan, "list the mounts", 0, WORDS("cat", "/proc/self/mounts"));
    EACH (mount, &mounts)
        step_add_words(plan, umount, WORDS(mount->point));
    *job = (struct unmounting){umount, mounts, before, after};
    umount->may_fail = true;
    search->judge = judge_search;
    search->data = job;
}

void plan_unmount_all(struct plan *plan, const char *prefix)
{
    plan_unmount(plan, fact_lab_mounts(plan, prefix), true,
                 "cannot unmount the last users' folders: ", "");
}

bool is_mounted(struct mounts mounts, const char *point)
{
    EACH (mount, &mounts)
        if (streq(mount->point, point))
            return true;
    return false;
}
