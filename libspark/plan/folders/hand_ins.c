/* Lets the staff read all that is handed in, whatever mode, group and ACL it came with. */
#include "plan/deadlines.h"
#include "plan/folders/guard.h"

#define WHAT "check the work that is handed in"

enum {
    /* The step itself answers after ten. */
    WALK_SECONDS = 20
};

/* See in_background in executor/tree.pl. One student's folder must not keep the server pending. */
static void report(struct plan *plan, const fields *answer)
{
    const char *last_word = "the work that is handed in is still being checked";

    for (size_t i = 0; i + 2 < answer->count; i += 3) {
        const char *path = field_at(answer, i);
        const char *count = field_at(answer, i + 1);
        const char *failure = field_at(answer, i + 2);
        if (!*path)
            last_word = *failure ? plan_text(plan, "cannot " WHAT ": %s", failure) : NULL;
        else if (*failure)
            plan_log_once(
                plan, &plan->log.notes,
                plan_text(plan, "the staff may be unable to read all of %s: %s", path, failure));
        else if (reported_number(count) > 0)
            plan_log_once(
                plan, &plan->log.changes,
                plan_text(plan, FOLDERS " the staff can read %s more in %s", count, path));
    }
    if (last_word)
        plan_log_once(plan, &plan->log.notes, last_word);
}

static const char *judge(struct plan *plan, const struct step *step, void *data)
{
    (void)data;
    if (step->outcome != STEP_DONE)
        return plan_text(plan, "cannot " WHAT ": %s", field_at(&step->answer, 0));
    report(plan, &step->answer);
    return NULL;
}

/* A walk of its own to find out whether one is needed would double the time, so only a plan asks.
 */
void plan_hand_ins(struct plan *plan, const struct wanted_folders *wanted,
                   const struct findings *findings)
{
    const char **words = plan_allocate(plan, 3 * wanted->exports.count + 1, sizeof(*words));
    size_t count = 1;

    if (!words || !plan_group(plan, "hand-ins", NULL))
        return;
    EACH (export, &wanted->exports) {
        int64_t deadline = fact_next_deadline(plan, wanted->state, export->path);
        if (!export->has_hand_in || folder_state(findings, export->path) != FOLDER_RIGHT)
            continue;
        words[count++] = plan_text(plan, "%s/hand-in", export->path);
        words[count++] = plan_number(plan, export->gid);
        words[count++] = plan_number(plan, deadline);
    }
    if (count == 1 || plan_is_waiting(plan))
        return;
    words[0] = GUARD_FOLDER "/hand-ins";

    struct step *step = plan_step(plan, WHAT, "tree_share", words);
    step->seconds = WALK_SECONDS;
    step->judge = judge;
    words[0] = "";

    const fields *answer =
        plan->only_looks ? plan_fact(plan, WHAT, WALK_SECONDS, "tree_share", words) : NULL;
    if (answer)
        report(plan, answer);
}
