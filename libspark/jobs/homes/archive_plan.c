/*
 * The folder for the work holds:
 *
 *   started    older than any change that the archive may lack
 *   copy       what an archive unpacks to
 *   packed     the archive's path, once that is verified and on disk
 *   original   the home, on its way out
 */
#include "jobs/homes/archive_plan.h"

#include <inttypes.h>

#include "jobs/homes/home_steps.h"
#include "plan/lab_mounts.h"

/* ACLs travel as the extended attributes that they are, which hold numbers and not names. */
#define TAR "tar", "--zstd", "--force-local", "--numeric-owner", "--xattrs", "--xattrs-include=*"

enum {
    SUM_LENGTH = DIGEST_TEXT_SIZE - 1
};

static bool has_tools(struct plan *plan)
{
    if (!plan_group(plan, "packages", NULL))
        return false;

    bool has_acl = fact_has_program(plan, "setfacl");
    bool has_zstd = fact_has_program(plan, "zstd");
    return (has_whole_perl(plan) && has_acl && has_zstd) || plan_is_waiting(plan) ||
           plan_packages(plan, WORDS("acl", "perl", "zstd")) ||
           plan_refuse(plan, "archives need the packages acl, perl and zstd");
}

static bool begin(struct plan *plan, const struct archive_task *task, struct home_place *place)
{
    return has_tools(plan) && plan_group(plan, "archive", NULL) &&
           find_home(plan, task->user->server, task->user, "work", place);
}

/* Apply has locked the home of everyone who has left. */
static bool check_locked(struct plan *plan, const struct home_place *place, int64_t uid)
{
    if (!S_ISDIR(place->entry.mode))
        return plan_refuse(plan, "%s is a file or a symbolic link, where a folder should be",
                           place->home);
    if (is_locked(place->entry, uid))
        return check_no_mounts(plan, place);
    if (place->entry.uid == uid)
        return plan_refuse(plan, "%s is not locked yet; run `sparklab apply` first", place->home);
    return plan_refuse(plan, "%s belongs to someone else than uid %" PRId64 ", so it is left alone",
                       place->home, uid);
}

static const char *sum_file(struct plan *plan, const char *archive)
{
    return plan_text(plan, "%s.sha256", archive);
}

static const char *folder_of(struct plan *plan, const char *path)
{
    const char *slash = strrchr(path, '/');

    return plan_text(plan, "%.*s", slash ? (int)(slash - path) : 0, path);
}

static const char *written_sum(struct plan *plan, const char *archive)
{
    return plan_text(plan, "%.*s", SUM_LENGTH, fact_file(plan, sum_file(plan, archive)).text);
}

static bool has_sum(struct plan *plan, const char *archive, const char *sha256)
{
    if (!has_facts(plan) || !sha256 || strspn(sha256, "0123456789abcdef") != SUM_LENGTH)
        return false;

    struct output sum = fact_run(plan, HOME_SECONDS, NULL, WORDS("sha256sum", "-z", "--", archive));
    return !sum.status && after_prefix(sum.out, sha256);
}

static bool check_archive(struct plan *plan, const char *archive, const char *sha256)
{
    bool is_file = S_ISREG(fact_path(plan, LOOK_STATUS, archive).mode);

    if (!has_facts(plan))
        return false;
    if (!is_file)
        return plan_refuse(plan, "%s is missing; put it back from a backup", archive);
    return has_sum(plan, archive, sha256) ||
           plan_refuse(plan, "%s is damaged: its SHA-256 is not %s; put it back from a backup",
                       archive, sha256 ? sha256 : "");
}

/* The mark tells a folder of archives from the bare mount point beneath it. */
static const char *mark_in(struct plan *plan, const struct archive_task *task, const char *folder)
{
    return plan_text(plan, "%s/.sparklab-%s", folder, task->lab_mark);
}

