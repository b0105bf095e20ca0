/* Enrols a server, and records what was not given but could be detected. */
#pragma once

#include "jobs/enroll/host.h"

/*
 * Makes the first contact, which changes no record; `list` gets its one entry. `backend` is NULL to
 * detect it. Symbolic links in `root` are resolved.
 */
MUST_USE spark_status server_contact(spark_lab *lab, const struct host *host, const char *backend,
                                     struct buffer *root, const spark_option *options,
                                     enrollments *list);
MUST_USE spark_status server_record_contact(spark_lab *lab, struct effects *effects, const struct enrollment *enrollment);
/* Makes these, each ADDRESS/PREFIX, the server's only targets. */
MUST_USE spark_status server_set_targets(spark_lab *lab, int64_t id, const strings *targets);
