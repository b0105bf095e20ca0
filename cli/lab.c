/* The commands about the lab as a whole: sync, plan, apply and why. */
#include "output.h"
#include "report.h"
#include "terminal.h"

static void print_why(const struct call *call, const json_t *answer)
{
    bool allowed = json_is_true(json_object_get(answer, "allowed"));
    const char *mode = field_text(answer, "mode");

    (void)call;
    put(stdout, "%s%s%s%s%s\n", paint(stdout, allowed ? GREEN : RED),
        allowed ? "allowed" : "not allowed", paint(stdout, PLAIN), *mode ? ": " : "", mode);
    print_labelled("  ", json_object_get(answer, "reasons"));
}

// clang-format off
#define VERBOSE {"verbose", NULL, "list every change"}

const struct noun sync_noun = {"sync", NULL, COMMANDS({
    .summary = "Read the directory, end what has expired, and apply",
    .details = "A group that would lose more members than sync.max_removals allows is left as it is, and the exit status is 4. End dates take effect even when the directory is down.",
    .example = "sync",
    .options = OPTIONS({"max-removals", "N|PCT%", "how many may leave a group this time"}),
    .change = spark_sync,
})};

const struct noun plan_noun = {"plan", NULL, COMMANDS({
    .operands = "[HOSTS]",
    .summary = "Check the hosts, and show what apply would change",
    .example = "plan --diff spark007",
    .options = OPTIONS({"diff", NULL, "show the lines that differ"},
                       {"check", NULL, "exit with 3 if anything would change"}, VERBOSE),
    .query_one = spark_plan,
    .print = print_report,
})};

const struct noun apply_noun = {"apply", NULL, COMMANDS({
    .operands = "[HOSTS]",
    .summary = "Make the hosts match the records",
    .details = "It changes only what differs, so it is safe to run at any time. A host that does not answer stays pending, and the exit status is 3.",
    .example = "apply",
    .options = OPTIONS({"force", NULL, "even if the hosts have seen newer records than these"}, VERBOSE),
    .query_one = spark_apply,
    .print = print_report,
})};

const struct noun why_noun = {"why", NULL, COMMANDS({
    .operands = "LOGIN",
    .summary = "Explain what a person may reach, and why",
    .details = "The exit status is 0 for allowed and 3 for not.",
    .example = "why ada --node spark007 --export imagenet",
    .options = OPTIONS({"node", "NODE", "may they log in here?"}, {"export", "NAME", "may they use this export?"}),
    .query_one = spark_why,
    .print = print_why,
    .answers_no_quietly = true,
})};
// clang-format on
