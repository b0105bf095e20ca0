/* The recorded images. */
#pragma once

#include "store/lab.h"

/*
 * The image of this name, or for NULL the newest that suits the node; 0 if there is none. One that
 * is named must suit the node's vendor, and for a network boot have an installer.
 */
MUST_USE spark_status image_choose(spark_lab *lab, const char *name, int64_t node_id, bool boots,
                                   int64_t *id);
/* SPARK_REFUSED if one of its files has changed since it was added. */
MUST_USE spark_status image_verify(spark_lab *lab, int64_t id);
/* The BusyBox command that turns a golden image into the disk's bytes. */
MUST_USE spark_status image_unpacker(spark_lab *lab, const char *path, const char **command);