static bool check_mark(struct plan *plan, const struct archive_task *task, const char *folder)
{
    return fact_exists(plan, mark_in(plan, task, folder)) ||
           plan_refuse(
               plan,
               "%s lacks .sparklab-%s: is its filesystem mounted? If the folder was replaced, create that file in it",
               folder, task->lab_mark);
}

static bool check_folder(struct plan *plan, const struct archive_task *task)
{
    struct mounts mounts = fact_mounts(plan);
    const char *real = fact_path(plan, LOOK_STATUS, task->folder).real;
    struct output listed =
        fact_run(plan, 0, NULL, WORDS("findmnt", "--fstab", "--mountpoint", task->folder));

    if ((task->holds_archives && !check_mark(plan, task, task->folder)) || !has_facts(plan))
        return false;
    return listed.status || is_mounted(mounts, real) ||
           plan_refuse(plan, "%s is in /etc/fstab, but is not mounted", task->folder);
}

static bool prepare_folder(struct plan *plan, const struct archive_task *task)
{
    const char *path = task->folder;
    struct file folder = fact_path(plan, LOOK_STATUS, path);

    if (!S_ISDIR(folder.mode) && !task->may_create_folder)
        return plan_refuse(plan, "%s does not exist; create it, or change archive.folder", path);
    if (!S_ISDIR(folder.mode))
        (void)plan_slow(plan, "create", path, WORDS("mkdir", "-m", "700", "--", path));
    else if (folder.uid || folder.mode & 022)
        return plan_refuse(plan, "others than root may write in %s, so no archive is put there",
                           path);
    (void)plan_slow(plan, "write in", path, WORDS("touch", "--", mark_in(plan, task, path)));
    return true;
}

/* It passes nothing on to new files. */
static void prepare_work(struct plan *plan, const struct home_place *place)
{
    const char *work = place->work, *copy = in_work(plan, place, "copy");

    plan_remove_work(plan, place);
    (void)plan_slow(plan, "create", work, WORDS("mkdir", "-m", "700", "--", work, copy));
    (void)plan_slow(plan, "prepare", work, WORDS("setfacl", "-bk", "--", work, copy));
    (void)plan_slow(plan, "prepare", work, WORDS("chmod", "g-s", "--", work, copy));
}

static void unpack(struct plan *plan, const struct home_place *place, const char *archive)
{
    (void)plan_slow(plan, "unpack", archive,
                    WORDS(TAR, "--extract", "--file", archive, "--directory",
                          in_work(plan, place, "copy"), "--same-owner", "--same-permissions",
                          "--delay-directory-restore", "--warning=no-timestamp"));
}

static void compare_with_copy(struct plan *plan, const struct home_place *place, const char *what)
{
    plan_step(plan, what, "homes_compare", WORDS(place->home, in_work(plan, place, "copy")))
        ->seconds = HOME_SECONDS;
}

/* The proof of an archive is that it unpacks to the same tree. */
static void pack_and_verify(struct plan *plan, const struct home_place *place, const char *partial)
{
    plan_write(plan, in_work(plan, place, "started"), "");
    plan_write(plan, partial, "");
    (void)plan_slow(plan, "pack", place->home,
                    WORDS(TAR, "--create", "--file", partial, "--directory", place->home,
                          "--format=posix", "--sparse", "--one-file-system",
                          "--warning=no-file-ignored", "."));
    (void)plan_slow(plan, "write", partial, WORDS("sync", "--", partial));
    /* Forget the cached pages, so that what is verified is what the disk holds. */
    (void)plan_slow(plan, "read", partial,
                    WORDS("dd", plan_text(plan, "if=%s", partial), "iflag=nocache", "count=0"));
    unpack(plan, place, partial);
    compare_with_copy(plan, place,
                      plan_text(plan, "verify the archive of %s, which is kept", place->home));
    plan_remove_tree(plan, in_work(plan, place, "copy"));
}

