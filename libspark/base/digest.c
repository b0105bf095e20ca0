#include "base/digest.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <sys/random.h>
#include <sys/stat.h>

enum {
    BLOCK_SIZE = 1 << 20
};

static void write_hex(const unsigned char *bytes, size_t count, char *out)
{
    static const char hex[] = "0123456789abcdef";

    for (size_t i = 0; i < count; i++) {
        *out++ = hex[bytes[i] >> 4];
        *out++ = hex[bytes[i] & 15];
    }
    *out = '\0';
}

spark_status digest_next(struct digester *digester, const struct buffer *content,
                         char digest[DIGEST_TEXT_SIZE], struct error *error)
{
    const EVP_MD *algorithm = digester->context ? NULL : EVP_sha256();

    TRY(buffer_check(content, error));
    if (!digester->context && !(digester->context = EVP_MD_CTX_new()))
        return fail_memory(error);
    if (!EVP_DigestInit_ex2(digester->context, algorithm, NULL) ||
        !EVP_DigestUpdate(digester->context, buffer_text(content), content->length) ||
        !EVP_DigestFinal_ex(digester->context, digester->bytes, NULL))
        return fail(error, SYSTEM_ERROR, "libcrypto cannot compute SHA-256");
    write_hex(digester->bytes, sizeof(digester->bytes), digest);
    return SPARK_OK;
}

void digester_free(struct digester *digester)
{
    EVP_MD_CTX_free(TAKE(digester->context));
}

spark_status digest_buffer(const struct buffer *content, char digest[DIGEST_TEXT_SIZE],
                           struct error *error)
{
    AUTO(digester, digester);

    return digest_next(&digester, content, digest, error);
}

spark_status digest_file(const char *path, void (*progress)(void *, size_t done, size_t total),
                         void *data, char digest[DIGEST_TEXT_SIZE], struct error *error)
{
    CLEANUP(digester_free) struct digester digester = {.context = EVP_MD_CTX_new()};
    AUTO_FREE char *block = malloc(BLOCK_SIZE);
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    ssize_t count;

    if (file < 0 || fstat(file, &status) != 0)
        return fail(error, BAD_FILE, "cannot read %s: %s", path, strerror(errno));
    if (!digester.context || !block || !EVP_DigestInit_ex(digester.context, EVP_sha256(), NULL))
        return fail_memory(error);
    for (size_t done = 0; (count = TEMP_FAILURE_RETRY(read(file, block, BLOCK_SIZE))) != 0;) {
        if (count < 0)
            return fail(error, SYSTEM_ERROR, "cannot read %s: %s", path, strerror(errno));
        if (!EVP_DigestUpdate(digester.context, block, (size_t)count))
            return fail(error, SYSTEM_ERROR, "libcrypto cannot compute SHA-256");
        done += (size_t)count;
        progress(data, done, (size_t)status.st_size);
    }
    if (!EVP_DigestFinal_ex(digester.context, digester.bytes, NULL))
        return fail(error, SYSTEM_ERROR, "libcrypto cannot compute SHA-256");
    write_hex(digester.bytes, sizeof(digester.bytes), digest);
    return SPARK_OK;
}

spark_status random_id(char id[RANDOM_ID_SIZE], struct error *error)
{
    unsigned char bytes[RANDOM_ID_SIZE / 2];

    if (getrandom(bytes, sizeof(bytes), 0) != (ssize_t)sizeof(bytes))
        return fail(error, SYSTEM_ERROR, "cannot get random bytes: %s", strerror(errno));
    write_hex(bytes, sizeof(bytes), id);
    return SPARK_OK;
}
