/* The schema in db/: makes it, upgrades to it, and compares a lab with it. */
#pragma once

#include "store/lab.h"

/* The text of a file such as "db/events.sql". */
const char *schema_text(const char *name);
/* Runs the files db/NNN-name.sql that the records lack, after a backup. */
spark_status schema_upgrade(spark_lab *lab);
/* Adds the name of each table, index, view and trigger that is not as in a new lab. */
spark_status schema_differences(spark_lab *lab, bool has_events, strings *names);
/*
 * Appends a definition without its comments and line breaks. SQLite keeps those as they were when
 * the lab was made, and they differ between releases.
 */
void schema_without_layout(const char *sql, struct buffer *out);
