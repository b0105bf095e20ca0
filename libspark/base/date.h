/* Times are milliseconds since 1970 in UTC; 0 stands for none. */
#pragma once

#include "base/buffer.h"

#define MS_PER_DAY ((int64_t)24 * 60 * 60 * 1000)

enum {
    DATE_TEXT_SIZE = 40
};

/* Which moment a bare date means. The end of a day is the start of the next. */
enum day_edge {
    DAY_START,
    DAY_END,
};

int64_t date_now(void);
/* For deadlines: it never jumps. */
int64_t monotonic_ms(void);

/*
 * Reads a day (2027-03-19, 2027/03/19, 19.03.2027, 19 Mar 2027, March 19th, 2027 or 3/19/2027), RFC
 * 3339, or a distance from `now` such as +14d or -2h (s, min, h, d, w). 01/02/2027 could be two
 * days, and is refused. Without an offset, a date is in `timezone`, or in the machine's for "".
 */
spark_status date_parse(const char *text, enum day_edge edge, const char *timezone, int64_t now,
                        int64_t *time, struct error *error);
/* Refuses a local time that the clocks skip or repeat. The text has passed date_parse(). */
spark_status date_check_unique(const char *text, const char *timezone, struct error *error);
/* RFC 3339 in UTC, to the second. Returns `out`. */
const char *date_format(int64_t time, char out[DATE_TEXT_SIZE]);
/* Appends the text, with each word that date_format() made as a local time that date_parse() reads.
 */
void dates_localise(const char *text, const char *timezone, struct buffer *out);
spark_status timezone_check(const char *name, struct error *error);
