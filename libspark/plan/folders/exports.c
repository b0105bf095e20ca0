#include "plan/folders/exports.h"

#include <inttypes.h>

#include "plan/folders/holders.h"
#include "plan/folders/volumes.h"
#include "plan/lockout.h"

/* What is made in a hand-in is the staff's to change, and the student's to read. */
#define INHERITED "d:u::7,d:g::7,d:o::5"

/*
 * Those who are in a named group never count as "other", so the entry for all users keeps outsiders
 * out when tar or rsync gives the folder a wider mode.
 */
static const char *access_acl(struct plan *plan, int rights, int64_t readers, int64_t all_gid)
{
    const char *reading = plan_text(plan, "g:%" PRId64 ":5,", readers);
    const char *shut_out = all_gid ? plan_text(plan, "g:%" PRId64 ":0,", all_gid) : "";

    return plan_text(plan, "u::7,g::%d,%s%sm::%d,o::0", rights,
                     readers < all_gid ? reading : shut_out, readers < all_gid ? shut_out : reading,
                     rights);
}

static const char *default_acl(struct plan *plan, int64_t readers, int others)
{
    return plan_text(plan, "d:u::7,d:g::7,d:g:%" PRId64 ":5,d:m::7,d:o::%d", readers, others);
}

static void add_part(struct work *work, struct export_folder *folder, const char *below,
                     struct permissions wanted)
{
    const char *path = plan_text(work->plan, "%s%s", folder->wanted->path, below);

    folder->parts[folder->part_count++] = (struct part){fact_entry(work, path), wanted};
}

/*
 * A course's top keeps outsiders out, so under it "other" means the students. Only root can add or
 * rename anything in the top or in hand-in, so no path that root takes here is in a user's hands.
 */
void fact_export_folder(struct work *work, const struct wanted_export *wanted, int64_t all_gid,
                        struct export_folder *folder)
{
    struct plan *plan = work->plan;
    int64_t readers = wanted->reader_gid;

    *folder = (struct export_folder){.wanted = wanted, .all_gid = all_gid};
    if (!wanted->has_hand_in) {
        const char *acl = all_gid ? plan_text(plan, "%s,%s", access_acl(plan, 7, readers, all_gid),
                                              default_acl(plan, readers, 0))
                                  : "d:u::7,d:g::7,d:o::0";
        add_part(work, folder, "", (struct permissions){0, wanted->gid, 02770, acl});
        return;
    }
    add_part(work, folder, "",
             (struct permissions){0, readers, 02750, access_acl(plan, 5, wanted->gid, all_gid)});
    /* Where named entries count, the students can also read what was copied in with mode 0640. */
    add_part(work, folder, "/materials",
             (struct permissions){0, wanted->gid, 02775, default_acl(plan, readers, 5)});
    add_part(work, folder, "/hand-in", (struct permissions){0, wanted->gid, 02751, INHERITED});
    add_part(work, folder, "/collected", (struct permissions){0, wanted->gid, 0751, ""});
    /* The server closes it while it collects, and the guard opens it again if that is cut off. */
    if ((folder->parts[2].entry.is.mode & 07777) == 02750)
        folder->parts[2].entry.is.mode |= S_IXOTH;
    fact_listing(work, &folder->hand_ins, folder->parts[2].entry.path, true, wanted->students);
    claim_names(work, &folder->hand_ins, wanted->students);
}

/* Whoever owns a folder can open it. So it is root's, unless only its mode can let the student in.
 */
struct permissions hand_in_permissions(struct plan *plan, const struct export_folder *course,
                                       int64_t student)
{
    int64_t staff = course->wanted->gid;

    if (!course->all_gid || !student)
        return (struct permissions){student, staff, 02770, INHERITED};
    return (struct permissions){
        0, staff, 02770,
        plan_text(plan, "u::7,u:%" PRId64 ":7,g::7,m::7,o::0," INHERITED, student)};
}

bool is_hand_in(const struct entry *entry)
{
    for (const char *at = entry->name; *at; at++)
        if ((unsigned char)*at < ' ')
            return false;
    return S_ISDIR(entry->is.mode);
}

/* For any folder there: that of a student who has left, too. One that is missing opens nothing. */
static bool plan_hand_in(struct work *work, const struct export_folder *course, struct entry *entry,
                         bool moves)
{
    int64_t holder = moves ? entry->holder : 0;

    if (!holder && !is_hand_in(entry))
        return true;
    if (!plan_beside(work->plan, entry->path) || !check_is_folder_or_absent(work, entry))
        return !S_ISDIR(entry->is.mode);

    struct permissions wanted =
        hand_in_permissions(work->plan, course, holder ? holder : student_of(entry));
    if (!entry->is.mode) {
        make_folder(work, entry, "folder_make", NULL, wanted);
    } else if (!has_permissions(entry, wanted)) {
        plan_change(work->plan, "%s", entry->path);
        return set_permissions(work, entry, wanted);
    }
    return true;
}

/* NFS servers follow links, so a rule for one would export whatever it leads to. */
static bool plan_part(struct work *work, struct part *part, bool is_top, bool is_adopted)
{
    struct entry *entry = &part->entry;

    if (!streq(entry->path, entry->real))
        return plan_refuse(work->plan, "%s leads through a symbolic link to %s", entry->path,
                           entry->real);
    if (is_top && !is_adopted && !entry->is.failure &&
        (!entry->is.mode || is_bare_mount_point(work, entry))) {
        make_volume(work, plan_text(work->plan, "export-%s", strrchr(entry->path, '/') + 1), entry);
        entry->is.mode = 0;
    }
    return plan_roots_folder(work, entry, is_adopted, part->wanted);
}

bool plan_export_folder(struct work *work, struct export_folder *folder, bool moves)
{
    const struct wanted_export *wanted = folder->wanted;
    struct listing *hand_ins = &folder->hand_ins;
    bool is_right = plan_group(work->plan, FOLDERS, wanted->path);

    for (size_t i = 0; is_right && i < folder->part_count; i++)
        is_right =
            plan_part(work, &folder->parts[i], !i, wanted->is_adopted && !wanted->has_hand_in);
    if (!is_right || !wanted->has_hand_in || !check_is_folder_or_absent(work, &hand_ins->self))
        return is_right && plan_is_sound(work->plan);
    if (moves)
        plan_renames(work, PERSONAL_HAND_IN, hand_ins, wanted->students);
    (void)plan_group(work->plan, FOLDERS, NULL);
    EACH (entry, hand_ins)
        is_right &= plan_hand_in(work, folder, *entry, moves);
    return is_right;
}

bool exports_are_real(struct plan *plan, const struct wanted_folders *wanted)
{
    bool are_real = true;

    (void)plan_group(plan, FOLDERS, NULL);
    EACH (export, &wanted->exports) {
        const char *real = fact_real_path(plan, export->path).path;
        are_real &= streq(real, export->path);
        if (real && !streq(real, export->path))
            plan_problem(plan,
                         "no new access was given, since %s leads through a symbolic link to %s",
                         export->path, real);
    }
    return are_real;
}
