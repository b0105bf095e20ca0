/* For many digests in a row: it keeps what libcrypto would look up and allocate for each. */
#pragma once

#include "base/digest.h"

struct digester {
    struct evp_md_ctx_st *context;
    unsigned char bytes[DIGEST_TEXT_SIZE / 2]; /* of the last digest */
};

MUST_USE spark_status digest_next(struct digester *digester, const struct buffer *content,
                                  char digest[DIGEST_TEXT_SIZE], struct error *error);
void digester_free(struct digester *digester);
