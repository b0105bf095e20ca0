/* Who is on a node, and the end of their work. */
#include "base/text.h"
#include "plan/lab_mounts.h"
#include "plan/machine.h"
#include "plan/processes.h"
#include "plan/reimage/node.h"
#include "steps/programs.h"

/* What an account that lingers runs by itself is no work. */
#define IDLE_PROGRAMS "systemd|(sd-pam)|catatonit|dbus-daemon"
#define IDLE_PATTERN "^Z|^[^ ]+ +(systemd|\\(sd-pam\\)|catatonit|dbus-daemon)$"

enum {
    PEOPLE_LIMIT = 2000,
    TERM_SECONDS = 5,
    HANG_UP_SECONDS = 10,
    SPARE_SECONDS = 30,
    SYNC_SECONDS = 300,
};

/* The uids of those who have a session or a job, between commas, as ps(1) takes them. */
static const char *fact_workers(struct plan *plan, const struct reimaged_node *node)
{
    struct processes running = fact_processes(plan);
    int64_t own =
        reported_number(fact_run(plan, 0, NULL, WORDS("id", "-u", "--", node->ssh_user)).out);
    AUTO_INTEGERS(uids);
    AUTO_BUFFER(list);

    /* systemd makes up the uids from 61184 on. */
    EACH (process, &running)
        if (process->uid >= 1000 && (process->uid < 61184 || process->uid > 65535) &&
            process->uid != own && !is_one_of(process->program, IDLE_PROGRAMS))
            PLAN_TRY(plan, integers_add(&uids, process->uid, plan->error));
    integers_sort_unique(&uids);
    for (size_t i = 0; i < uids.count && i < PEOPLE_LIMIT; i++)
        buffer_add_item(&list, ",", plan_number(plan, uids.items[i]));
    return plan_keep(plan, &list);
}

const char *fact_people(struct plan *plan, const struct reimaged_node *node)
{
    struct pieces uids = plan_words(plan, fact_workers(plan, node), ",");
    AUTO_BUFFER(names);

    EACH (uid, &uids) {
        const char *name =
            reported_line(plan, fact_run(plan, 0, NULL, WORDS("id", "-nu", "--", *uid)).out);
        buffer_add_item(&names, ", ", *name ? name : plan_text(plan, "uid %s", *uid));
    }
    return plan_keep(plan, &names);
}

static const char *terminals_of(struct plan *plan, struct uids uids)
{
    struct processes running = fact_processes(plan);
    AUTO_STRINGS(terminals);
    AUTO_BUFFER(list);

    EACH (process, &running)
        if (process->terminal && uids_have(uids, process->uid) && terminals.count < PEOPLE_LIMIT &&
            !strings_contain(&terminals, process->terminal))
            PLAN_TRY(plan, strings_add(&terminals, process->terminal, plan->error));
    strings_join(&terminals, ",", &list);
    return plan_keep(plan, &list);
}

static void warn(struct plan *plan, const struct reimaged_node *node, const char *terminals)
{
    struct pieces names = plan_words(plan, terminals, ",");
    const char *text = plan_text(
        plan,
        "\r\n\a%s is being %s. Your programs here end in %s seconds. Your home is safe, but %s and /tmp will be erased.\r\n",
        node->name, streq(node->method, "reset") ? "reset" : "reinstalled",
        plan_number(plan, node->warning_seconds), node->scratch);

    /* A terminal whose output is stopped would block. */
    EACH (name, &names)
        plan_run_on(plan, "warn the users", SPARE_SECONDS, text, strlen(text),
                    WORDS("timeout", "2", "dd", plan_text(plan, "of=/dev/%s", *name),
                          "conv=nocreat", "oflag=noctty"))
            ->may_fail = true;
}

/* For no longer than they work. */
static void wait_for(struct plan *plan, const char *workers, int64_t seconds)
{
    if (seconds)
        plan_run(plan, "wait for the users", seconds + SPARE_SECONDS,
                 WORDS("timeout", "--foreground", plan_number(plan, seconds), "sh", "-c",
                       "while ps -o stat=,comm= -U \"$1\" | grep -qvE \"$2\"; do sleep 0.5; done",
                       "sh", workers, IDLE_PATTERN))
            ->may_fail = true;
}

/* Programs get the chance to save before they are killed. Interactive shells heed only a hang-up.
 */
static void end_work(struct plan *plan, const struct reimaged_node *node, const char *workers)
{
    AUTO_BUFFER(numbers);
    struct pieces each = plan_words(plan, workers, ",");

    EACH (uid, &each)
        buffer_add_item(&numbers, " ", *uid);

    struct uids uids = uids_from(plan, plan_keep(plan, &numbers));
    const char *terminals = terminals_of(plan, uids);
    warn(plan, node, terminals);
    wait_for(plan, workers, node->warning_seconds);
    plan_run(plan, "ask programs to end", 0, WORDS("pkill", "-TERM", "-U", workers))->may_fail =
        true;
    wait_for(plan, workers, TERM_SECONDS);
    if (*terminals)
        plan_run(plan, "hang up", 0, WORDS("pkill", "-HUP", "-U", workers, "-t", terminals))
            ->may_fail = true;
    wait_for(plan, workers, HANG_UP_SECONDS);
    plan_end_processes(plan, uids);
    /* They may have mounted more meanwhile. */
    plan_look_again(plan);
}

static const char *judge_sync(struct plan *plan, const struct step *step, void *data)
{
    (void)data;
    return step->outcome == STEP_DONE
               ? NULL
               : plan_text(plan, "the last writes have not reached the server: %s",
                           step_output(step).err);
}

void plan_drain(struct plan *plan, void *data)
{
    struct reimaged_node *node = data;

    if (plan_group(plan, "work", NULL) && !plan_has_acted(plan, "work")) {
        const char *people = fact_people(plan, node);
        if (*people && !node->is_forced)
            (void)plan_refuse(plan, "it is in use by %s", people);
        else if (*people)
            end_work(plan, node, fact_workers(plan, node));
        SET_FINDING(node->people, plan_is_sound(plan) && !plan_is_waiting(plan) ? people : "");
        if (!plan_is_sound(plan) && !node->is_forced)
            return;
    }
    (void)plan_group(plan, "flush", NULL);
    if (fact_lab_mounts(plan, node->prefix).count)
        plan_run(plan, "get the last writes to the server", SYNC_SECONDS, WORDS("sync"))->judge =
            judge_sync;
    plan_milestone(plan, FLUSHED);
    if (plan_is_sound(plan) && plan_group(plan, "mounts", NULL))
        plan_unmount_all(plan, node->prefix);
}
