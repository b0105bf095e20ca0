#include "plan/folders/holders.h"

#include <inttypes.h>

#include "plan/folders/volumes.h"

static bool names_user(const char *acl, int64_t uid)
{
    for (const char *named = acl; (named = strstr(named, ",u:")); named++)
        if (named[3] != ':' && strtoll(named + 3, NULL, 10) == uid)
            return true;
    return false;
}

/* One that is root's names its student in its ACL, which outlasts a chown. */
static int64_t student_if(const struct entry *entry, int64_t expected)
{
    const char *first = strstr(entry->is.acl, ",u:");

    if (expected && names_user(entry->is.acl, expected))
        return expected;
    if (entry->is.uid)
        return entry->is.uid;
    return first ? (uint32_t)strtoul(first + 3, NULL, 10) : 0;
}

int64_t student_of(const struct entry *entry)
{
    return student_if(entry, entry->holder);
}

static int64_t owner_of_home(const struct entry *entry)
{
    return entry->is.uid ? entry->is.uid : entry->is.gid;
}

static bool belongs_to(enum personal kind, const struct entry *entry, int64_t uid)
{
    if (!entry || !S_ISDIR(entry->is.mode))
        return false;
    if (kind == PERSONAL_HAND_IN && !entry->is.uid)
        return student_if(entry, uid) == uid;
    return owner_of_home(entry) == uid;
}

static struct entry *parked_entry(struct work *work, struct listing *listing,
                                  const struct holder *person)
{
    return entry_named(work, listing,
                       plan_text(work->plan, ".%" PRId64 ".sparklab-renamed", person->uid));
}

static struct entry *aside_entry(struct work *work, struct listing *listing, const char *name,
                                 int64_t uid)
{
    return entry_named(work, listing, plan_text(work->plan, "%s~%" PRId64, name, uid));
}

/* The person's folder, if it has yet to get their present login for its name. */
static struct entry *former_folder(struct work *work, enum personal kind, struct listing *listing,
                                   const struct holder *person, const struct entry *own)
{
    if (!person->former_logins.count || belongs_to(kind, own, person->uid) ||
        (own->is.mode && !owner_of_home(own)))
        return NULL;

    struct entry *found = parked_entry(work, listing, person);
    EACH (former, &person->former_logins) {
        if (!belongs_to(kind, found, person->uid))
            found = entry_named(work, listing, *former);
        if (!belongs_to(kind, found, person->uid))
            found = aside_entry(work, listing, *former, person->uid);
    }
    return belongs_to(kind, found, person->uid) ? found : NULL;
}

/* Begins the person's group, and gives what has their name. NULL if the group has failed. */
static struct entry *begin_for(struct work *work, struct listing *listing,
                               const struct holder *person)
{
    struct entry *own = entry_named(work, listing, person->login);

    return own && plan_beside(work->plan, own->path) ? own : NULL;
}

void claim_names(struct work *work, struct listing *listing, struct holders people)
{
    EACH (person, &people) {
        struct entry *own = entry_named(work, listing, person->login);
        if (own)
            own->holder = person->uid;
    }
}

/* In a group of its own, so that the old name is freed even if the new one is taken. */
static void park(struct work *work, enum personal kind, struct listing *listing,
                 const struct holder *person)
{
    struct plan *plan = work->plan;
    struct entry *own = person->former_logins.count ? begin_for(work, listing, person) : NULL;
    struct entry *old = own ? former_folder(work, kind, listing, person, own) : NULL;
    struct entry *parked = old ? parked_entry(work, listing, person) : NULL;

    if (!parked)
        return;
    if (plan_beside(plan, plan_text(plan, "to %s", own->path))) {
        plan_change(plan, "%s -> %s", old->path, own->path);
        rename_entry(work, old, parked);
    } else if (begin_for(work, listing, person)) {
        (void)plan_refuse(plan, "%s is not made, since it is still at %s", own->path, old->path);
    }
}

/*
 * A node never hears of the rename of someone who has left it, so their scratch is still in the
 * way. The work that someone with this login has handed in before stays, for the staff.
 */
static void clear_name(struct work *work, enum personal kind, struct listing *listing,
                       const struct holder *person)
{
    struct entry *own = entry_named(work, listing, person->login);
    int64_t other = 0;

    if (own && kind == PERSONAL_SCRATCH)
        other = own->is.uid;
    else if (own && kind == PERSONAL_HAND_IN && S_ISDIR(own->is.mode))
        other = student_if(own, person->uid);
    if (!other || other == person->uid || !begin_for(work, listing, person))
        return;

    struct entry *aside = aside_entry(work, listing, person->login, other);
    if (!aside)
        return;
    plan_change(work->plan, "%s -> %s", own->path, aside->path);
    rename_entry(work, own, aside);
}

static void unpark(struct work *work, enum personal kind, struct listing *listing,
                   const struct holder *person)
{
    struct entry *own = person->former_logins.count ? begin_for(work, listing, person) : NULL;
    struct entry *parked = own ? parked_entry(work, listing, person) : NULL;

    if (!own || !belongs_to(kind, parked, person->uid))
        return;
    if (own->is.mode)
        (void)plan_refuse(work->plan, "%s is taken, so the folder that belongs there waits at %s",
                          own->path, parked->path);
    else
        rename_entry(work, parked, own);
}

/*
 * Every renamed folder steps aside before any takes its new name, so that logins can be swapped.
 * Each is a stage, since the next counts on the names that it frees.
 */
