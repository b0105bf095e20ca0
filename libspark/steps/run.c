#include "steps/run.h"

enum {
    PASS_LIMIT = 200,
    /* One hung disk must not hold up the rest. A host on which all hangs is not waited out. */
    LATE_FACT_LIMIT = 6,
    /* An NFS server that hangs makes up to three steps late before homes are locked. */
    LATE_STEP_LIMIT = 4,
    /* When many steps fail side by side, the others are not sent again and again. */
    STEPS_AFTER_FAILURE = 32,
};

static void add_failure(struct plan *plan, const char *text)
{
    plan_log_once(plan, &plan->failures, text);
    plan_log_once(plan, &plan->log.problems, text);
}

static const char *cause_of(struct plan *plan, const struct step *step)
{
    return plan_text(plan, "cannot %s: %s", step->text, field_at(&step->answer, 0));
}

static void note_topic(struct plan *plan, struct lookup_table *table, const char *topic)
{
    PLAN_TRY(plan, lookup_table_set(table, topic, 1, plan->error));
}

static void take_facts(struct plan *plan)
{
    EACH (fact, &plan->request) {
        if ((*fact)->outcome != STEP_LATE)
            continue;
        add_failure(plan, cause_of(plan, *fact));
        note_topic(plan, &plan->late_facts, (*fact)->topic);
        plan->facts_late++;
    }
}

static void log_step(struct plan *plan, const struct step *step)
{
    AUTO_BUFFER(line);

    if (step->kind == STEP_ACTION) {
        step_describe(step, &line);
        PLAN_TRY(plan, buffer_check(&line, plan->error));
        PLAN_TRY(plan, strings_add(&plan->log.steps, buffer_text(&line), plan->error));
    } else if (step->kind == STEP_NOTE) {
        plan_log_once(plan, &plan->log.notes, step->text);
    } else if (step->kind == STEP_CHANGE && !plan->falling_back.list) {
        plan_log_once(plan, &plan->log.changes, plan_text(plan, "%s %s", step->topic, step->text));
    } else if (step->kind == STEP_MILESTONE && !plan->only_looks) {
        note_topic(plan, &plan->milestones, step->text);
    }
}

static const char *judge(struct plan *plan, const struct step *step)
{
    if (step->outcome != STEP_LATE && step->judge)
        return step->judge(plan, step, step->data);
    if (step->outcome == STEP_DONE || (step->outcome == STEP_FAILED && step->may_fail))
        return NULL;
    return cause_of(plan, step);
}

static void take_answer(struct plan *plan, const struct step *step)
{
    const char *problem = judge(plan, step);

    note_topic(plan, &plan->acted, step->topic);
    if (!problem)
        return;
    if (step->outcome == STEP_LATE) {
        note_topic(plan, &plan->late_steps, step->topic);
        plan->steps_late++;
    }
    /* The failure that led to a fallback says enough. */
    if (plan->falling_back.list) {
        plan->falling_back.list = NULL;
        return;
    }
    add_failure(plan, problem);
    plan_fail_group(plan, &plan->failed, step->topic, step->key);
    plan->failed_stage = step->stage;
    plan->falling_back = (struct cursor){step->fallback, 0};
}

static bool is_dropped(const struct plan *plan, const struct step *step)
{
    return !plan->falling_back.list && plan_has_failed(plan, step->topic, step->key);
}

static bool is_past_failure(const struct plan *plan, const struct step *step)
{
    return plan->failed_stage && step->stage != plan->failed_stage;
}

static void gather(struct plan *plan, struct cursor cursor)
{
    for (; cursor.next < cursor.list->count; cursor.next++) {
        struct step *step = cursor.list->items[cursor.next];
        if (is_past_failure(plan, step) ||
            (plan->failed_stage && plan->request.count == STEPS_AFTER_FAILURE))
            return;
        if (is_dropped(plan, step))
            continue;
        if (step->kind == STEP_ACTION)
            /* NOLINTNEXTLINE(bugprone-sizeof-expression): the elements are pointers */
            PLAN_TRY(plan, vector_add(&plan->request, plan->error, step));
        if (step->kind == STEP_LOOK_AGAIN || step->kind == STEP_MILESTONE || step->judge)
            return;
    }
}

/* Goes on to the first step that has yet to be sent. Gives whether to observe the host anew. */
static bool execute(struct plan *plan)
{
    plan->request.count = 0;
    for (;;) {
        if (plan->falling_back.list && plan->falling_back.next == plan->falling_back.list->count)
            plan->falling_back.list = NULL;

        struct cursor *cursor = plan->falling_back.list ? &plan->falling_back : &plan->main;
        const struct step *step =
            cursor->next < cursor->list->count ? cursor->list->items[cursor->next] : NULL;
        if (!step || is_past_failure(plan, step))
            return plan->failed_stage;
        if (is_dropped(plan, step)) {
            cursor->next++;
            continue;
        }

        bool is_run = step->kind == STEP_ACTION && !plan->only_looks;
        if (is_run && step->outcome == STEP_WAITING) {
            gather(plan, *cursor);
            return false;
        }
        cursor->next++;
        log_step(plan, step);
        if (is_run)
            take_answer(plan, step);
        if (step->kind == STEP_LOOK_AGAIN) {
            note_topic(plan, &plan->looked_again, step->topic);
            return true;
        }
    }
}

static void forget_facts(struct plan *plan)
{
    plan_drop_facts(plan);
    plan->is_executing = false;
}

/* Gives whether the plan is complete. */
static bool observe(struct plan *plan)
{
    take_facts(plan);
    plan->request.count = 0;
    if (plan->facts_late >= LATE_FACT_LIMIT || plan->steps_late >= LATE_STEP_LIMIT)
        return false;
    if (++plan->passes > PASS_LIMIT) {
        add_failure(plan, "it keeps changing, so no plan holds");
        return false;
    }
    plan_pass(plan);
    if (plan_is_waiting(plan))
        return false;
    lookup_table_free(&plan->milestones);
    plan->is_executing = true;
    plan->main = (struct cursor){&plan->steps, 0};
    plan->falling_back.list = NULL;
    plan->failed_stage = 0;
    return true;
}

spark_status plan_advance(struct plan *plan)
{
    while ((plan->is_executing || observe(plan)) && execute(plan))
        forget_facts(plan);
    return plan->status;
}

spark_status plan_start_over(struct plan *plan)
{
    forget_facts(plan);
    return plan_advance(plan);
}
