#include "base/digest.h"

#include <errno.h>
#include <openssl/sha.h>
#include <sys/random.h>

static void write_hex(const unsigned char *bytes, size_t count, char *out)
{
    static const char hex[] = "0123456789abcdef";

    for (size_t i = 0; i < count; i++) {
        *out++ = hex[bytes[i] >> 4];
        *out++ = hex[bytes[i] & 15];
    }
    *out = '\0';
}

spark_status digest_buffer(const struct buffer *content, char digest[DIGEST_TEXT_SIZE],
                           struct error *error)
{
    unsigned char bytes[SHA256_DIGEST_LENGTH];

    TRY(buffer_check(content, error));
    if (!SHA256((const unsigned char *)buffer_text(content), content->length, bytes))
        return fail(error, SPARK_FAILED, "libcrypto cannot compute SHA-256");
    write_hex(bytes, sizeof(bytes), digest);
    return SPARK_OK;
}

spark_status random_id(char id[RANDOM_ID_SIZE], struct error *error)
{
    unsigned char bytes[RANDOM_ID_SIZE / 2];

    if (getrandom(bytes, sizeof(bytes), 0) != (ssize_t)sizeof(bytes))
        return fail(error, SPARK_FAILED, "cannot get random bytes: %s", strerror(errno));
    write_hex(bytes, sizeof(bytes), id);
    return SPARK_OK;
}
