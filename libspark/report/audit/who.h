/* Who could reach an export or a home. */
#pragma once

#include "store/db.h"

struct question {
    int64_t export_id; /* one of these two is 0 */
    int64_t home_of;
    int64_t since, until; /* until is not included */
};

/* Appends a row for each person and each period with one mode. Call it inside a snapshot. */
MUST_USE spark_status who_could(spark_lab *lab, const struct question *question, json_t *rows);
