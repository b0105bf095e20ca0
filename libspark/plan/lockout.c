/*
 * sshd refuses an account's keys once its home, its .ssh or a folder above them has another owner
 * or mode, and whoever can write there becomes that account. Symbolic links and bind mounts give a
 * folder several paths, so all of them are compared.
 */
#include "plan/lockout.h"

#include <limits.h>

#include "plan/authorized_keys.h"
#include "plan/machine.h"
#include "plan/sshd.h"

#define LOCKS_OUT ", which could lock sparklab or you out; choose another folder"
#define MOVE_HOME LOCKS_OUT ", or move that home with `usermod -m -d`"

enum {
    UID_COLUMN = 2,
    HOME_COLUMN = 5,
    KEY_FILE_LIMIT = 64,
    /* A host with more mounts of one filesystem is out to keep the controller busy. */
    COMPARISON_LIMIT = 1000000,
};

struct search {
    struct plan *plan;
    struct mounts mounts;
    const char *folder; /* its real path */
    size_t comparisons;
    bool is_unsure;
};

/* What follows the folder in the path, which is "" or starts with a slash. Or else NULL. */
static const char *path_below(const char *path, const char *folder)
{
    const char *rest = after_prefix(streq(path, "/") ? "" : path, streq(folder, "/") ? "" : folder);

    return rest && (!*rest || *rest == '/') ? rest : NULL;
}

static const char *joined(struct plan *plan, const char *folder, const char *rest)
{
    return *rest && streq(folder, "/") ? rest : plan_text(plan, "%s%s", folder, rest);
}

const struct mount *mount_holding(struct mounts mounts, const char *path)
{
    const struct mount *found = NULL;

    EACH (mount, &mounts)
        if (path_below(path, mount->point) &&
            (!found || strlen(mount->point) >= strlen(found->point)))
            found = mount;
    return found;
}

/* "/", and each further path on the way to this one. */
static struct pieces way_to(struct plan *plan, const char *path)
{
    struct pieces names = plan_words(plan, path, "/");
    struct pieces way = {plan_allocate(plan, names.count + 1, sizeof(char *)), names.count + 1};

    if (!way.items)
        return plan_words(plan, "", "/");
    way.items[0] = "/";
    for (size_t i = 0; i < names.count; i++)
        way.items[i + 1] = plan_text(plan, "%s/%s", i ? way.items[i] : "", names.items[i]);
    return way;
}

/* The same without symbolic links, or none if that is unknown. `existing` is the last there is. */
static struct pieces real_way_to(struct plan *plan, const char *path, const char **existing)
{
    struct pieces way = way_to(plan, strlen(path) < PATH_MAX ? path : "/");
    const fields *answer =
        plan_fact(plan, plan_text(plan, "follow %s", path), 0, "look_real", way.items);

    *existing = "/";
    if (!answer || strlen(path) >= PATH_MAX)
        way.count = 0;
    for (size_t i = 1; i < way.count; i++) {
        const char *real = field_at(answer, i);
        if (*real == '/' && strlen(real) < PATH_MAX)
            way.items[i] = *existing = real;
        else
            way.items[i] = joined(plan, way.items[i - 1], strrchr(way.items[i], '/'));
    }
    return way;
}

struct real_path fact_real_path(struct plan *plan, const char *path)
{
    struct real_path real;
    struct pieces way = real_way_to(plan, path, &real.existing);

    real.path = way.count ? way.items[way.count - 1] : NULL;
    return real;
}

static bool is_same_file(struct search *search, const char *path, const char *other)
{
    struct file first = fact_path(search->plan, LOOK_STATUS, path);
    struct file second = fact_path(search->plan, LOOK_STATUS, other);

    search->is_unsure |= !first.is_known || !second.is_known;
    return first.exists && second.exists && first.device == second.device &&
           first.inode == second.inode;
}

static bool is_in_folder(const struct search *search, const char *path)
{
    return path_below(path, search->folder);
}

static bool holds_folder(const struct search *search, const char *path)
{
    return path_below(search->folder, path);
}

