/* The recorded images. */
#pragma once

#include "store/reimages.sql.h"

/* SPARK_REFUSED if one of its files has changed since it was added. */
spark_status image_verify(spark_lab *lab, const struct image_row *image);
/* The BusyBox command that turns a golden image into the disk's bytes. */
spark_status image_unpacker(spark_lab *lab, const char *path, const char **command);