void plan_renames(struct work *work, enum personal kind, struct listing *listing,
                  struct holders people)
{
    void (*const stages[])(struct work *, enum personal, struct listing *,
                           const struct holder *) = {park, clear_name, unpark};

    for (size_t i = 0; i < ARRAY_SIZE(stages); i++) {
        (void)plan_group(work->plan, FOLDERS, NULL);
        EACH (person, &people)
            stages[i](work, kind, listing, person);
    }
}

/* One that is empty and root's, as a crash may leave it, is taken over. */
static bool may_have(struct work *work, const struct entry *own, const struct holder *person)
{
    if (owner_of_home(own))
        return owner_of_home(own) == person->uid;
    return !fact_folder(work->plan, LOOK_ENTRY, own->real).count;
}

static void plan_personal_folder(struct work *work, enum personal kind, const char *parent,
                                 struct entry *own, const struct holder *person)
{
    struct plan *plan = work->plan;
    bool keeps_group = kind == PERSONAL_HOME && own->is.uid;
    struct permissions wanted = {person->uid, keeps_group ? AS_IT_IS : person->gid, 0700, NULL};

    if (!check_is_folder_or_absent(work, own) || has_permissions(own, wanted))
        return;
    if (!own->is.mode && kind == PERSONAL_SCRATCH) {
        make_folder(work, own, "folder_make", NULL, wanted);
    } else if (work->volumes &&
               (!own->is.mode || (!owner_of_home(own) && may_have(work, own, person)))) {
        make_volume(work, plan_text(plan, "home-%" PRId64, person->uid), own);
        make_folder(work, own, "folder_make_home", own->real, wanted);
    } else if (!own->is.mode) {
        make_folder(
            work, own, "folder_make_home",
            plan_text(plan, "%s/.%s.%" PRId64 ".sparklab-new", parent, person->login, person->uid),
            wanted);
    } else if (may_have(work, own, person)) {
        plan_change(plan, "%s", own->path);
        (void)set_permissions(work, own, wanted);
    } else {
        (void)plan_refuse(plan,
                          "%s belongs to uid %" PRId64 ", not %" PRId64
                          ": move it away, or chown it if it is this person's",
                          own->path, owner_of_home(own), person->uid);
    }
}

void plan_personal_folders(struct work *work, enum personal kind, struct listing *listing,
                           struct holders people)
{
    plan_renames(work, kind, listing, people);
    (void)plan_group(work->plan, FOLDERS, NULL);
    EACH (person, &people) {
        struct entry *own = person->is_locked ? NULL : begin_for(work, listing, person);
        if (own)
            plan_personal_folder(work, kind, listing->self.real, own, person);
    }
}

/* In a group of its own, so that no later trouble with the home's name drops the lock. */
static bool lock_home(struct work *work, struct listing *homes, const struct holder *person)
{
    struct entry *own = entry_named(work, homes, person->login);

    if (!own || !plan_beside(work->plan, plan_text(work->plan, "lock %s", own->path)) ||
        !check_is_folder_or_absent(work, own))
        return false;

    struct entry *former = former_folder(work, PERSONAL_HOME, homes, person, own);
    struct entry *home = former ? former : own;
    if (!home->is.mode || has_permissions(home, LOCKED_FOR(person->uid)) ||
        !may_have(work, home, person))
        return plan_is_sound(work->plan);
    plan_change(work->plan, "%s is locked", home->path);
    return set_permissions(work, home, LOCKED_FOR(person->uid));
}

bool plan_locked_homes(struct work *work, struct listing *homes, struct holders people)
{
    bool are_locked = true;

    (void)plan_group(work->plan, FOLDERS, NULL);
    EACH (person, &people)
        if (person->is_locked)
            are_locked &= lock_home(work, homes, person);
    return are_locked;
}

void plan_close_leftovers(struct work *work, struct listing *homes)
{
    const char *top = homes->self.is.identity;

    (void)plan_group(work->plan, FOLDERS, NULL);
    EACH (item, homes) {
        struct entry *entry = *item;
        mode_t mode = entry->is.mode;
        bool is_on_same_device = strncmp(entry->is.identity, top, strcspn(top, ":") + 1) == 0;
        if (*entry->name == '.' ||
            (entry->holder && belongs_to(PERSONAL_HOME, entry, entry->holder)) ||
            !(S_ISDIR(mode) || S_ISREG(mode)) || !(mode & 077) || !is_on_same_device ||
            !plan_beside(work->plan, entry->path) || is_spared(work, entry))
            continue;
        plan_change(work->plan, "%s is closed", entry->path);
        (void)set_permissions(work, entry,
                              (struct permissions){AS_IT_IS, AS_IT_IS, mode & 07700, NULL});
    }
}

struct permissions top_permissions(const struct entry *top, mode_t mode)
{
    struct permissions wanted = {0, AS_IT_IS, mode, NULL};

    if (!has_permissions(top, wanted))
        wanted.gid = 0;
    return wanted;
}

void plan_scratch(struct plan *plan, const struct wanted_scratch *wanted, const char *ssh_user)
{
    struct work work = {.plan = plan, .ssh_user = ssh_user};
    AUTO(listing, scratch);

    (void)plan_group(plan, FOLDERS, wanted->path);
    fact_listing(&work, &scratch, wanted->path, false, wanted->people);
    if (work.is_unsure)
        return;
    (void)plan_roots_folder(&work, &scratch.self, false, top_permissions(&scratch.self, 0755));
    if (S_ISDIR(scratch.self.is.mode))
        plan_personal_folders(&work, PERSONAL_SCRATCH, &scratch, wanted->people);
}
