/* A limit given as a count or as a share: "5" or "20%". */
#pragma once

#include "base/error.h"

struct limit {
    int64_t value;
    bool is_percent;
};

spark_status limit_parse(const char *text, struct limit *limit, struct error *error);
bool limit_allows(const struct limit *limit, int64_t count, int64_t total);
