#include "plan/folders/entries.h"

#include <inttypes.h>

#include "plan/lockout.h"

enum {
    FIELDS_OF_ENTRY = 4
};

static const struct status absent = {.identity = "", .acl = ""};

/* See describe_entry in executor/look.pl. */
static struct status read_status(const fields *answer, size_t index)
{
    const char *numbers = field_at(answer, index * FIELDS_OF_ENTRY + 1);
    const char *last = field_at(answer, index * FIELDS_OF_ENTRY + 3);
    struct status status = absent;
    char *rest;

    if (!*numbers) {
        status.failure = *last ? last : NULL;
        return status;
    }
    status.mode = (mode_t)strtoul(numbers, &rest, 10);
    status.uid = (uint32_t)strtoul(rest, &rest, 10);
    status.gid = (uint32_t)strtoul(rest, NULL, 10);
    status.identity = field_at(answer, index * FIELDS_OF_ENTRY + 2);
    status.acl = last;
    return status;
}

static const fields *ask(struct work *work, const char *path, const char *type,
                         const char *const *words)
{
    struct plan *plan = work->plan;
    const fields *answer =
        plan_fact(plan, plan_text(plan, "look at %s", path), FOLDER_SECONDS, type, words);

    work->is_unsure |= !answer;
    return answer;
}

static struct entry entry_at(struct work *work, const char *path, const fields *answer)
{
    const char *real = fact_real_path(work->plan, path).path;

    work->is_unsure |= !real;
    return (struct entry){"", path, real ? real : path, 0,
                          answer ? read_status(answer, 0) : absent};
}

struct entry fact_entry(struct work *work, const char *path)
{
    return entry_at(work, path, ask(work, path, "folder_look", WORDS(path)));
}

void listing_free(struct listing *listing)
{
    lookup_table_free(&listing->positions);
}

struct entry *entry_named(struct work *work, struct listing *listing, const char *name)
{
    struct plan *plan = work->plan;
    const struct entry *parent = &listing->self;
    int64_t position;

    if (listing->items && lookup_table_find(&listing->positions, name, &position))
        return listing->items[position];

    struct entry *entry =
        listing->count < listing->capacity ? plan_allocate(plan, 1, sizeof(*entry)) : NULL;
    if (!entry)
        return NULL;
    entry->path = plan_text(plan, "%s/%s", parent->path, name);
    entry->real = streq(parent->path, parent->real) ? entry->path
                                                    : plan_text(plan, "%s/%s", parent->real, name);
    entry->name = name;
    entry->is = absent;
    entry->is.failure = parent->is.failure;
    PLAN_TRY(plan,
             lookup_table_set(&listing->positions, name, (int64_t)listing->count, plan->error));
    return listing->items[listing->count++] = entry;
}

void fact_listing(struct work *work, struct listing *listing, const char *path, bool reads_acls,
                  struct holders people)
{
    const fields *answer =
        ask(work, path, reads_acls ? "folder_list" : "look_listing", WORDS(path));
    size_t found = answer ? answer->count / FIELDS_OF_ENTRY : 0;
    size_t most = found;

    /* Each has a name, one to wait under, one for what is in the way, and two for a former login.
     */
    EACH (person, &people)
        most += 3 + 2 * person->former_logins.count;
    listing->self = entry_at(work, path, answer);
    listing->items = plan_allocate(work->plan, most, sizeof(struct entry *));
    listing->capacity = listing->items ? most : 0;
    for (size_t i = 1; i < found; i++) {
        const char *name = field_at(answer, i * FIELDS_OF_ENTRY);
        struct entry *entry = strchr(name, '/') ? NULL : entry_named(work, listing, name);
        if (entry)
            entry->is = read_status(answer, i);
    }
}

struct pieces fact_spared(struct work *work)
{
    struct plan *plan = work->plan;

    if (work->manager)
        return work->spared;
    /* Without SSH, this is the administrator's own machine. */
    work->manager =
        work->ssh_user
            ? work->ssh_user
            : piece_at(
                  plan_lines(plan, fact_run(plan, 0, NULL, WORDS("printenv", "SUDO_USER")).out), 0);
    if (*work->manager)
        work->spared = fact_way_to_keys(plan, work->manager);
    return work->spared;
}

