/* INI files as people write them, read with inih. */
#pragma once

#include "base/error.h"

struct ini_entry {
    const char *section; /* trimmed, in the case written */
    const char *name;    /* trimmed and in lower case; NULL for the line that opens a section */
    const char *value;   /* trimmed, and without a pair of quotes around it */
    int line;
};

typedef spark_status (*ini_visitor)(const struct ini_entry *entry, void *data, struct error *error);

/*
 * Visits the sections and entries of decoded text. Lines that start with # or ; are comments, and
 * so is the rest of a line after " # " or " ; ". Errors come back with "origin:line: " before them.
 */
MUST_USE spark_status ini_visit(const char *origin, const char *text, ini_visitor visitor,
                                void *data, struct error *error);
