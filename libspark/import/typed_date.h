/* Days as people type them: 2026/08/24, 24.08.2026, 24 Aug 2026, August 24, 2026, 8/24/2026. */
#pragma once

#include "base/date.h"

/* As date_parse(), which reads all other forms. 01/02/2026 could be two days, and is refused. */
MUST_USE spark_status typed_date_parse(const char *text, enum day_edge edge, const char *timezone,
                                       int64_t now, int64_t *time, struct error *error);
