#include "plan/processes.h"

#include <inttypes.h>

#include "base/file.h"
#include "plan/lockout.h"
#include "steps/files.h"
#include "steps/programs.h"

enum {
    KILL_SECONDS = 15,
    SLICE_SECONDS = 30,
    DISK_SECONDS = 3000,
    SHORT_RANGE = 1000,
    /* A node's last owner may have been root, and must not fill the controller's memory. */
    UID_LIMIT = 100000,
    SLICE_LIMIT = 20000,
};

struct processes fact_processes(struct plan *plan)
{
    struct output listed =
        fact_run(plan, 0, NULL, WORDS("ps", "-eo", "stat=,ruid=,euid=,tty=,comm="));
    struct pieces lines = plan_lines(plan, listed.out);
    struct processes found = {plan_allocate(plan, lines.count, sizeof(struct process)), 0};

    if (listed.is_known && listed.status)
        (void)plan_refuse(plan, "cannot list the processes");
    for (size_t i = 0; found.items && i < lines.count; i++) {
        struct pieces words = plan_words(plan, lines.items[i], " ");
        if (words.count >= 4 && *words.items[0] != 'Z')
            found.items[found.count++] = (struct process){
                reported_number(words.items[1]), reported_number(words.items[2]),
                streq(words.items[3], "?") ? NULL : words.items[3], piece_at(words, 4)};
    }
    return found;
}

static int compare_ranges(const void *a, const void *b)
{
    int64_t first = ((const struct uid_range *)a)->first;
    int64_t second = ((const struct uid_range *)b)->first;

    return (first > second) - (first < second);
}

/* The ranges are always sorted, and never touch. */
struct uids uids_from(struct plan *plan, const char *numbers)
{
    struct pieces words = plan_words(plan, numbers, " \n");
    struct uids uids = {plan_allocate(plan, words.count, sizeof(struct uid_range)), 0};

    if (words.count > UID_LIMIT)
        (void)plan_refuse(plan, "it names more than %d uids", UID_LIMIT);
    if (!uids.items || words.count > UID_LIMIT)
        return uids;
    for (size_t i = 0; i < words.count; i++)
        uids.items[i].first = uids.items[i].last = reported_number(words.items[i]);
    qsort(uids.items, words.count, sizeof(*uids.items), compare_ranges);
    for (size_t i = 0; i < words.count; i++) {
        if (uids.count && uids.items[i].first <= uids.items[uids.count - 1].last + 1)
            uids.items[uids.count - 1].last = uids.items[i].last;
        else if (uids.items[i].first > 0)
            uids.items[uids.count++] = uids.items[i];
    }
    return uids;
}

