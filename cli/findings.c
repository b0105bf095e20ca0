#include "findings.h"

#include "output.h"
#include "report.h"
#include "terminal.h"

void print_grade(const char *status)
{
    enum colour colour = is(status, "ok")     ? GREEN
                         : is(status, "warn") ? YELLOW
                         : is(status, "fail") ? RED
                                              : PLAIN;

    put(stdout, "%s%-4s%s", paint(stdout, colour), status, paint(stdout, PLAIN));
}

void print_findings(const json_t *findings, const char *status, bool with_fixes)
{
    json_auto_t *folded =
        fold_hosts(findings, (const char *const[]){"check", "status", "detail", NULL});
    size_t index;
    json_t *finding;

    json_array_foreach (folded, index, finding) {
        if (!is(field_text(finding, "status"), status))
            continue;
        print_grade(status);
        put(stdout, "  %-*s  %s: ", widest_host(folded), field_text(finding, "host"),
            field_text(finding, "check"));
        put_text(stdout, field_text(finding, "detail"));
        put(stdout, "\n");
        if (with_fixes && *field_text(finding, "fix"))
            put(stdout, "      %-*s  fix: %s\n", widest_host(folded), "",
                field_text(finding, "fix"));
    }
}
