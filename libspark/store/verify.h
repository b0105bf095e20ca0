#pragma once

#include "store/lab.h"

/* Makes the view present_facts of every watched row. It lasts as long as the snapshot. */
MUST_USE spark_status facts_view_create(spark_lab *lab);
