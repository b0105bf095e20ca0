/* XFS project quotas. xfs_quota can succeed having set nothing, so all is read back. */
#include <inttypes.h>

#include "backend/fs/filesystem.h"
#include "steps/programs.h"

/* A folder has a mark here, named by its project, until all that is in it is counted. */
#define MARKS HOST_STATE "/tagging"
#define REPORT(point) WORDS("xfs_quota", "-x", "-c", "report -p -b -i -n -N", (point))

enum {
    QUOTA_SECONDS = 15,
    /* The step itself answers after ten. */
    TAG_SECONDS = 20,
    /* A command line has a limit. */
    LIMITS_AT_ONCE = 1000,
    LARGEST_BLOCK_KIB = 64,
};

struct line {
    int64_t project, used_kib, kib, used_files, files;
};

struct report {
    struct line *items;
    size_t count;
};

struct folder {
    const struct folder_quota *quota;
    int64_t device; /* -1 if it is no folder, or has been dealt with */
    bool is_tagged;
};

/* Those of one filesystem. */
struct folders {
    struct folder *items;
    size_t count;
    const struct mount *mount; /* may be NULL */
};

static struct quota_fault fault_of(const char *type, const char *options)
{
    (void)type;
    if (strstr(options, "prjquota"))
        return (struct quota_fault){0};
    if (strstr(options, "pqnoenforce"))
        return (struct quota_fault){
            "project quotas are counted on ", ", but not enforced",
            "run `xfs_quota -x -c 'enable -p'` on it, and have prjquota in /etc/fstab"};
    return (struct quota_fault){"", " is mounted without project quotas",
                                "add prjquota in /etc/fstab, then unmount and mount it"};
}

static bool enforces_on(const struct mount *mount)
{
    return !fault_of(mount->type, mount->options).fix;
}

static int compare_lines(const void *a, const void *b)
{
    int64_t first = ((const struct line *)a)->project;
    int64_t second = ((const struct line *)b)->project;

    return (first > second) - (first < second);
}

/* A line is "#PROJECT", then for blocks and for files: used, soft, hard, warnings and [grace]. */
static struct report read_report(struct plan *plan, struct output output)
{
    struct pieces lines = plan_lines(plan, output.status ? "" : output.out);
    struct report report = {plan_allocate(plan, lines.count, sizeof(struct line)), 0};

    EACH (line, &lines) {
        int64_t numbers[9];
        size_t count = 0;
        for (const char *at = *line; **line == '#' && *at && count < ARRAY_SIZE(numbers);) {
            size_t digits = strspn(at, "0123456789");
            if (digits)
                numbers[count++] = strtoll(at, NULL, 10);
            at += digits ? digits : *at == '[' ? strcspn(at, "]") : 1;
        }
        if (count == ARRAY_SIZE(numbers) && report.items)
            report.items[report.count++] =
                (struct line){numbers[0], numbers[1], numbers[3], numbers[5], numbers[7]};
    }
    if (report.count)
        qsort(report.items, report.count, sizeof(struct line), compare_lines);
    return report;
}

/* Empty while it is unknown. */
static struct report fact_report(struct plan *plan, const char *point)
{
    struct output output = fact_run(plan, QUOTA_SECONDS, NULL, REPORT(point));
    struct report report = read_report(plan, output);

    if (output.status == 127)
        plan_problem(plan, "cannot run xfs_quota (of xfsprogs)");
    else if (output.is_known && !report.count)
        plan_problem(plan, "xfs_quota gave no report on %s", point);
    return report;
}

static struct line line_for(struct report report, const struct folder_quota *quota)
{
    struct line none = {.project = quota->project};
    const struct line *found =
        report.count ? bsearch(&none, report.items, report.count, sizeof(none), compare_lines)
                     : NULL;

    return found ? *found : none;
}

/* The filesystem rounds a limit up to its block size. */
static bool has_limits(struct report report, const struct folder_quota *quota)
{
    struct line line = line_for(report, quota);

    return line.files == quota->files && line.kib >= quota->kib &&
           line.kib - quota->kib < (quota->kib ? LARGEST_BLOCK_KIB : 1);
}

/* The walk through a course's folder gives its project to the hand-ins too. */
static void retag_nested(struct folders all)
{
    EACH (outer, &all) {
        if (outer->is_tagged || outer->quota->is_home || outer->quota->within)
            continue;
        EACH (folder, &all)
            folder->is_tagged &= !streq(folder->quota->within, outer->quota->path);
    }
}

