/* What the headers of a roster mean. */
#pragma once

#include "import/table.h"

enum roster_meaning {
    MEANS_LOGIN,
    MEANS_EMAIL,
    MEANS_ID,
    MEANS_LOGIN_OR_ID, /* only the values can tell */
    MEANS_NAME,
    MEANS_FIRST_NAME,
    MEANS_LAST_NAME,
    MEANS_ROLE,
    MEANS_ENROLMENT,
    MEANS_SOME_STATUS, /* of enrolment, or of something else */
    MEANS_LEFT,        /* a flag or a date that is set for those who left */
    MEANING_COUNT,
};

enum {
    LAYOUT_VALUES = 8
};

/* One system's export. All text is as in the file; case, spaces and punctuation do not matter. */
struct roster_layout {
    const char *headers[MEANING_COUNT];  /* a roster that has all of these has this layout */
    const char *enrolled[LAYOUT_VALUES]; /* values under MEANS_ENROLMENT, beside the usual words */
    const char *dropped[LAYOUT_VALUES];
    const char *staff[LAYOUT_VALUES]; /* likewise under MEANS_ROLE */
};

extern const struct vocabulary roster_vocabulary;

/* The layout of a header, or one without any headers or values. */
const struct roster_layout *roster_layout_of(const struct table *table,
                                             const struct table_row *header);
/* MEANING_COUNT for a header that is not known. Of two with one meaning, the lower rank is better.
 */
enum roster_meaning roster_header_meaning(const struct roster_layout *layout, const char *header,
                                          size_t *rank);
bool roster_value_is(const char *text, const char *const values[LAYOUT_VALUES]);
