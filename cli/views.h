/* The commands that the program treats in a way of its own. Any other needs nothing here. */
#pragma once

#include "fold.h"
#include "output.h"
#include "report.h"

typedef void print_fn(const struct call *call, const json_t *answer);
typedef spark_status run_fn(struct call *call, char **answer);

struct view {
    const char *words;
    print_fn *print; /* in place of a table, or of field after field */
    run_fn *run;     /* in place of run_command() */
    const struct folding *folding;
    bool tells_as_it_goes; /* its notes say what to do now, so none may wait to be folded */
};

extern const struct folding journal_folding;

/* Its functions are NULL for a command that has none. */
const struct view *find_view(const char *words);
/* Calls the command, and commits it if it is a change. */
run_fn run_command;

print_fn print_access, print_adoption, print_anchor, print_backup, print_bench, print_check,
    print_doctor, print_history, print_transaction, print_users, print_who, print_recovery,
    print_restore, print_restored, print_runs, print_snapshots, print_setting, print_settings,
    print_status, print_term, print_top, print_use, print_verification, print_why;
run_fn run_adopt, run_audit_access, run_bench, run_init, run_passwd, run_top;

/* Prints ok, skip, warn or fail in its colour, four columns wide. */
void print_grade(const char *status);
/* Prints the findings that have this status, with the hosts that share one folded. */
void print_findings(const struct call *call, const json_t *findings, const char *status,
                    bool with_fixes);
