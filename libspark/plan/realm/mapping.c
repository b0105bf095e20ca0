/*
 * Which principal is which uid on a server. rpc.svcgssd looks that up when a node shows a ticket,
 * and the kernel keeps the answer as a context. So a principal is withdrawn by taking its line out
 * and flushing the contexts, whatever tickets a node holds.
 */
#include "plan/realm/parts.h"

/*
 * Any other principal of the realm would be nobody, and stay so once it is back. So it gets an
 * account whose gid is invalid, for which the kernel makes no context.
 */
#define REFUSAL REFUSED_ACCOUNT ":*:65534:4294967295:::\n"

/* Gives `kept` the lines of the file that are wanted. False if it has others. */
static bool keep_wanted(struct plan *plan, const struct wanted_realm *realm, struct buffer *kept)
{
    struct file file = planned_file(plan, MAPPING_FILE);
    const char *present = after_prefix(file.text, GENERATED_MARK REFUSAL);
    const char *wanted = realm->name ? realm->mapping : "";
    bool is_whole = present;
    AUTO(lookup_table, allowed);

    if (!file.exists || plan_is_waiting(plan) || (present && after_prefix(wanted, present)))
        return true;

    struct pieces lines = plan_lines(plan, wanted);
    EACH (line, &lines)
        PLAN_TRY(plan, lookup_table_set(&allowed, *line, 1, plan->error));
    lines = plan_lines(plan, present ? present : file.text);
    EACH (line, &lines) {
        if (lookup_table_has(&allowed, *line))
            buffer_printf(kept, "%s\n", *line);
        else
            is_whole = false;
    }
    return is_whole;
}

void plan_owe_reload(struct plan *plan, const struct wanted_realm *realm)
{
    if (realm->needs_reload)
        plan_mark_pending(plan, "flush", "");
}

static bool put_mapping(struct plan *plan, const struct wanted_realm *realm, const char *lines)
{
    struct wanted_file file = {.path = MAPPING_FILE,
                               .text = plan_text(plan, GENERATED_MARK REFUSAL "%s", lines)};

    if (!file_is_right(plan, &file))
        plan_owe_reload(plan, realm);
    return plan_file(plan, file, NULL);
}

bool mapping_has_nothing_to_withdraw(struct plan *plan, const struct wanted_realm *realm)
{
    AUTO_BUFFER(kept);

    return keep_wanted(plan, realm, &kept) && !pending_work(plan, OLD_CONTEXTS);
}

static void flush(struct plan *plan, const char *cache)
{
    const char *path = plan_text(plan, "/proc/net/rpc/%s/flush", cache);

    if (fact_exists(plan, path))
        (void)plan_tell(plan, "flush the NFS server's caches", path, "1\n");
}

bool plan_mapping_withdrawal(struct plan *plan, const struct wanted_realm *realm)
{
    AUTO_BUFFER(kept);

    (void)plan_group(plan, "principals", "withdrawal");
    if (!keep_wanted(plan, realm, &kept)) {
        plan_mark_pending(plan, OLD_CONTEXTS, "");
        (void)put_mapping(plan, realm, plan_keep(plan, &kept));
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
