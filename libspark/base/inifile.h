/*
 * INI files as people write them. inih cannot read these: its limit of 200 bytes to a line, and its
 * rules for comments and indents, are variables that the whole process shares.
 */
#pragma once

#include "base/error.h"

struct ini_entry {
    const char *section; /* trimmed, in the case written */
    const char *name;    /* trimmed and in lower case; NULL for the line that opens a section */
    const char *value;   /* trimmed, and without a pair of quotes around it */
    int line;
};

typedef spark_status (*ini_callback)(const struct ini_entry *entry, void *data,
                                     struct error *error);

/*
 * Calls `each` for the sections and entries of decoded text. Lines that start with # or ; are
 * comments, and so is the rest of a line after " # " or " ; ". Errors come back with "origin:line:
 * " before them.
 */
spark_status ini_each(const char *origin, const char *text, ini_callback each, void *data,
                      struct error *error);