/* A folder may have become another name for one of those after it was recorded. */
bool is_spared(struct work *work, const struct entry *entry)
{
    struct pieces spared = fact_spared(work);

    EACH (path, &spared) {
        const fields *answer = ask(work, *path, "look_entries", WORDS(*path));
        if (answer && *entry->is.identity &&
            streq(read_status(answer, 0).identity, entry->is.identity))
            return true;
    }
    return false;
}

bool check_is_folder_or_absent(struct work *work, const struct entry *entry)
{
    if (entry->is.failure)
        return plan_refuse(work->plan, "cannot look at %s: %s", entry->path, entry->is.failure);
    if (entry->is.mode && !S_ISDIR(entry->is.mode))
        return plan_refuse(work->plan, "%s is a file or a symbolic link, where a folder should be",
                           entry->path);
    return plan_is_sound(work->plan);
}

bool has_permissions(const struct entry *entry, struct permissions wanted)
{
    return entry->is.mode && (entry->is.mode & 07777) == wanted.mode &&
           (wanted.uid == AS_IT_IS || wanted.uid == entry->is.uid) &&
           (wanted.gid == AS_IT_IS || wanted.gid == entry->is.gid) &&
           (!wanted.acl || streq(wanted.acl, entry->is.acl));
}

const char *permissions_text(struct plan *plan, struct permissions permissions)
{
    return plan_text(plan, "%" PRId64 "\t%" PRId64 "\t%o\t%s", permissions.uid, permissions.gid,
                     permissions.mode, permissions.acl ? permissions.acl : "-");
}

/* A change to a volume may wait for several writes of a busy pool. */
static int64_t seconds_for(const struct work *work)
{
    return work->volumes ? 4 * FOLDER_SECONDS : FOLDER_SECONDS;
}

static void add_step(struct work *work, const char *verb, struct entry *entry, const char *type,
                     const char *const *words, struct permissions wanted)
{
    struct plan *plan = work->plan;
    struct step *step = plan_step(plan, plan_text(plan, "%s %s", verb, entry->path), type, words);

    step_add_words(plan, step, plan_columns(plan, permissions_text(plan, wanted), '\t').items);
    step->seconds = seconds_for(work);
    entry->is.mode = (entry->is.mode ? entry->is.mode & S_IFMT : S_IFDIR) | wanted.mode;
    entry->is.uid = wanted.uid == AS_IT_IS ? entry->is.uid : wanted.uid;
    entry->is.gid = wanted.gid == AS_IT_IS ? entry->is.gid : wanted.gid;
    entry->is.acl = wanted.acl ? wanted.acl : entry->is.acl;
}

bool set_permissions(struct work *work, struct entry *entry, struct permissions wanted)
{
    if (is_spared(work, entry))
        return plan_refuse(work->plan, "%s is left as it is, since %s could no longer log in",
                           entry->path, work->manager);
    if (!plan_is_sound(work->plan))
        return false;
    if (work->volumes)
        add_step(work, "set the owner of", entry, "folder_set_with",
                 WORDS(work->volumes->with_room, entry->real, entry->is.identity), wanted);
    else
        add_step(work, "set the owner of", entry, "folder_set",
                 WORDS(entry->real, entry->is.identity), wanted);
    return plan_is_sound(work->plan);
}

void make_folder(struct work *work, struct entry *entry, const char *type, const char *staged,
                 struct permissions wanted)
{
    plan_change(work->plan, "%s", entry->path);
    add_step(work, "create", entry, type, WORDS(entry->real, staged), wanted);
    work->has_moved = true;
}

void rename_entry(struct work *work, struct entry *from, struct entry *to)
{
    struct plan *plan = work->plan;

    if (from == to)
        return;
    plan_step(plan, plan_text(plan, "rename %s", from->path),
              work->volumes ? work->volumes->move : "folder_rename",
              WORDS(from->real, from->is.identity, to->real, to->is.identity))
        ->seconds = seconds_for(work);
    to->is = from->is;
    from->is = absent;
    work->has_moved = true;
}

bool plan_roots_folder(struct work *work, struct entry *entry, bool is_adopted,
                       struct permissions wanted)
{
    if (!check_is_folder_or_absent(work, entry))
        return false;
    if (has_permissions(entry, wanted))
        return true;
    if (entry->is.mode) {
        plan_change(work->plan, "%s", entry->path);
        return set_permissions(work, entry, wanted);
    }
    if (is_adopted)
        return plan_refuse(work->plan, "%s does not exist: is its filesystem mounted?",
                           entry->path);
    make_folder(work, entry, "folder_make_way", NULL, wanted);
    return true;
}
