/* The sign-off sheet of a benchmark. */
#pragma once

#include "store/lab.h"

spark_status bench_check_sheet_path(spark_lab *lab, const char *path);
spark_status bench_write_sheet(spark_lab *lab, const json_t *report, const char *path);
