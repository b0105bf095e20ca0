/* The periods of which the events say less than they should. */
#pragma once

#include "report/audit/filter.h"

/*
 * Fills the temporary table `gaps` (id, time, until, source, host, node, export, detail) with those
 * that could hide something which the filter asks for. The events must be attached.
 */
MUST_USE spark_status gaps_find(spark_lab *lab, const struct filter *filter);
