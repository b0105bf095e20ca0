/* Adds to a search result, which never holds a person, a problem or an unusable id twice. */
#pragma once

#include "directory/person.h"

/* Takes a usable person out of the candidate; of another, records why not. */
spark_status search_result_admit(struct search_result *result, const char *dn,
                                 struct candidate *candidate, int64_t *position,
                                 struct error *error);
spark_status search_result_report(struct search_result *result, struct error *error,
                                  const char *format, ...) PRINTF(3);
/* Does nothing for a NULL id. */
spark_status search_result_mark_unusable(struct search_result *result, const char *id,
                                         struct error *error);
