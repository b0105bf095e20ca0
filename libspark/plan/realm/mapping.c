/*
 * Which principal is which uid on a server. rpc.svcgssd looks that up when a node shows a ticket,
 * and the kernel keeps the answer as a context. So a principal is withdrawn by taking its line out
 * and flushing the contexts, whatever tickets a node holds.
 */
#include "plan/realm/parts.h"

const char *principal_lines(const struct wanted_realm *realm)
{
    const char *lines = realm->name ? after_prefix(realm->mapping, MAPPING_HEAD) : NULL;

    return lines ? lines : "";
}

/* Whether the file has only lines that are wanted, and in their order, as is usual. */
static bool is_within_wanted(struct plan *plan, const struct wanted_realm *realm)
{
    struct file file = planned_file(plan, MAPPING_FILE);
    const char *present = after_prefix(file.text, MAPPING_HEAD);

    if (!file.exists || plan_is_waiting(plan))
        return true;
    for (const char *line = principal_lines(realm); present && *present && *line;) {
        size_t length = (size_t)(strchr(line, '\n') - line) + 1;
        if (strncmp(present, line, length) == 0)
            present += length;
        line += length;
    }
    return present && !*present;
}

/* The file with only those of its lines that are wanted. */
static const char *without_withdrawn(struct plan *plan, const struct wanted_realm *realm)
{
    struct pieces wanted = plan_lines(plan, principal_lines(realm));
    struct pieces present = plan_lines(plan, planned_file(plan, MAPPING_FILE).text);
    AUTO(lookup_table, is_present);
    AUTO_BUFFER(kept);

    EACH (line, &present)
        PLAN_TRY(plan, lookup_table_set(&is_present, *line, 1, plan->error));
    buffer_add(&kept, MAPPING_HEAD);
    EACH (line, &wanted) {
        if (!lookup_table_has(&is_present, *line))
            continue;
        buffer_add(&kept, *line);
        buffer_add_char(&kept, '\n');
    }
    return plan_keep(plan, &kept);
}

void plan_owe_reload(struct plan *plan, const struct wanted_realm *realm)
{
    if (realm->needs_reload)
        plan_mark_pending(plan, "flush", "");
}

static bool put_mapping(struct plan *plan, const struct wanted_realm *realm, const char *text)
{
    struct wanted_file file = {.path = MAPPING_FILE, .text = text};

    if (!file_is_right(plan, &file))
        plan_owe_reload(plan, realm);
    return plan_file(plan, file, NULL);
}

bool mapping_has_nothing_to_withdraw(struct plan *plan, const struct wanted_realm *realm)
{
    return is_within_wanted(plan, realm) && !pending_work(plan, OLD_CONTEXTS);
}

static void flush(struct plan *plan, const char *cache)
{
    const char *path = plan_text(plan, "/proc/net/rpc/%s/flush", cache);

    if (fact_exists(plan, path))
        (void)plan_tell(plan, "flush the NFS server's caches", path, "1\n");
}

bool plan_mapping_withdrawal(struct plan *plan, const struct wanted_realm *realm)
{
    (void)plan_group(plan, "principals", "withdrawal");
    if (!is_within_wanted(plan, realm)) {
        plan_mark_pending(plan, OLD_CONTEXTS, "");
        (void)put_mapping(plan, realm, without_withdrawn(plan, realm));
        flush(plan, "auth.rpcsec.context");
    }
    return plan_is_sound(plan);
}

bool plan_context_flush(struct plan *plan)
{
    if (!plan_group(plan, "principals", "flush") || !pending_work(plan, OLD_CONTEXTS))
        return plan_is_sound(plan);
    /* Once more, for a context that was being made from the old file at the first flush. */
    flush(plan, "auth.rpcsec.context");
    /* A login may pass to another uid. */
    flush(plan, "nfs4.idtoname");
    flush(plan, "nfs4.nametoid");
    plan_clear_pending(plan, OLD_CONTEXTS);
    return plan_is_sound(plan);
}

bool plan_mapping(struct plan *plan, const struct wanted_realm *realm)
{
    if (realm->first_left_out)
        plan_problem(
            plan,
            "%s and the nodes added after it get no files, since the lab's realm has room for "
            "about 200,000 pairs of a user and a node: divide the nodes into pools",
            realm->first_left_out);
    return plan_group(plan, "principals", NULL) && put_mapping(plan, realm, realm->mapping);
}
