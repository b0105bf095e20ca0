/* plan and apply. */
#include "command/command.h"

// clang-format off
#define VERBOSE {"verbose", NULL, "list every change, and every step on the hosts"}

const struct spark_noun plan_noun = {"plan", NULL, COMMANDS({
    .operands = "[HOSTS]",
    .summary = "Check the hosts, and show what apply would change",
    .example = "plan --diff spark007",
    .options = OPTIONS({"diff", NULL, "show the lines that differ"},
                       {"check", NULL, "exit with 3 if anything would change"}, VERBOSE),
    .run = cmd_plan, .kind = SPARK_READS, .who = ADMINS, .flags = SPARK_ALONE,
})};

const struct spark_noun apply_noun = {"apply", NULL, COMMANDS({
    .operands = "[HOSTS]",
    .summary = "Make the hosts match the records",
    .details = "It changes only what differs, so it is safe to run at any time. A host that does not answer stays pending, and the exit status is 3.",
    .example = "apply",
    .options = OPTIONS({"force", NULL, "even if the hosts have seen newer records than these"}, VERBOSE),
    .run = cmd_apply, .kind = SPARK_ACTS, .who = ADMINS, .flags = SPARK_ALONE,
})};
// clang-format on