/* Tries the real path, and those that other mounts of the same filesystem give it. */
static bool any_path_of(struct search *search, const char *path,
                        bool (*matches)(const struct search *search, const char *path))
{
    if (matches(search, path))
        return true;
    EACH (own, &search->mounts) {
        const char *below = path_below(path, own->point);
        const char *inside = below ? joined(search->plan, own->root, below) : NULL;
        for (size_t i = 0; inside && i < search->mounts.count && !search->is_unsure; i++) {
            const struct mount *other = &search->mounts.items[i];
            const char *rest =
                other->device == own->device ? path_below(inside, other->root) : NULL;
            const char *alias = rest ? joined(search->plan, other->point, rest) : NULL;
            if (alias && matches(search, alias) && is_same_file(search, path, alias))
                return true;
            search->is_unsure |= ++search->comparisons > COMPARISON_LIMIT;
        }
    }
    return false;
}

/* Without a home if there is none. The usual home is taken at first, to spare a round trip. */
static struct authorized_keys find_account(struct search *search, const char *account)
{
    struct plan *plan = search->plan;
    struct file passwd = fact_file(plan, "/etc/passwd");
    const char *start = plan_text(plan, "\n%s:", account);
    const char *line = strstr(plan_text(plan, "\n%s", passwd.text), start);
    struct authorized_keys found = {.account = account};

    search->is_unsure |= !passwd.is_known;
    if (!passwd.is_known) {
        found.home = streq(account, "root") ? "/root" : plan_text(plan, "/home/%s", account);
    } else if (!line) {
        struct output entry = fact_run(plan, 0, NULL, WORDS("getent", "passwd", "--", account));
        search->is_unsure |= entry.status != 0 && entry.status != 2;
        line = entry.status == 0 ? entry.out : NULL;
    }
    if (line) {
        struct pieces columns = plan_columns(plan, line, ':');
        found.uid = reported_number(piece_at(columns, UID_COLUMN));
        found.home = piece_at(columns, HOME_COLUMN);
    }
    return found;
}

/* Those outside .ssh that any AuthorizedKeysFile names, be it in a Match for others. */
static struct pieces sites_key_files(struct search *search, const struct authorized_keys *account)
{
    struct plan *plan = search->plan;
    struct sshd_config config = fact_sshd_config(plan);
    const char *usual = plan_text(plan, "%s/.ssh/", account->home);
    AUTO_BUFFER(files);
    size_t count = 0;

    EACH (line, &config.lines) {
        if (!sshd_line_sets(line, "AuthorizedKeysFile"))
            continue;

        struct pieces names = plan_words(plan, line->value, " \t\r\"");
        EACH (name, &names) {
            const char *path = authorized_keys_path(plan, account, *name);
            if (path && !after_prefix(path, usual) && count++ < KEY_FILE_LIMIT)
                buffer_add_item(&files, "\n", path);
        }
    }
    search->is_unsure |= count > KEY_FILE_LIMIT;
    return plan_words(plan, plan_keep(plan, &files), "\n");
}

/* Ends with the real path of authorized_keys, after that of .ssh. */
static struct pieces way_to_keys(struct plan *plan, const char *home)
{
    const char *existing;

    return real_way_to(plan, plan_text(plan, "%s/.ssh/authorized_keys", home), &existing);
}

/* A link leads through other folders, which count too. */
static struct pieces with_folders_above(struct plan *plan, struct pieces way)
{
    AUTO(lookup_table, seen);
    AUTO_BUFFER(all);

    EACH (step, &way) {
        struct pieces above = way_to(plan, *step);
        EACH (path, &above) {
            if (!lookup_table_find(&seen, *path, NULL))
                buffer_add_item(&all, "\n", *path);
            PLAN_TRY(plan, lookup_table_set(&seen, *path, 1, plan->error));
        }
    }
    return plan_words(plan, plan_keep(plan, &all), "\n");
}

/* Each folder on a way that ends with a file, on a line. */
static void add_folders(struct pieces way, struct buffer *folders)
{
    for (size_t i = 0; i + 1 < way.count; i++)
        buffer_add_item(folders, "\n", way.items[i]);
}

