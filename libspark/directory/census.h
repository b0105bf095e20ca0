/* Adds to a census, which never holds a person, a problem or an unusable id twice. */
#pragma once

#include "directory/person.h"

/* Takes a usable person out of the candidate; of another, records why not. */
MUST_USE spark_status census_admit(struct census *census, const char *dn,
                                   struct candidate *candidate, int64_t *position,
                                   struct error *error);
MUST_USE spark_status census_report(struct census *census, struct error *error, const char *format,
                                    ...) PRINTF(3);
/* Does nothing for a NULL id. */
MUST_USE spark_status census_mark_unusable(struct census *census, const char *id,
                                           struct error *error);
