/*
 * ZFS: a dataset for each home and export; executor/zfs.pl makes and moves them. Bytes are limited
 * by refquota, which leaves snapshots out. Files, and hand-ins, are limited by their owner or
 * group, since a folder in a ZFS project refuses to rename symbolic links.
 */
#include <inttypes.h>
#include <sys/param.h>

#include "backend/fs/filesystem.h"
#include "base/text.h"
#include "steps/programs.h"

/* Asking ZFS for a limit on files takes a command for each dataset, so it is noted here too. */
#define FILES_NOTE "sparklab:files"

enum {
    LIST_SECONDS = 30,
    CHANGE_SECONDS = 300,
    DATASETS_AT_ONCE = 100,
    PATHS_SHOWN = 3,
    /* How far above what is in use a refquota may stay, if it cannot go lower. */
    SPARE_BYTES = 1 << 20,
};

/* Of a line of zfs_list. The settings follow. */
enum column {
    PATH,
    NAME,
    IS_MOUNTED,
    REFQUOTA,
    REFERENCED,
    NOTED_FILES,
    SHARENFS,
    SETTINGS,
};

/* Each with what ZFS may report for it; 2.3 calls xattr=sa "on". */
static const struct {
    const char *setting, *reported;
} settings[] = {{"acltype=posix", "posix|posixacl"},
                {"xattr=sa", "sa|on"},
                {"snapdir=hidden", "hidden|disabled"}};

struct datasets {
    struct volumes volumes;
    struct pieces *columns; /* in the same order */
    bool is_known;
};

static int compare_lines(const void *a, const void *b)
{
    return strcmp(piece_at(*(const struct pieces *)a, PATH),
                  piece_at(*(const struct pieces *)b, PATH));
}

static struct datasets fact_datasets(struct plan *plan)
{
    const fields *answer = plan_fact(
        plan, "list the datasets", LIST_SECONDS, "zfs_list",
        WORDS("refquota", "referenced", FILES_NOTE, "sharenfs", "acltype", "xattr", "snapdir"));
    size_t count = answer ? answer->count : 0;
    struct datasets all = {{plan_allocate(plan, count, sizeof(struct volume)), 0},
                           plan_allocate(plan, count, sizeof(struct pieces)),
                           answer};

    if (!count || !all.volumes.items || !all.columns)
        return all;
    for (size_t i = 0; i < count; i++)
        all.columns[i] = plan_columns(plan, field_at(answer, i), '\t');
    qsort(all.columns, count, sizeof(struct pieces), compare_lines);
    for (size_t i = 0; i < count; i++)
        all.volumes.items[all.volumes.count++] =
            (struct volume){.path = piece_at(all.columns[i], PATH),
                            .is_mounted = streq(piece_at(all.columns[i], IS_MOUNTED), "1")};
    return all;
}

/* No columns for a plain folder, or one that is missing. */
static struct pieces dataset_at(struct datasets all, const char *path)
{
    const struct volume *volume = volume_at(all.volumes, path);

    return volume && volume->is_mounted ? all.columns[volume - all.volumes.items]
                                        : (struct pieces){0};
}

static struct volumes fact_volumes(struct plan *plan)
{
    return fact_datasets(plan).volumes;
}

static struct step *plan_make(struct plan *plan, const char *what)
{
    AUTO_BUFFER(words);

    buffer_add(&words, "sharenfs=off sharesmb=off relatime=on");
    for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
        buffer_printf(&words, " %s", settings[i].setting);

    struct step *step = plan_step(plan, what, "zfs_make", WORDS(plan_keep(plan, &words)));
    step->seconds = CHANGE_SECONDS;
    return step;
}

static const char *limit_text(struct plan *plan, int64_t limit)
{
    return limit ? plan_number(plan, limit) : "none";
}

static int64_t bytes_of(const struct folder_quota *quota)
{
    return MIN(quota->kib, INT64_MAX / 1024) * 1024;
}

static bool has_refquota(struct pieces dataset, int64_t wanted)
{
    int64_t found = reported_number(piece_at(dataset, REFQUOTA));
    int64_t used = reported_number(piece_at(dataset, REFERENCED));

    return found == wanted ||
           (wanted && used > wanted && found > wanted && found <= used + SPARE_BYTES);
}

