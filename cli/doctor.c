
#include "findings.h"
#include "output.h"
#include "terminal.h"

static size_t count_with(const json_t *findings, const char *status)
{
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(findings); i++)
        count += is(field_text(json_array_get(findings, i), "status"), status);
    return count;
}

/* The worst come last, where they stay on the screen. */
static void print_checkup(const struct call *call, const json_t *findings)
{
    if (call->verbose) {
        print_findings(findings, "ok", false);
        print_findings(findings, "skip", false);
    }
    print_findings(findings, "warn", true);
    print_findings(findings, "fail", true);
    put(stdout, "%zu ok, %zu skip, %zu warn, %zu fail%s\n", count_with(findings, "ok"),
        count_with(findings, "skip"), count_with(findings, "warn"), count_with(findings, "fail"),
        call->verbose ? "" : " (--verbose lists all, and why each was skipped)");
}

// clang-format off
const struct noun doctor_noun = {"doctor", NULL, COMMANDS({
    .operands = "[HOSTS]",
    .summary = "Check the directory, the servers, the network and the nodes",
    .details = "HOSTS chooses the nodes; the directory and the servers are always checked. It changes nothing, but has each node mount one folder as a login would. A check that cannot run is skipped, with the reason. The exit status is 3 if one fails.",
    .example = "doctor spark[001-008]",
    .options = OPTIONS({"verbose", NULL, "list the checks that passed or were skipped too"}),
    .query_one = spark_doctor,
    .columns = COLUMNS({"host", "HOST", COLUMN_TEXT}, {"check", "CHECK", COLUMN_TEXT}, {"status", "STATUS", COLUMN_TEXT},
                       {"detail", "DETAIL", COLUMN_TEXT}, {"fix", "FIX", COLUMN_TEXT}),
    .print = print_checkup,
})};
// clang-format on
