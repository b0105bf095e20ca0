/* The sign-off sheet of a benchmark. */
#pragma once

#include "store/lab.h"

MUST_USE spark_status bench_check_sheet_path(spark_lab *lab, const char *path);
MUST_USE spark_status bench_write_sheet(spark_lab *lab, const json_t *report, const char *path);