/* The position of the first range that does not lie below the uid. */
static size_t range_from(struct uids uids, int64_t uid)
{
    size_t low = 0;

    for (size_t high = uids.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (uids.items[middle].last < uid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct uids uids_without(struct plan *plan, struct uids all, struct uids others)
{
    struct uids rest = {plan_allocate(plan, all.count + others.count, sizeof(*all.items)), 0};

    for (size_t i = 0; rest.items && i < all.count; i++) {
        struct uid_range range = all.items[i];
        for (size_t at = range_from(others, range.first);
             at < others.count && others.items[at].first <= range.last; at++) {
            const struct uid_range *other = &others.items[at];
            if (other->first > range.first)
                rest.items[rest.count++] = (struct uid_range){range.first, other->first - 1};
            range.first = other->last + 1;
        }
        if (range.first <= range.last)
            rest.items[rest.count++] = range;
    }
    return rest;
}

bool uids_have(struct uids uids, int64_t uid)
{
    size_t at = range_from(uids, uid);

    return at < uids.count && uids.items[at].first <= uid;
}

const char *uids_text(struct plan *plan, struct uids uids)
{
    AUTO_BUFFER(text);

    EACH (range, &uids)
        buffer_printf(&text, "%s%" PRId64 "-%" PRId64, text.length ? " " : "", range->first,
                      range->last);
    return plan_keep(plan, &text);
}

struct uids fact_local_uids(struct plan *plan)
{
    struct pieces lines = plan_lines(plan, fact_file(plan, "/etc/passwd").text);
    AUTO_BUFFER(numbers);

    EACH (line, &lines)
        buffer_add_item(&numbers, " ", piece_at(plan_columns(plan, *line, ':'), 2));
    return uids_from(plan, plan_keep(plan, &numbers));
}

const char *fact_management_uid(struct plan *plan, const char *ssh_user)
{
    struct output id = fact_run(plan, 0, NULL, WORDS("id", "-u", "--", ssh_user));

    if (id.is_known && id.status)
        (void)plan_refuse(plan,
                          "cannot find the uid of %s, whose processes and files must stay; if that "
                          "account is gone, `sparklab node enroll --ssh-user` names another",
                          ssh_user);
    return id.out;
}

struct uids fact_strangers(struct plan *plan, const char *spared)
{
    struct uid_range people[] = {{1000, 61183}, {65536, UINT32_MAX - 1}};
    struct uids all = {people, fact_file(plan, "/etc/passwd").exists ? ARRAY_SIZE(people) : 0};

    return uids_without(plan, uids_without(plan, all, fact_local_uids(plan)),
                        uids_from(plan, spared));
}

/* This also reaches containers and sudo, whose processes have other uids. */
static void kill_slices(struct plan *plan, struct uids uids)
{
    struct processes running = {0};
    AUTO_INTEGERS(owners);

    /* Naming all also finds those who log in before the doors have closed. */
    EACH (range, &uids) {
        bool is_short = range->last - range->first < SHORT_RANGE && owners.count < SLICE_LIMIT;
        for (int64_t uid = range->first; is_short && uid <= range->last; uid++)
            PLAN_TRY(plan, integers_add(&owners, uid, plan->error));
        if (!is_short && !running.items)
            running = fact_processes(plan);
    }
    EACH (process, &running)
        if (uids_have(uids, process->uid))
            PLAN_TRY(plan, integers_add(&owners, process->uid, plan->error));
    integers_sort_unique(&owners);
    if (!owners.count)
        return;

    /* A step that is late would keep the next from killing their processes. */
    struct step *step = plan_run(plan, "end the sessions", SLICE_SECONDS + 10,
                                 WORDS("timeout", "-k2", plan_number(plan, SLICE_SECONDS),
                                       "systemctl", "kill", "--signal=KILL"));
    EACH (uid, &owners)
        step_add_words(plan, step, WORDS(plan_text(plan, "user-%" PRId64 ".slice", *uid)));
    step->may_fail = true;
}

void plan_end_processes(struct plan *plan, struct uids uids)
{
    const char *ranges = uids_text(plan, uids);

    if (!uids.count)
        return;
    /* Or systemd would start their services again at the next boot. */
    (void)plan_step(plan, "stop users from lingering", "process_end_lingering",
                    WORDS(ranges, "/var/lib/systemd/linger"));
    if (fact_has_systemd(plan))
        kill_slices(plan, uids);

    struct step *step = plan_step(plan, "put users out", "process_end", WORDS(ranges));
    step->seconds = KILL_SECONDS;
    step->is_repeated = true;
}

const char *fact_local_folder(struct plan *plan, const char *path)
{
    static const char *const remote[] = {"nfs",  "autofs", "cifs", "smb",   "fuse",
                                         "ceph", "lustre", "gpfs", "beegfs"};
    struct file folder = fact_path(plan, LOOK_STATUS, path);
    const struct mount *mount = mount_holding(fact_mounts(plan), folder.real);

    for (size_t i = 0; mount && i < ARRAY_SIZE(remote); i++)
        if (strstr(mount->type, remote[i]))
            return NULL;
    return S_ISDIR(folder.mode) && *folder.real == '/' && mount ? folder.real : NULL;
}

struct files fact_owners(struct plan *plan, const char *folder, const char *tests)
{
    struct pieces command = plan_words(
        plan, plan_text(plan, "find FOLDER -mindepth 1 -maxdepth 1 %s -printf %%U/%%f/", tests),
        " ");

    if (!command.count)
        return (struct files){0};
    command.items[1] = plan_text(plan, "%s/", folder);

    struct pieces words = plan_words(plan, fact_run(plan, 0, NULL, command.items).out, "/");
    struct files found = {plan_allocate(plan, words.count / 2, sizeof(struct file)), 0};
    for (size_t i = 0; found.items && i + 1 < words.count; i += 2)
        found.items[found.count++] =
            (struct file){.uid = reported_number(words.items[i]), .name = words.items[i + 1]};
    return found;
}

static const char *as_pattern(struct plan *plan, const char *path)
{
    AUTO_BUFFER(pattern);

    for (; *path; path++)
        buffer_printf(&pattern, "%s%c", strchr("\\*?[", *path) ? "\\" : "", *path);
    return plan_keep(plan, &pattern);
}

static bool is_in_any(const char *path, struct pieces folders)
{
    EACH (folder, &folders)
        if (path_is_within(path, *folder))
            return true;
    return false;
}

static struct pieces local_folders(struct plan *plan, const char *const *paths)
{
    size_t most = 0;

    while (paths[most])
        most++;

    struct pieces folders = {plan_allocate(plan, most, sizeof(char *)), 0};
    for (; folders.items && *paths; paths++)
        folders.count += (folders.items[folders.count] = fact_local_folder(plan, *paths)) != NULL;
    return folders;
}

void plan_remove_files_of(struct plan *plan, const char *what, struct uids uids,
                          const char *const *places, bool at_any_depth)
{
    struct mounts mounts = fact_mounts(plan);
    struct pieces folders = local_folders(plan, places);

    if (!folders.count || !uids.count)
        return;

    /* What find(1) cannot look at, such as a dead FUSE mount, is not on this disk. */
    struct step *step = plan_run(
        plan, what, DISK_SECONDS,
        WORDS("sh", "-c", "find \"$@\" 2>/dev/null | xargs -0r rm -rf --one-file-system --", "sh"));
    step_add_words(plan, step, folders.items);
    step_add_words(plan, step,
                   WORDS("-xdev", "-mindepth", "1", "-maxdepth", at_any_depth ? "4096" : "1"));
    EACH (mount, &mounts)
        if (is_in_any(mount->point, folders))
            step_add_words(plan, step,
                           WORDS("-path", as_pattern(plan, mount->point), "-prune", "-o"));
    EACH (range, &uids)
        step_add_words(plan, step,
                       WORDS("-uid", plan_text(plan, "+%" PRId64, range->first - 1), "-uid",
                             plan_text(plan, "-%" PRId64, range->last + 1), "-print0", "-prune",
                             "-o"));
    step_add_words(plan, step, WORDS("-false"));
}

static const char *judge_trim(struct plan *plan, const struct step *step, void *data)
{
    const char *cause = step_output(step).err;

    (void)data;
    if (step->outcome == STEP_DONE || strstr(cause, "not supported"))
        return NULL;
    return plan_text(plan, "cannot %s: %s", step->text, cause);
}

void plan_trim(struct plan *plan, const char *scratch)
{
    for (const char *const *folder = WORDS("/", scratch); *folder; folder++) {
        const char *real = fact_local_folder(plan, *folder);
        const char *what = plan_text(plan, "discard the free space of %s", *folder);
        const struct mount *mount = real ? mount_holding(fact_mounts(plan), real) : NULL;
        if (!mount)
            continue;
        /* Blocks count as free once the journal is on disk. */
        (void)plan_run(plan, what, DISK_SECONDS, WORDS("sync", "-f", real));
        plan_run(plan, what, DISK_SECONDS, WORDS("fstrim", mount->point))->judge = judge_trim;
    }
}

void plan_reload_sshd(struct plan *plan, const void *data)
{
    (void)data;
    /* sshd is not running all the time where systemd starts it on demand. */
    (void)plan_folder(plan, "/run/sshd", 0755);
    (void)plan_run(plan, "use the new sshd settings", 0, WORDS("sshd", "-t"));
    /* Where systemd holds its socket, SIGHUP ends sshd. A restart leaves the sessions alone. */
    if (fact_has_systemd(plan) &&
        !fact_run(plan, 0, NULL, WORDS("systemctl", "is-active", "--quiet", "ssh.socket")).status) {
        /* Several starts in a row would make systemd give up the socket too. */
        plan_systemctl(plan, "restart sshd", WORDS("reset-failed", "ssh.service"))->may_fail = true;
        (void)plan_systemctl(plan, "restart sshd", WORDS("try-restart", "ssh.service"));
        return;
    }
    plan_step(plan, "reload sshd", "process_reload", WORDS("/run/sshd.pid", "sshd"))->seconds =
        KILL_SECONDS;
}
