/*
 * The server takes every request from a node with one owner for that owner's. So there, only the
 * owner and root may pass the folder that all mounts lie under.
 */
#include "plan/lab_mounts.h"
#include "plan/node/parts.h"
#include "steps/programs.h"

/* Its permissions from before, as getfacl(1) prints them. */
#define CLOSED_PREFIX HOST_STATE "/closed-prefix"

/* The folder that is closed, or NULL. */
static const char *closed_folder(struct plan *plan)
{
    struct file record = planned_file(plan, CLOSED_PREFIX);
    const char *line = piece_at(plan_lines(plan, record.text), 0);
    const char *folder = after_prefix(line, "# file: ");

    return !record.exists ? NULL : folder ? folder : line;
}

static void open_folder(struct plan *plan, const char *folder, const char *prefix)
{
    plan_change(plan, "%s opens to the local accounts", folder);
    /* After a change of lab.prefix, nothing else looks at the mounts under the old one. */
    if (!streq(folder, prefix))
        plan_unmount_all(plan, folder);
    if (S_ISDIR(fact_path(plan, LOOK_STATUS, folder).mode))
        (void)plan_run(plan, plan_text(plan, "open %s", folder), 0,
                       WORDS("setfacl", "--restore=" CLOSED_PREFIX));
    plan_remember(plan, CLOSED_PREFIX, 0644, NULL);
}

void plan_open_prefix(struct plan *plan, const struct wanted_node *node)
{
    (void)plan_group(plan, "prefix", NULL);

    const char *folder = closed_folder(plan);
    if (folder)
        open_folder(plan, folder, node->all->prefix);
}

static void close_folder(struct plan *plan, const struct wanted_node *node)
{
    const char *prefix = node->all->prefix;
    const char *closed = closed_folder(plan);
    const char *what = plan_text(plan, "close %s", prefix);

    if (closed && !streq(closed, prefix))
        open_folder(plan, closed, prefix);
    plan_change(plan, "%s closes to all but the node's owner", prefix);
    if (!fact_has_program(plan, "setfacl") && !plan_is_waiting(plan))
        (void)plan_packages(plan, WORDS("acl"));
    plan_mark_pending(plan, "prefix", "");
    if (!fact_path(plan, LOOK_STATUS, prefix).exists)
        (void)plan_folder(plan, prefix, 0755);
    if (!closed_folder(plan)) {
        const char *staged = CLOSED_PREFIX ".new";
        (void)plan_run(plan, plan_text(plan, "keep the ACL of %s", prefix), 0,
                       WORDS("sh", "-c", "getfacl -np -- \"$1\" >\"$2\"", "sh", prefix, staged));
        (void)plan_step(plan, "write " CLOSED_PREFIX, "file_rename", WORDS(staged, CLOSED_PREFIX));
    }
    (void)plan_run(plan, what, 0, WORDS("chown", "root", "--", prefix));
    (void)plan_run(plan, what, 0, WORDS("setfacl", "--set", node->prefix_acl, "--", prefix));
}

static bool is_closed(struct plan *plan, const struct wanted_node *node)
{
    const char *prefix = node->all->prefix;
    struct file folder = fact_path(plan, LOOK_STATUS, prefix);
    struct pieces entries = plan_words(
        plan, fact_run(plan, 0, NULL, WORDS("getfacl", "-acnpE", "--", prefix)).out, "\n");
    AUTO_BUFFER(acl);

    EACH (entry, &entries)
        buffer_add_item(&acl, ",", *entry);
    return streq(closed_folder(plan), prefix) && folder.exists && folder.uid == 0 &&
           streq(plan_keep(plan, &acl), node->prefix_acl);
}

static const char *judge_ending(struct plan *plan, const struct step *step, void *prefix)
{
    return step->outcome == STEP_DONE
               ? NULL
               : plan_text(plan, "processes of local accounts stay inside %s",
                           (const char *)prefix);
}

/* Whoever is inside already need not pass the folder again. */
static void end_local_processes(struct plan *plan, const struct wanted_node *node)
{
    const char *prefix = fact_real_prefix(plan, node->all->prefix);
    const char *owner = piece_at(
        plan_columns(plan, piece_at(plan_columns(plan, node->prefix_acl, ','), 1), ':'), 1);
    struct uids spared =
        uids_from(plan, plan_text(plan, "%s %s", owner, fact_management_uid(plan, node->ssh_user)));
    struct uids uids = uids_without(plan, fact_local_uids(plan), spared);
    struct map_entries entries = map_entries_of(plan, node);
    struct step *step = plan_end_inside(plan);

    add_inside_rule(plan, step, uids, plan_text(plan, "%s/home", prefix), NULL);
    add_inside_rule(plan, step, uids, plan_text(plan, "%s/share", prefix), NULL);
    EACH (entry, &entries)
        add_inside_rule(plan, step, uids, entry->point, entry->source);
    step->judge = judge_ending;
    step->data = (void *)prefix;
    plan_clear_pending(plan, "prefix");
}

bool plan_prefix(struct plan *plan, const struct wanted_node *node)
{
    if (!node->prefix_acl) {
        plan_open_prefix(plan, node);
        return true;
    }
    if (!plan_group(plan, "prefix", NULL))
        return false;
    if (!is_closed(plan, node) && !plan_is_waiting(plan))
        close_folder(plan, node);
    if (pending_work(plan, "prefix"))
        end_local_processes(plan, node);
    return plan_is_sound(plan);
}
