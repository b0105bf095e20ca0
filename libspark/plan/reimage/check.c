/* What a node's disk would lose. */
#include "base/text.h"
#include "plan/machine.h"
#include "plan/processes.h"
#include "plan/reimage/node.h"

#define DISK_TYPES "ext4|xfs|btrfs|zfs"

enum {
    FOLDER_LIMIT = 5000,
    FOLDERS_LISTED = 12,
    /* After so many folders that were too large to measure, no more are tried. */
    MISS_LIMIT = 3,
    SEARCH_SECONDS = 300,
};

struct search {
    struct plan *plan;
    struct mounts mounts;
    strings folders;
};

/* The server of such a one may be gone, so it is not even looked at. */
static bool is_foreign_mount(const struct search *search, const char *path)
{
    bool is_foreign = false;

    EACH (mount, &search->mounts)
        if (streq(mount->point, path))
            is_foreign = !is_one_of(mount->type, DISK_TYPES "|tmpfs|overlay");
    return is_foreign;
}

static const char *local_folder(const struct search *search, const char *path)
{
    return is_foreign_mount(search, path) ? NULL : fact_local_folder(search->plan, path);
}

static void add_folder(struct search *search, const char *path)
{
    if (path && search->folders.count < FOLDER_LIMIT && !strings_contain(&search->folders, path))
        PLAN_TRY(search->plan, strings_add(&search->folders, path, search->plan->error));
}

static void add_folders(struct search *search, const char *const *paths)
{
    for (; *paths; paths++)
        add_folder(search, local_folder(search, *paths));
}

static void add_subfolders(struct search *search, const char *path)
{
    struct plan *plan = search->plan;
    const char *parent = local_folder(search, path);
    AUTO_STRINGS(names);

    if (!parent)
        return;

    struct output found = fact_run(
        plan, 0, NULL,
        WORDS("find", parent, "-mindepth", "1", "-maxdepth", "1", "-type", "d", "-printf", "%f/"));
    PLAN_TRY(plan, strings_split(&names, found.out, "/", plan->error));
    strings_sort_unique(&names);
    for (size_t i = 0; i < names.count && i < FOLDER_LIMIT; i++) {
        const char *child = plan_text(plan, "%s/%s", parent, names.items[i]);
        if (!is_foreign_mount(search, child))
            add_folder(search, child);
    }
}

static void list_folders(struct search *search, const struct reimaged_node *node)
{
    add_subfolders(search, node->scratch);
    add_folders(search,
                WORDS("/tmp", "/var/tmp", "/var/lib/docker/volumes", "/var/lib/containers"));
    if (streq(node->method, "reset"))
        return;
    add_subfolders(search, "/home");
    add_folders(search, WORDS("/root", "/opt", "/srv", "/raid", "/data"));
    EACH (mount, &search->mounts)
        if (is_one_of(mount->type, DISK_TYPES) && !is_one_of(mount->point, "/|/home") &&
            !after_prefix(mount->point, "/boot") && search->folders.count < FOLDER_LIMIT)
            add_folder(search, local_folder(search, mount->point));
}

/* More than a new account starts with. */
static bool holds_data(struct plan *plan, const char *folder)
{
    return fact_run(plan, SEARCH_SECONDS, NULL,
                    WORDS("find", folder, "-xdev", "-name", ".ssh", "-prune", "-o", "-type", "f",
                          "!", "-name", ".bash*", "!", "-name", ".profile", "-print", "-quit"))
        .length;
}

static const char *size_of(struct plan *plan, const char *folder, int *misses)
{
    if (plan_is_waiting(plan) || *misses == MISS_LIMIT)
        return "not measured";

    const char *out = fact_run(plan, SEARCH_SECONDS, NULL,
                               WORDS("timeout", "--foreground", "20", "du", "-sh", "--", folder))
                          .out;
    *misses += !*out;
    return *out ? plan_text(plan, "%.16s", piece_at(plan_columns(plan, out, '\t'), 0))
                : "not measured";
}

static const char *fact_local_data(struct plan *plan, const struct reimaged_node *node)
{
    struct search search = {.plan = plan, .mounts = fact_mounts(plan)};
    AUTO_STRINGS(items);
    AUTO_BUFFER(text);
    int misses = 0;

    if (plan_is_waiting(plan))
        return "";
    list_folders(&search, node);
    EACH (folder, &search.folders) {
        if (!holds_data(plan, *folder))
            continue;
        const char *size = items.count < FOLDERS_LISTED ? size_of(plan, *folder, &misses) : "";
        PLAN_TRY(plan,
                 strings_add(&items, reported_line(plan, plan_text(plan, "%s (%s)", *folder, size)),
                             plan->error));
    }
    strings_free(&search.folders);
    strings_abridge(&items, ", ", FOLDERS_LISTED, &text);
    return plan_keep(plan, &text);
}

void plan_check(struct plan *plan, void *data)
{
    struct reimaged_node *node = data;

    (void)fact_mounts(plan);
    SET_FINDING(node->people, fact_people(plan, node));
    plan_unit(plan, data);
    SET_FINDING(node->local_data, fact_local_data(plan, node));
}
