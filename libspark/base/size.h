/* Sizes such as 500G, 1.5TiB or "2 TB". Every unit is a power of 1024, as in xfs_quota. */
#pragma once

#include "base/error.h"

enum {
    SIZE_TEXT_SIZE = 24
};

spark_status size_parse(const char *text, int64_t *bytes, struct error *error);
/* For people: 512B, 500G, 1.5T. Returns `out`. */
const char *size_format(int64_t bytes, char out[SIZE_TEXT_SIZE]);
