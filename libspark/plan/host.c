#include "plan/host.h"

#include "steps/files.h"

const char *stamp_path(bool is_server)
{
    return is_server ? HOST_STATE "/stamp.server" : HOST_STATE "/stamp.node";
}

bool fact_has_both_roles(struct plan *plan)
{
    bool is_server = fact_file(plan, stamp_path(true)).exists;
    bool is_node = fact_file(plan, stamp_path(false)).exists;

    return is_server && is_node;
}

/* A clone with the same host key may have taken a removed host's address. */
static bool is_same_machine(struct plan *plan, const struct order *order)
{
    struct file machine = fact_file(plan, HOST_STATE "/machine");

    return !machine.exists ||
           streq(piece_at(plan_lines(plan, machine.text), 0),
                 order->machine ? order->machine : "") ||
           plan_refuse(plan, "another machine answers at its address");
}

/* What it does when it wakes is for a later run to find. */
static void check_late_steps(struct plan *plan)
{
    const fields *blocked = plan_fact(plan, "look for hung steps", 0, "look_late", WORDS(""));

    if (blocked && blocked->count)
        plan_problem(plan,
                     "a step of an earlier run still hangs, in process %s, and may yet take effect",
                     field_at(blocked, 0));
}

bool plan_stamp(struct plan *plan, const struct order *order, struct findings *findings)
{
    const char *path = stamp_path(order->is_server);
    size_t length = order->is_server ? STAMP_SIZE : 1;
    AUTO_BUFFER(text);

    (void)plan_group(plan, "stamp", NULL);
    check_late_steps(plan);

    struct pieces words = plan_words(plan, fact_file(plan, path).text, " \n");
    if (order->is_removal && !is_same_machine(plan, order))
        return false;
    if (words.count && !streq(words.items[0], order->lab_id))
        return plan_refuse(
            plan, "it belongs to another lab (%s); `sparklab %s enroll --force` takes it over",
            words.items[0], order->is_server ? "server" : "node");
    buffer_add(&text, order->lab_id);
    for (size_t i = 0; i < length; i++) {
        int64_t seen = reported_number(piece_at(words, i + 1));
        findings->stamp.numbers[i] = seen < 0 ? 0 : seen;
        findings->is_ahead |= seen > order->stamp.numbers[i];
        buffer_add_char(&text, ' ');
        buffer_add_number(&text, order->stamp.numbers[i]);
    }
    if (findings->is_ahead)
        return false;
    buffer_add_char(&text, '\n');
    plan_remember(plan, path, 0644, plan_keep(plan, &text));
    return plan_is_sound(plan);
}
