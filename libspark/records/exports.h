/* What other records need of exports. */
#pragma once

#include "store/lab.h"

/* Ends all access to an export and takes it off the list. Its folder stays. */
MUST_USE spark_status export_retire(spark_lab *lab, int64_t id);