/* These steps are one request, so they go on to their end without the controller. */
static void pack(struct plan *plan, const struct home_place *place, const char *archive)
{
    const char *partial = plan_text(plan, "%s.partial", archive);
    const char *folder = folder_of(plan, archive), *sums = sum_file(plan, archive);

    prepare_work(plan, place);
    plan_fallback_begin(plan);
    plan_remove_tree(plan, partial);
    plan_remove_work(plan, place);
    plan_fallback_end(plan);
    pack_and_verify(plan, place, partial);
    plan_move(plan, partial, archive);
    plan_write(plan, sums, "");
    (void)plan_slow(plan, "write", sums,
                    WORDS("env", "-C", folder, "sh", "-c", "sha256sum -- \"$1\" >\"$2\"", "sh",
                          archive + strlen(folder) + 1, sums));
    (void)plan_slow(plan, "write", archive, WORDS("sync", "--", sums, folder));
    plan_write(plan, in_work(plan, place, "packed"), archive);
    plan_look_again(plan);
}

/* By a run whose answer was lost. */
static bool was_packed(struct plan *plan, const struct home_place *place, const char *archive)
{
    return streq(fact_file(plan, in_work(plan, place, "packed")).text, archive) &&
           has_sum(plan, archive, written_sum(plan, archive)) &&
           !change_since(plan, place->home, in_work(plan, place, "started"));
}

static void report(struct plan *plan, const struct archive_task *task, const char *sha256)
{
    if (!check_archive(plan, task->archive, sha256))
        return;
    memcpy(task->sum->sha256, sha256, SUM_LENGTH);
    task->sum->bytes = fact_path(plan, LOOK_STATUS, task->archive).size;
}

void plan_pack(struct plan *plan, void *data)
{
    const struct archive_task *task = data;
    const char *archive = task->archive;
    struct home_place place;

    *task->sum = (struct archive_sum){0};
    if (!begin(plan, task, &place))
        return;
    if (!place.entry.exists) {
        if (task->sha256 || S_ISREG(fact_path(plan, LOOK_STATUS, archive).mode))
            report(plan, task, task->sha256 ? task->sha256 : written_sum(plan, archive));
        return;
    }
    if (!check_locked(plan, &place, task->user->uid) || !check_folder(plan, task))
        return;
    if (plan_has_acted(plan, "archive") || was_packed(plan, &place, archive))
        report(plan, task, written_sum(plan, archive));
    else if (prepare_folder(plan, task))
        pack(plan, &place, archive);
}

/* The mounts are looked at anew before anything is removed. */
static void take_away(struct plan *plan, const struct home_place *place)
{
    plan_move_home(plan, place, place->home, in_work(plan, place, "original"));
    plan_look_again(plan);
}

void plan_drop_original(struct plan *plan, void *data)
{
    const struct archive_task *task = data;
    struct home_place place;

    if (!begin(plan, task, &place))
        return;
    if (place.entry.exists && check_locked(plan, &place, task->user->uid) &&
        check_archive(plan, task->archive, task->sha256)) {
        const char *change = change_since(plan, place.home, in_work(plan, &place, "started"));
        if (change)
            (void)plan_refuse(
                plan, "%s is kept, since it changed after it was packed (%s); archive it again",
                place.home, change);
        take_away(plan, &place);
    }
    plan_remove_work(plan, &place);
}

static void put_back(struct plan *plan, const struct home_place *place, const char *name)
{
    plan_move_home(plan, place, in_work(plan, place, name), place->home);
    (void)plan_slow(plan, "write", place->home, WORDS("sync", "--", place->homes));
}