static void add_files_limit(struct plan *plan, struct buffer *out, struct pieces dataset,
                            const struct folder_quota *quota)
{
    const char *noted =
        strchr(piece_at(dataset, NOTED_FILES), '=') ? dataset.items[NOTED_FILES] : "";
    const char *name =
        plan_text(plan, "%sobjquota@%" PRId64 "=", quota->is_home ? "user" : "group", quota->owner);
    const char *wanted = quota->files ? plan_text(plan, "%s%" PRId64, name, quota->files) : "";

    if (streq(noted, wanted))
        return;
    if (*noted && !after_prefix(noted, name))
        buffer_printf(out, "\t%.*s=none", (int)strcspn(noted, "="), noted);
    buffer_printf(out, "\t%s%s\t" FILES_NOTE "=%s", name, limit_text(plan, quota->files), wanted);
}

/* Each has a tab before it. */
static const char *new_properties(struct plan *plan, struct pieces dataset,
                                  const struct folder_quota *quota)
{
    AUTO_BUFFER(out);

    if (!has_refquota(dataset, bytes_of(quota)))
        buffer_printf(&out, "\trefquota=%" PRId64, bytes_of(quota));
    add_files_limit(plan, &out, dataset, quota);
    if (out.length)
        plan_change(plan, "the limit of %s", quota->path);
    for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
        if (is_one_of(piece_at(dataset, SETTINGS + i), settings[i].reported))
            continue;
        plan_change(plan, "%s of %s", settings[i].setting, quota->path);
        buffer_printf(&out, "\t%s", settings[i].setting);
    }
    /* It may be a rule of the site's own, which are never edited. */
    if (!streq(piece_at(dataset, SHARENFS), "off"))
        plan_note(plan, "ZFS exports %s too, with its snapshots: run `zfs set sharenfs=off %s`",
                  quota->path, dataset.items[NAME]);
    return plan_keep(plan, &out);
}

struct changes {
    struct step *step;
    size_t count;
};

static void add_change(struct plan *plan, struct changes *changes, struct pieces dataset,
                       const char *properties)
{
    if (!*properties)
        return;
    if (changes->count++ % DATASETS_AT_ONCE == 0) {
        changes->step = plan_step(plan, "set the limits", "zfs_set", NULL);
        changes->step->seconds = CHANGE_SECONDS;
    }
    step_add_words(plan, changes->step,
                   WORDS(plan_text(plan, "%s%s", dataset.items[NAME], properties)));
}

static bool is_on_zfs(struct plan *plan, const char *path)
{
    struct output type =
        fact_run(plan, LIST_SECONDS, NULL, WORDS("stat", "-f", "-c", "%T", "--", path));

    return type.status || streq(type.out, "zfs\n");
}

/* Lines "UID BYTES FILES" of everyone who has files or limits there, in which "none" reads as -1.
 */
static struct pieces fact_owners(struct plan *plan, const char *dataset)
{
    struct output listed = fact_run(
        plan, LIST_SECONDS, NULL,
        WORDS("zfs", "userspace", "-Hpn", "-t", "posixuser", "-o", "name,quota,objquota", dataset));

    if (listed.is_known && listed.status)
        plan_problem(plan, "cannot read the limits in %s: %s", dataset, listed.err);
    return plan_lines(plan, listed.out);
}

static void add_owner_limits(struct plan *plan, struct buffer *out, struct pieces found,
                             const struct folder_quota *quota)
{
    if (MAX(reported_number(piece_at(found, 1)), 0) == bytes_of(quota) &&
        MAX(reported_number(piece_at(found, 2)), 0) == quota->files)
        return;
    plan_change(plan, "the limit of %s", quota->path);
    buffer_printf(out, "\tuserquota@%" PRId64 "=%s\tuserobjquota@%" PRId64 "=%s", quota->owner,
                  limit_text(plan, bytes_of(quota)), quota->owner, limit_text(plan, quota->files));
}

/* A student can only write in their hand-in, so its limit is theirs in the course's dataset. */
static const char *new_hand_in_limits(struct plan *plan, struct pieces dataset,
                                      struct quotas quotas)
{
    const char *course = dataset.items[PATH];
    struct pieces owners = {0};
    bool is_asked = false;
    AUTO_BUFFER(out);

    EACH (quota, &quotas) {
        if (!streq(quota->within, course))
            continue;
        owners = is_asked ? owners : fact_owners(plan, dataset.items[NAME]);
        is_asked = true;

        const char *start = plan_text(plan, "%" PRId64 "\t", quota->owner), *found = "";
        EACH (line, &owners)
            if (after_prefix(*line, start))
                found = *line, *line = "";
        add_owner_limits(plan, &out, plan_words(plan, found, "\t"), quota);
    }
    /* A student may have joined the staff. */
    EACH (line, &owners) {
        struct pieces found = plan_words(plan, *line, "\t");
        struct folder_quota none = {plan_text(plan, "uid %s in %s", piece_at(found, 0), course),
                                    .owner = reported_number(piece_at(found, 0))};
        if (none.owner > 0)
            add_owner_limits(plan, &out, found, &none);
    }
    return plan_keep(plan, &out);
}