static struct folders fact_folders(struct plan *plan, struct quotas quotas)
{
    const char **paths = plan_allocate(plan, quotas.count, sizeof(*paths));
    struct folders all = {.items = plan_allocate(plan, quotas.count, sizeof(struct folder))};
    struct files marks = fact_folder(plan, LOOK_ENTRY, MARKS);

    if (!paths || !all.items || !quotas.count)
        return all;
    for (size_t i = 0; i < quotas.count; i++)
        paths[i] = quotas.items[i].path;

    const fields *answer =
        plan_fact(plan, "check the quotas", QUOTA_SECONDS, "tree_projects", paths);
    for (size_t i = 0; answer && i < quotas.count; i++) {
        const struct folder_quota *quota = &quotas.items[i];
        struct pieces numbers = plan_words(plan, field_at(answer, i), " ");
        all.items[all.count++] =
            (struct folder){quota, reported_number(piece_at(numbers, 0)),
                            reported_number(piece_at(numbers, 1)) == quota->project &&
                                !file_among(marks, plan_number(plan, quota->project)).exists};
    }
    retag_nested(all);
    return all;
}

/* Takes the folders of one more filesystem out of all. False if there are none. */
static bool next_filesystem(struct plan *plan, struct folders all, struct folders *some)
{
    struct mounts mounts = fact_mounts(plan);
    int64_t device = -1;

    *some = (struct folders){.items = plan_allocate(plan, all.count, sizeof(struct folder))};
    EACH (folder, &all) {
        if (folder->device < 0 || (some->count && folder->device != device) || !some->items)
            continue;
        some->items[some->count++] = *folder;
        device = folder->device;
        folder->device = -1;
    }
    EACH (mount, &mounts)
        if (mount->device == device && !some->mount)
            some->mount = mount;
    return some->count && mounts.count;
}

static const char *why_not_enforced(struct plan *plan, struct folders folders)
{
    const struct mount *mount = folders.mount;

    if (!mount)
        return plan_text(plan, "%s is on another kind of filesystem, and quotas need XFS",
                         folders.items->quota->path);
    if (!streq(mount->type, xfs_filesystem.type))
        return plan_text(plan, "%s is %s, and quotas need XFS", mount->point, mount->type);
    if (enforces_on(mount))
        return NULL;
    return plan_text(
        plan, "%s is mounted without prjquota: %s", mount->point,
        streq(mount->point, "/")
            ? "add rootflags=prjquota to the kernel command line and reboot"
            : "add that option in /etc/fstab, then unmount and mount it (a remount is not enough)");
}

/* Homes are what the server's quota backend stands for; an export may lie anywhere. */
static bool check_enforced(struct plan *plan, struct folders folders, bool insists)
{
    const char *reason = why_not_enforced(plan, folders);
    bool has_homes = false;
    bool has_limit = false;

    EACH (folder, &folders) {
        has_homes |= folder->quota->is_home;
        has_limit |= folder->quota->kib || folder->quota->files;
    }
    if (reason && has_homes && insists)
        plan_problem(plan, "quotas are not enforced: %s", reason);
    else if (reason && (has_homes || has_limit))
        plan_note(plan, "quotas are not enforced: %s", reason);
    return !reason && folders.mount;
}

static const char *judge_limits(struct plan *plan, const struct step *step, void *data)
{
    const struct folders *folders = data;
    struct report report = read_report(plan, step_output(step));

    if (!report.count)
        return plan_text(plan, "xfs_quota gave no report on %s", folders->mount->point);
    EACH (folder, folders)
        if (!has_limits(report, folder->quota))
            return plan_text(plan, "xfs_quota did not set the limit of %s", folder->quota->path);
    return NULL;
}

static void judge_by(struct plan *plan, struct step *step, struct folders folders,
                     const char *(*judge)(struct plan *, const struct step *, void *))
{
    struct folders *kept = plan_allocate(plan, 1, sizeof(*kept));

    if (!kept)
        return;
    *kept = folders;
    step->judge = judge;
    step->data = kept;
}

