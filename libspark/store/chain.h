/*
 * Hash chains. A link's hash is the SHA-256 of its fields, the first of which is the hash before it
 * in hexadecimal. A field is written as "LENGTH:BYTES", and NULL as "-".
 */
#pragma once

#include "base/digest.h"
#include "store/rows.h"

/* The end of a chain. An empty one has the number 0 and the hash "". */
struct chain_head {
    int64_t number;
    char hash[DIGEST_TEXT_SIZE];
};

void chain_add_text(struct buffer *link, const char *text);
void chain_add_number(struct buffer *link, int64_t number);
/* Adds the first `count` columns of the row. */
void chain_add_columns(struct buffer *link, const struct rows *rows, int count);

/* NULL gives "", and what is too long for a hash is cut. */
void chain_copy_hash(char hash[DIGEST_TEXT_SIZE], const char *text);
