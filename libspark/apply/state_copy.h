/*
 * Keeps a copy of the controller's state on each server, for its backups. That is encrypted with a
 * key which no server has, since it gives root on every host.
 */
#pragma once

#include "store/lab.h"
#include "store/model.h"

/* To the servers that answered last time, and have an older one. A failure is a warning. */
void state_copy_send(spark_lab *lab, const struct model *model);