static void plan_limits(struct plan *plan, struct folders folders, struct report report)
{
    const char *point = folders.mount->point;
    const char *what = plan_text(plan, "set the limits on %s", point);
    struct step *step = NULL;
    size_t count = 0;

    EACH (folder, &folders)
        if (!has_limits(report, folder->quota))
            plan_change(plan, "the limit of %s", folder->quota->path);
    EACH (folder, &folders) {
        const struct folder_quota *quota = folder->quota;
        if (has_limits(report, quota))
            continue;
        if (count++ % LIMITS_AT_ONCE == 0) {
            step_add_words(plan, step, step ? WORDS(point) : NULL);
            step = plan_run(plan, what, QUOTA_SECONDS, WORDS("xfs_quota", "-x"));
        }
        step_add_words(plan, step,
                       WORDS("-c", plan_text(plan,
                                             "limit -p bsoft=0 bhard=%" PRId64
                                             "k isoft=0 ihard=%" PRId64 " %" PRId64,
                                             quota->kib, quota->files, quota->project)));
    }
    if (!step)
        return;
    step_add_words(plan, step, WORDS(point));
    judge_by(plan, plan_run(plan, what, QUOTA_SECONDS, REPORT(point)), folders, judge_limits);
}

/* See in_background in executor/tree.pl. The reports come in the order of the folders. */
static const char *judge_tags(struct plan *plan, const struct step *step, void *data)
{
    const struct folders *folders = data;
    const char *problem = NULL;
    size_t at = 0;

    if (step->outcome != STEP_DONE)
        return plan_text(plan, "cannot %s: %s", step->text, field_at(&step->answer, 0));
    EACH (folder, folders) {
        if (folder->is_tagged)
            continue;

        const char *path = folder->quota->path;
        const char *failure = field_at(&step->answer, at + 2);
        if (*failure && !problem)
            problem =
                plan_text(plan, "the quota of %s does not count its files: %s", path, failure);
        else if (!*failure && !*field_at(&step->answer, at + 1))
            plan_log_once(
                plan, &plan->log.notes,
                plan_text(plan, "the files in %s are still being counted towards its quota", path));
        at += 3;
    }
    return problem;
}

/* xfs_quota's own walk goes by names, which a user can swap for symbolic links meanwhile. */
static void plan_tags(struct plan *plan, struct folders folders)
{
    bool is_needed = false;

    EACH (folder, &folders) {
        if (!folder->is_tagged)
            plan_change(plan, "the project of %s", folder->quota->path);
        is_needed |= !folder->is_tagged;
    }
    if (!is_needed)
        return;

    struct step *step =
        plan_step(plan, "count files towards their quotas", "tree_tag", WORDS(MARKS));
    EACH (folder, &folders)
        if (!folder->is_tagged)
            step_add_words(plan, step,
                           WORDS(folder->quota->path, plan_number(plan, folder->quota->project),
                                 folder->quota->within ? "1" : "0"));
    step->seconds = TAG_SECONDS;
    judge_by(plan, step, folders, judge_tags);
}

static void plan_quotas(struct plan *plan, struct quotas quotas)
{
    struct folders all = fact_folders(plan, quotas);

    for (struct folders folders; next_filesystem(plan, all, &folders);) {
        if (!check_enforced(plan, folders, true) || !plan_beside(plan, folders.mount->point))
            continue;

        struct report report = fact_report(plan, folders.mount->point);
        if (!report.count)
            continue;
        plan_limits(plan, folders, report);
        plan_tags(plan, folders);
    }
}

static void measure(struct plan *plan, struct quotas quotas, struct quota_use *uses)
{
    struct folders all = fact_folders(plan, quotas);

    for (struct folders folders; next_filesystem(plan, all, &folders);) {
        if (!check_enforced(plan, folders, false))
            continue;

        struct report report = fact_report(plan, folders.mount->point);
        EACH (folder, &folders) {
            struct line line = line_for(report, folder->quota);
            if (report.count && folder->is_tagged && line.used_kib <= INT64_MAX / 1024)
                uses[folder->quota - quotas.items] =
                    (struct quota_use){true, line.used_kib * 1024, line.used_files};
        }
    }
}

const struct filesystem xfs_filesystem = {
    .name = "xfs",
    .type = "xfs",
    .package = "xfsprogs",
    .quotas = "project quotas",
    .enforces_on = enforces_on,
    .fault_of = fault_of,
    .plan_quotas = plan_quotas,
    .measure = measure,
};
