/* SHA-256 and random identifiers, as lower-case hexadecimal. */
#pragma once

#include "base/buffer.h"

enum {
    DIGEST_TEXT_SIZE = 65,
    RANDOM_ID_SIZE = 33,
};

spark_status digest_buffer(const struct buffer *content, char digest[DIGEST_TEXT_SIZE],
                           struct error *error);
/* Reads a file of any size, and now and then tells `progress` how many of its bytes are done. */
spark_status digest_file(const char *path, void (*progress)(void *, size_t done, size_t total),
                         void *data, char digest[DIGEST_TEXT_SIZE], struct error *error);
spark_status random_id(char id[RANDOM_ID_SIZE], struct error *error);

/* For many digests in a row: it keeps what libcrypto would look up and allocate for each. */
struct digester {
    struct evp_md_ctx_st *context;
    unsigned char bytes[DIGEST_TEXT_SIZE / 2]; /* of the last digest */
};

spark_status digest_next(struct digester *digester, const struct buffer *content,
                         char digest[DIGEST_TEXT_SIZE], struct error *error);
void digester_free(struct digester *digester);