struct pieces fact_way_to_keys(struct plan *plan, const char *name)
{
    struct search search = {.plan = plan};
    struct authorized_keys account = find_account(&search, name);
    const char *existing;
    AUTO_BUFFER(folders);

    if (!account.home)
        return (struct pieces){0};

    struct pieces files = sites_key_files(&search, &account);
    add_folders(way_to_keys(plan, account.home), &folders);
    EACH (file, &files)
        add_folders(real_way_to(plan, *file, &existing), &folders);
    return with_folders_above(plan, plan_words(plan, plan_keep(plan, &folders), "\n"));
}

static bool leads_through_folder(struct search *search, struct pieces way)
{
    search->is_unsure |= !way.count;
    if (search->is_unsure)
        return false;

    struct pieces all = with_folders_above(search->plan, way);
    EACH (path, &all)
        if (any_path_of(search, *path, is_in_folder))
            return true;
    return false;
}

static const char *danger_to(struct search *search, const char *name)
{
    struct plan *plan = search->plan;
    struct authorized_keys account = find_account(search, name);
    const char *home = account.home;
    const char *existing;

    if (!home)
        return NULL;

    struct pieces files = sites_key_files(search, &account);
    struct pieces way = way_to_keys(plan, home);
    search->is_unsure |= way.count < 3;
    if (leads_through_folder(search, way))
        return plan_text(plan, "it is or holds the home of %s (%s) or its keys" MOVE_HOME, name,
                         home);
    if (!search->is_unsure && any_path_of(search, way.items[way.count - 2], holds_folder))
        return plan_text(plan, "it lies among the keys of %s (%s/.ssh)" MOVE_HOME, name, home);
    EACH (file, &files)
        if (leads_through_folder(search, real_way_to(plan, *file, &existing)))
            return plan_text(plan,
                             "it holds the keys of %s (%s, by sshd's AuthorizedKeysFile)" LOCKS_OUT,
                             name, reported_line(plan, *file));
    return NULL;
}

const char *fact_lockout(struct plan *plan, const char *managers, const char *folder)
{
    const char *danger = NULL;
    struct pieces accounts =
        plan_words(plan, plan_text(plan, "%s root", managers ? managers : ""), " ");
    struct search search = {
        .plan = plan, .mounts = fact_mounts(plan), .folder = fact_real_path(plan, folder).path};

    search.is_unsure = !search.folder || !search.mounts.count;
    for (size_t i = 0; i < accounts.count && !danger; i++)
        danger = danger_to(&search, accounts.items[i]);
    if (plan_is_waiting(plan))
        return NULL;
    if (danger)
        return danger;
    return search.is_unsure ? "it cannot be told from the management account's home" : NULL;
}

static const char *acl_cure(struct plan *plan, const struct mount *mount)
{
    static const struct {
        const char *types, *cure;
        bool names_source;
    } cures[] = {
        {" zfs ", "run `zfs set acltype=posix ", true},
        {" ext2 ext3 ext4 btrfs f2fs ", "mount it with the option acl in place of noacl", false},
    };

    for (size_t i = 0; mount && i < ARRAY_SIZE(cures); i++)
        if (strstr(cures[i].types, plan_text(plan, " %s ", mount->type)))
            return cures[i].names_source ? plan_text(plan, "%s%s`", cures[i].cure, mount->source)
                                         : cures[i].cure;
    return "use XFS, ext4, or ZFS with acltype=posix";
}

const char *fact_lacks_acls(struct plan *plan, const char *folder)
{
    struct real_path real = fact_real_path(plan, folder);
    struct mounts mounts = fact_mounts(plan);

    if (!real.path)
        return NULL;

    /* Where there are no ACLs, getfacl makes one up from the mode. chacl does not. */
    struct output listed = fact_run(plan, 0, NULL, WORDS("chacl", "-l", real.existing));
    const struct mount *mount = mount_holding(mounts, real.existing);
    if (plan_is_waiting(plan) || !strstr(listed.err, ": Operation not supported"))
        return NULL;
    return plan_text(plan, "its filesystem (%s) has no POSIX ACLs, which exports need; %s",
                     mount ? mount->type : "unknown", acl_cure(plan, mount));
}
