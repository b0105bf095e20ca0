/* The parts of enrolling nodes that reimaging and replacing use too. */
#pragma once

#include "jobs/enroll/host.h"

/* Runs the enrolment script, and renews cloned host keys and machine-ids. */
MUST_USE spark_status nodes_contact(spark_lab *lab, enrollments *list, const spark_option *options);
/* Starts a change if none is open. A node that must be refused gets its failure set instead. */
MUST_USE spark_status node_record_enrollment(spark_lab *lab, struct effects *effects, struct enrollment *enrollment,
                                             bool reinstalled);
/* A reported value, if it is plain text. */
const char *enrollment_fact(const struct enrollment *enrollment, const char *name);

/*
 * Gives new host keys and machine-ids to the nodes that share theirs with another host. Since that
 * cannot be undone, it commits what it has done to nodes that were enrolled before.
 */
MUST_USE spark_status renew_clones(spark_lab *lab, enrollments *list);
