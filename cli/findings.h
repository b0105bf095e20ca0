/* Shows what doctor and bench have found. */
#pragma once

#include "command.h"

/* Prints ok, skip, warn or fail in its colour, four columns wide. */
void print_grade(const char *status);
/* Prints the findings that have this status, with the hosts that share one folded. */
void print_findings(const json_t *findings, const char *status, bool with_fixes);
