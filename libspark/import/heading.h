/* Words compared as people mean them, and the headers of columns looked up by meaning. */
#pragma once

#include "base/macro.h"

enum {
    WORD_KEY_SIZE = 128
};

/* Letters and digits alone, in lower case and without accents: " E-Mail " gives "email". */
const char *word_key(const char *text, char key[WORD_KEY_SIZE]);
/* Whether a key is among patterns that spaces separate. Each may start or end with a *. */
bool key_matches(const char *key, const char *patterns);
bool word_matches(const char *text, const char *patterns);
bool same_word(const char *a, const char *b);

/* Of two headings with one meaning, the earlier in its vocabulary is the better. */
struct heading {
    const char *patterns;
    unsigned meaning; /* below 32 */
    bool identifies;  /* a row is a header only if it has such a heading */
};

struct table;
struct table_row;

struct vocabulary {
    const struct heading *headings; /* ended by an entry without patterns */
    const char *required;           /* a header that the user named; or NULL */
    bool spaces_separate;           /* values hold no spaces, so spaces may lay out the columns */
    /* Optional: knows a header as a whole, whatever its headings. */
    bool (*is_header)(const struct table *table, const struct table_row *row);
};

/* NULL when the text is no known heading. */
const struct heading *heading_find(const struct vocabulary *vocabulary, const char *text);
