/* People's SSH public keys, as they send them. */
#pragma once

#include "base/vector.h"

/* The first thing in a text that is no usable key. */
struct key_reading {
    size_t bad_line; /* 0 if there is none */
    char *cause;     /* safe for a terminal; or NULL */
};

void key_reading_free(struct key_reading *reading);

/*
 * Appends every usable key as a line of authorized_keys(5), with its options. The text may have
 * such lines, also wrapped or run together, and the blocks of RFC 4716. A key that follows a line
 * which cannot be read is not usable.
 */
spark_status keys_read(const char *text, strings *keys, struct key_reading *reading,
                       struct error *error);
/* Whether the text is meant as a key, be it whole and public or not. */
bool looks_like_key(const char *text);
/* Whether two lines that keys_read() gave hold one key, whatever their options and comments. */
bool same_key(const char *a, const char *b);