/* Homes are what the server's quota backend stands for; an export may lie anywhere. */
static void tell_of_plain_folders(struct plan *plan, struct quotas quotas, struct datasets all,
                                  bool insists)
{
    const char *home = NULL;
    AUTO_STRINGS(paths);
    AUTO_BUFFER(text);

    EACH (quota, &quotas) {
        if (volume_at(all.volumes, quota->within ? quota->within : quota->path) ||
            !fact_exists(plan, quota->path))
            continue;
        home = quota->is_home ? quota->path : home;
        if (quota->kib || quota->files)
            PLAN_TRY(plan, strings_add(&paths, quota->path, plan->error));
    }
    strings_abridge(&paths, " ", PATHS_SHOWN, &text);
    if (insists && home && !is_on_zfs(plan, home))
        plan_problem(plan, "quotas are not enforced: %s is not on ZFS", home);
    else if (paths.count)
        plan_note(plan, "quotas are not enforced on folders that are no datasets: %s",
                  plan_keep(plan, &text));
}

static void plan_quotas(struct plan *plan, struct quotas quotas)
{
    struct datasets all = fact_datasets(plan);
    struct changes changes = {0};

    if (!all.is_known)
        return;
    tell_of_plain_folders(plan, quotas, all, true);
    EACH (quota, &quotas) {
        struct pieces dataset = dataset_at(all, quota->path);
        if (!dataset.count || quota->within)
            continue;
        add_change(plan, &changes, dataset, new_properties(plan, dataset, quota));
        if (!quota->is_home)
            add_change(plan, &changes, dataset, new_hand_in_limits(plan, dataset, quotas));
    }
}

static void measure(struct plan *plan, struct quotas quotas, struct quota_use *uses)
{
    struct datasets all = fact_datasets(plan);
    const char **paths = plan_allocate(plan, quotas.count, sizeof(*paths));
    size_t count = 0;

    if (!all.is_known || !paths)
        return;
    tell_of_plain_folders(plan, quotas, all, false);
    EACH (quota, &quotas)
        if (dataset_at(all, quota->path).count)
            paths[count++] = quota->path;

    const fields *counts = plan_fact(plan, "count the files", LIST_SECONDS, "zfs_count", paths);
    count = 0;
    EACH (quota, &quotas) {
        struct pieces dataset = dataset_at(all, quota->path);
        if (!counts || !dataset.count)
            continue;

        int64_t bytes = reported_number(piece_at(dataset, REFERENCED));
        int64_t files = reported_number(field_at(counts, count++));
        if (bytes >= 0 && files >= 0)
            uses[quota - quotas.items] = (struct quota_use){true, bytes, files};
    }
}

/* The kernel's figure leaves out the datasets below, and so shrinks as the homes fill. */
static int64_t fact_size(struct plan *plan, const char *folder)
{
    struct output output =
        fact_run(plan, LIST_SECONDS, NULL,
                 WORDS("zfs", "list", "-Hp", "-o", "used,available", "--", folder));
    struct pieces numbers = plan_words(plan, output.out, "\t\n");
    int64_t used = reported_number(piece_at(numbers, 0));
    int64_t available = reported_number(piece_at(numbers, 1));

    return used >= 0 && available >= 0 ? used + available : 0;
}

static bool enforces_on(const struct mount *mount)
{
    return mount;
}

static struct quota_fault fault_of(const char *type, const char *options)
{
    (void)options;
    if (streq(type, zfs_filesystem.type))
        return (struct quota_fault){0};
    return (struct quota_fault){"", " is not ZFS", "set another --quota-backend"};
}

static const struct volume_kind datasets = {
    .fact_volumes = fact_volumes,
    .plan_make = plan_make,
    .mount = "zfs_mount",
    .move = "zfs_move",
    .remove = "zfs_remove",
    .with_room = "zfs_with_room",
    .snapshot_folder = ".zfs",
};

const struct filesystem zfs_filesystem = {
    .name = "zfs",
    .type = "zfs",
    .package = "",
    .quotas = "quotas",
    .snapshot_method = "zfs",
    .enforces_on = enforces_on,
    .fault_of = fault_of,
    .plan_quotas = plan_quotas,
    .measure = measure,
    .fact_size = fact_size,
    .volumes = &datasets,
};
