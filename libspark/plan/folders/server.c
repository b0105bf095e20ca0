/* The order of work on a server's folders. */
#include <sys/param.h>

#include "base/file.h"
#include "plan/folders/guard.h"
#include "plan/folders/holders.h"
#include "plan/folders/volumes.h"
#include "plan/lockout.h"

static const char *missing_mount(struct plan *plan, const struct wanted_folders *wanted)
{
    return fact_missing_mount(plan, wanted->root, wanted->mount_point, wanted->homes_mount_point);
}

static const char *plan_volumes(struct plan *plan, const struct wanted_folders *wanted)
{
    return plan_away_volumes(plan, wanted->filesystem, wanted->homes, wanted->quotas);
}

/* Folders made while a filesystem is away would land on the system disk. */
static bool has_filesystems(struct plan *plan, const char *away)
{
    if (away)
        plan_problem(plan, "%s is not mounted, so no folders were made", away);
    return !away && !plan_is_waiting(plan) && plan_is_sound(plan);
}

static struct work new_work(struct plan *plan, const struct wanted_folders *wanted)
{
    return (struct work){
        .plan = plan, .ssh_user = wanted->ssh_user, .volumes = wanted->filesystem->volumes};
}

static bool has_hung(struct plan *plan, const char *topic)
{
    if (!plan_has_hung(plan, topic))
        return false;
    plan_problem(plan, "the lab's filesystem took no change for %d seconds: is it frozen?",
                 FOLDER_SECONDS);
    return true;
}

bool plan_locks(struct plan *plan, const struct wanted_folders *wanted)
{
    struct work work = new_work(plan, wanted);
    bool has_locks = false;
    AUTO(listing, homes);

    EACH (person, &wanted->people)
        has_locks |= person->is_locked;
    (void)plan_group(plan, FOLDERS, NULL);
    if (!has_locks) {
        plan_guard_locks(plan, wanted, "");
        return true;
    }

    const char *missing = missing_mount(plan, wanted);
    /* A volume that is away keeps no other home from being locked. */
    const char *away = missing ? NULL : plan_volumes(plan, wanted);
    bool is_there = has_filesystems(plan, missing);
    fact_listing(&work, &homes, wanted->homes, false, wanted->people);
    if (!work.is_unsure)
        plan_guard_locks(plan, wanted, homes.self.real);
    return !has_hung(plan, FOLDERS) && is_there && !work.is_unsure &&
           plan_locked_homes(&work, &homes, wanted->people) && !away;
}

static void note_wrong(struct plan *plan, struct findings *findings, const char *path)
{
    PLAN_TRY(plan, strings_add(&findings->wrong_folders, path, plan->error));
}

static void plan_homes(struct work *work, const struct wanted_folders *wanted,
                       struct listing *homes, struct findings *findings)
{
    struct plan *plan = work->plan;
    bool is_right = plan_group(plan, FOLDERS, wanted->homes) &&
                    plan_roots_folder(work, &homes->self, wanted->are_homes_adopted,
                                      top_permissions(&homes->self, 0711));

    if (!is_right)
        note_wrong(plan, findings, wanted->homes);
    if (!S_ISDIR(homes->self.is.mode))
        return;
    claim_names(work, homes, wanted->people);
    plan_personal_folders(work, PERSONAL_HOME, homes, wanted->people);
    EACH (person, &wanted->people) {
        const struct entry *home = entry_named(work, homes, person->login);
        if (home && !person->is_locked && plan_has_failed(plan, FOLDERS, home->path))
            note_wrong(plan, findings, home->path);
    }
    /* One that cannot be closed is a problem, but no reason to take everyone's home away. */
    if (is_right && wanted->are_homes_adopted)
        plan_close_leftovers(work, homes);
}

