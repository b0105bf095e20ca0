/* The files of db/ and templates/, compiled in by build-aux/embed. */
#pragma once

struct embedded_file {
    const char *name; /* such as "db/009-schema.sql" */
    const char *text;
};

/* Sorted by name, and ended by an entry without one. */
extern const struct embedded_file embedded_files[];
