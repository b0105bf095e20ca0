/* The service that ends a job before the node freezes. templates/node/memory.pl has the rules. */
#include "base/size.h"
#include "plan/node/parts.h"
#include "steps/programs.h"

#define TOPIC "memory"
#define NAME "sparklab-memory"
#define UNIT NAME ".service"
#define UNIT_FILE "/etc/systemd/system/" UNIT
#define FOLDER HOST_STATE "/memory"
#define NOTES NODE_FILES "/ended"

void want_memory_guard(struct wanted *wanted)
{
    AUTO_BUFFER(number);
    int64_t floor = 0;

    WANTED_TRY(wanted, size_parse(setting_text(wanted->settings, "node.memory_floor"), &floor,
                                  wanted->error));
    buffer_add_number(&number, floor);
    want_template(wanted, HOST_FILE(TOPIC, FOLDER "/memory.pl"), floor ? "node/memory.pl" : NULL,
                  NULL);
    want_template(wanted, HOST_FILE(TOPIC, FOLDER "/use.pl"), floor ? "executor/use.pl" : NULL,
                  NULL);
    want_template(wanted, HOST_FILE(TOPIC, UNIT_FILE), floor ? "node/" UNIT : NULL,
                  VALUES({"floor", wanted_buffer(wanted, &number)}));
}

static void start(struct plan *plan, const void *data)
{
    (void)data;
    if (!fact_has_systemd(plan))
        return;
    (void)plan_systemctl(plan, "reload systemd", WORDS("daemon-reload"));
    plan_restart(plan, UNIT);
}

static void remove_guard(struct plan *plan, const struct wanted *wanted)
{
    if (!plan_group(plan, TOPIC, NULL) || !fact_file(plan, UNIT_FILE).exists)
        return;
    if (fact_has_systemd(plan))
        (void)plan_systemctl(plan, "stop " UNIT, WORDS("disable", "--quiet", "--now", (UNIT)));
    (void)plan_no_topic(plan, wanted, TOPIC, NULL);
    (void)plan_run(plan, "remove " NOTES, 0, WORDS("rm", "-rf", "--", (NOTES), (FOLDER)));
}

void plan_memory_guard(struct plan *plan, const struct wanted_node *node, bool is_removal)
{
    if (is_removal || !wanted_file_at(&node->state, UNIT_FILE)->text) {
        remove_guard(plan, &node->state);
        return;
    }
    if (plan_topic(plan, &node->state, TOPIC, &(struct activation){.activate = start}))
        plan_service_runs(plan, TOPIC, NAME);
}
