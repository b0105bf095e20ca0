
#include "findings.h"
#include "output.h"
#include "terminal.h"
#include "views.h"

static size_t count_with(const json_t *findings, const char *status)
{
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(findings); i++)
        count += is(field_text(json_array_get(findings, i), "status"), status);
    return count;
}

/* The worst come last, where they stay on the screen. */
void print_doctor(const struct call *call, const json_t *findings)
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