void plan_restore(struct plan *plan, void *data)
{
    const struct archive_task *task = data;
    struct home_place place;

    if (!begin(plan, task, &place))
        return;
    /* Unless it is the original, it is from a restore that was cut off, or someone put it here. */
    if (place.entry.exists &&
        (!check_locked(plan, &place, task->user->uid) || task->original_may_remain))
        return;
    if (!check_archive(plan, task->archive, task->sha256))
        return;
    prepare_work(plan, &place);
    plan_fallback_begin(plan);
    plan_remove_work(plan, &place);
    plan_fallback_end(plan);
    plan_become_home(plan, &place, in_work(plan, &place, "copy"), task->user->uid);
    unpack(plan, &place, task->archive);
    if (place.entry.exists) {
        compare_with_copy(plan, &place,
                          plan_text(plan,
                                    "restore over %s, which differs from the archive; move it away",
                                    place.home));
    } else {
        (void)plan_slow(plan, "write", "the restored files",
                        WORDS("sync", "--file-system", "--", in_work(plan, &place, "copy")));
        put_back(plan, &place, "copy");
    }
    plan_remove_work(plan, &place);
}

static void remove_archive(struct plan *plan, const char *archive)
{
    (void)plan_slow(plan, "remove", archive,
                    WORDS("rm", "-f", "--", archive, sum_file(plan, archive)));
}

void plan_drop_archive(struct plan *plan, void *data)
{
    const struct archive_task *task = data;
    struct home_place place;

    if (!begin(plan, task, &place))
        return;
    if (!S_ISDIR(place.entry.mode))
        (void)plan_refuse(plan, "%s is missing, so %s is kept", place.home, task->archive);
    /* A restore may have been cut off just after its rename. */
    (void)plan_slow(plan, "write", place.home, WORDS("sync", "--", place.homes));
    plan_remove_work(plan, &place);
    remove_archive(plan, task->archive);
}

static const char *archive_pattern(struct plan *plan, const struct archive_task *task)
{
    return plan_text(plan, "%" PRId64 ".*.%s.tar.zst", task->user->uid, task->lab_mark);
}

void plan_name_leftovers(struct plan *plan, void *data)
{
    const struct archive_task *task = data;
    struct output found = fact_run(
        plan, 0, NULL,
        WORDS("find", "-H", task->folder, "-maxdepth", "1", "-name", archive_pattern(plan, task)));
    struct pieces paths = plan_lines(plan, found.out);

    EACH (path, &paths)
        plan_note(plan, "%s is still there; delete it if the home of %s is whole", *path,
                  task->user->login);
}

/* Those of earlier stays, and of runs that were cut off. */
static void remove_other_archives(struct plan *plan, const struct archive_task *task)
{
    const char *name = archive_pattern(plan, task);

    if (S_ISDIR(fact_path(plan, LOOK_STATUS, task->folder).mode))
        (void)plan_slow(plan, "remove", "the archives",
                        WORDS("find", "-H", task->folder, "-mindepth", "1", "-maxdepth", "1", "(",
                              "-name", name, "-o", "-name", sum_file(plan, name), "-o", "-name",
                              plan_text(plan, "%s.partial", name), ")", "-delete"));
}

void plan_purge(struct plan *plan, void *data)
{
    const struct archive_task *task = data;
    struct home_place place;

    if (!begin(plan, task, &place) || !check_folder(plan, task) ||
        (task->archive && !check_mark(plan, task, folder_of(plan, task->archive))))
        return;
    if (place.entry.exists && check_locked(plan, &place, task->user->uid)) {
        prepare_work(plan, &place);
        take_away(plan, &place);
    }
    plan_remove_work(plan, &place);
    if (task->archive)
        remove_archive(plan, task->archive);
    remove_other_archives(plan, task);
}

void plan_salvage(struct plan *plan, void *data)
{
    struct home_place place;

    if (!begin(plan, data, &place))
        return;

    const char *original = in_work(plan, &place, "original");
    if (fact_exists(plan, original)) {
        if (place.entry.exists)
            (void)plan_refuse(plan, "%s is in the way of %s; move it away", place.home, original);
        put_back(plan, &place, "original");
    }
    plan_remove_work(plan, &place);
}
