/* Keys that follow from a password, and encryption that also shows any change. */
#pragma once

#include "base/digest.h"

/* Slow on purpose. The key for one purpose tells nothing of that for another. */
spark_status key_derive(const char *password, const char *purpose, char key[DIGEST_TEXT_SIZE],
                        struct error *error);
/* These append. `key` is one of the above. */
spark_status cipher_encrypt(const char *key, const struct buffer *plain, struct buffer *out,
                            struct error *error);
/* BAD_FILE for another key, or bytes that were changed. `out` is then not to be used. */
spark_status cipher_decrypt(const char *key, const struct buffer *encrypted, struct buffer *out,
                            struct error *error);