void fact_space(struct plan *plan, const struct filesystem *filesystem, const char *folder,
                int64_t *size_bytes, int64_t *free_bytes)
{
    struct output output =
        fact_run(plan, FOLDER_SECONDS, NULL, WORDS("stat", "-f", "-c", "%S %b %a", "--", folder));
    struct pieces numbers = plan_words(plan, output.out, " ");
    int64_t block = reported_number(piece_at(numbers, 0));
    int64_t blocks = reported_number(piece_at(numbers, 1));
    int64_t free_blocks = reported_number(piece_at(numbers, 2));
    bool is_sound =
        block > 0 && free_blocks >= 0 && free_blocks <= blocks && blocks <= INT64_MAX / block;
    int64_t whole = filesystem->fact_size ? filesystem->fact_size(plan, folder) : 0;

    *size_bytes = is_sound ? MAX(whole, block * blocks) : 0;
    *free_bytes = is_sound ? block * free_blocks : 0;
}

static void plan_quotas(struct work *work, const struct wanted_folders *wanted,
                        struct findings *findings)
{
    struct plan *plan = work->plan;
    const char *existing = fact_real_path(plan, wanted->homes).existing;

    (void)plan_group(plan, "quotas", NULL);
    if (has_hung(plan, "quotas"))
        return;
    if (wanted->quotas.count && work->has_moved)
        plan_look_again(plan);
    fact_space(plan, wanted->filesystem, existing, &findings->size_bytes, &findings->free_bytes);
    if (wanted->quotas.count)
        wanted->filesystem->plan_quotas(plan, wanted->quotas);
    plan_volume_note(plan, wanted);
}

/* The guard gets its list first, or it would undo the steps. */
static const char *plan_open_folders(struct work *work, const struct wanted_folders *wanted,
                                     struct listing *homes, struct export_folders exports,
                                     struct findings *findings)
{
    const char *real = homes->self.real;
    const char *list = guard_list(work, wanted, real, exports);
    bool is_told = plan_guard_files(work->plan, wanted, list);

    plan_homes(work, wanted, homes, findings);

    size_t first = work->plan->steps.count;
    EACH (export, &exports)
        if (!plan_export_folder(work, export, is_told))
            note_wrong(work->plan, findings, export->wanted->path);
    /* Of all that is found there, the list only names the hand-ins. */
    return work->plan->steps.count > first ? guard_list(work, wanted, real, exports) : list;
}

void plan_server_folders(struct plan *plan, const struct wanted_folders *wanted,
                         struct findings *findings)
{
    struct work work = new_work(plan, wanted);
    struct export_folders exports = {
        plan_allocate(plan, wanted->exports.count, sizeof(struct export_folder)), 0};
    bool is_outdated = fact_guard_is_outdated(plan, wanted);
    const char *list = NULL;
    AUTO(listing, homes);

    (void)plan_group(plan, FOLDERS, NULL);
    (void)fact_spared(&work);

    const char *missing = missing_mount(plan, wanted);
    bool is_there = has_filesystems(plan, missing ? missing : plan_volumes(plan, wanted));
    fact_listing(&work, &homes, wanted->homes, false, wanted->people);
    for (size_t i = 0; exports.items && i < wanted->exports.count; i++)
        fact_export_folder(&work, &wanted->exports.items[i], wanted->all_gid,
                           &exports.items[exports.count++]);
    if (!has_hung(plan, FOLDERS) && is_there && !work.is_unsure) {
        list = plan_open_folders(&work, wanted, &homes, exports, findings);
        plan_note_of_mount(plan, wanted);
    }
    EACH (export, &exports)
        listing_free(&export->hand_ins);
    /* Asked ahead, since each further round trip means planning all of the above again. */
    if (plan_is_waiting(plan)) {
        plan_note_of_mount(plan, wanted);
        (void)plan_group(plan, "quotas", NULL);
        fact_space(plan, wanted->filesystem, wanted->homes, &findings->size_bytes,
                   &findings->free_bytes);
    }
    plan_guard_start(plan, list, list && is_outdated);
    findings->has_checked_folders = list && !work.is_unsure;
    if (findings->has_checked_folders)
        plan_quotas(&work, wanted, findings);
}

enum folder_state folder_state(const struct findings *findings, const char *path)
{
    if (!findings->has_checked_folders)
        return FOLDER_UNKNOWN;
    EACH (wrong, &findings->wrong_folders)
        if (path_is_within(path, *wrong))
            return FOLDER_WRONG;
    return FOLDER_RIGHT;
}
