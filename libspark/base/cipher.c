/* scrypt, and AES-256-GCM as MAGIC, nonce, text and tag. Old backups depend on every number here.
 */
#include "base/cipher.h"

#include <openssl/evp.h>
#include <openssl/rand.h>

#define MAGIC "sparklab encrypted 1\n"

enum {
    KEY_SIZE = 32,
    NONCE_SIZE = 12,
    TAG_SIZE = 16,
    MAGIC_SIZE = sizeof(MAGIC) - 1,
    CHUNK_SIZE = 1 << 16,
    SCRYPT_N = 1 << 16,
    SCRYPT_R = 8,
    SCRYPT_MEMORY = 128 << 20,
};

spark_status key_derive(const char *password, const char *purpose, char key[DIGEST_TEXT_SIZE],
                        struct error *error)
{
    unsigned char bytes[KEY_SIZE];
    bool is_done =
        EVP_PBE_scrypt(password, strlen(password), (const unsigned char *)purpose, strlen(purpose),
                       SCRYPT_N, SCRYPT_R, 1, SCRYPT_MEMORY, bytes, sizeof(bytes)) &&
        OPENSSL_buf2hexstr_ex(key, DIGEST_TEXT_SIZE, NULL, bytes, sizeof(bytes), '\0');

    explicit_bzero(bytes, sizeof(bytes));
    return is_done ? SPARK_OK : fail(error, SYSTEM_ERROR, "cannot derive a key from the password");
}

static void context_free(EVP_CIPHER_CTX **context)
{
    EVP_CIPHER_CTX_free(*context);
}

static bool begin(EVP_CIPHER_CTX *context, const char *key, const void *nonce, bool encrypts)
{
    unsigned char bytes[KEY_SIZE];
    size_t length = 0;
    bool is_done = context && OPENSSL_hexstr2buf_ex(bytes, sizeof(bytes), &length, key, '\0') &&
                   length == KEY_SIZE &&
                   EVP_CipherInit_ex(context, EVP_aes_256_gcm(), NULL, bytes, nonce, encrypts);

    explicit_bzero(bytes, sizeof(bytes));
    return is_done;
}

static bool pass_through(EVP_CIPHER_CTX *context, const char *bytes, size_t length,
                         struct buffer *out)
{
    unsigned char chunk[CHUNK_SIZE];
    bool is_sound = true;
    int count = 0;

    for (size_t done = 0; is_sound && done < length; done += CHUNK_SIZE) {
        is_sound = EVP_CipherUpdate(context, chunk, &count, (const unsigned char *)bytes + done,
                                    length - done < CHUNK_SIZE ? (int)(length - done) : CHUNK_SIZE);
        buffer_add_bytes(out, chunk, is_sound ? (size_t)count : 0);
    }
    is_sound = is_sound && EVP_CipherFinal_ex(context, chunk, &count);
    explicit_bzero(chunk, sizeof(chunk));
    return is_sound;
}

spark_status cipher_encrypt(const char *key, const struct buffer *plain, struct buffer *out,
                            struct error *error)
{
    CLEANUP(context_free) EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    unsigned char nonce[NONCE_SIZE], tag[TAG_SIZE];

    if (RAND_bytes(nonce, sizeof(nonce)) != 1 || !begin(context, key, nonce, true))
        return fail(error, SYSTEM_ERROR, "cannot encrypt");
    buffer_add(out, MAGIC);
    buffer_add_bytes(out, nonce, sizeof(nonce));
    if (!pass_through(context, plain->data, plain->length, out) ||
        EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_GET_TAG, TAG_SIZE, tag) != 1)
        return fail(error, SYSTEM_ERROR, "cannot encrypt");
    buffer_add_bytes(out, tag, sizeof(tag));
    return buffer_check(out, error);
}

spark_status cipher_decrypt(const char *key, const struct buffer *encrypted, struct buffer *out,
                            struct error *error)
{
    CLEANUP(context_free) EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    const char *nonce = after_prefix(buffer_text(encrypted), MAGIC);
    size_t frame = MAGIC_SIZE + NONCE_SIZE + TAG_SIZE;

    if (!nonce || encrypted->length < frame || !begin(context, key, nonce, false) ||
        EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG, TAG_SIZE,
                            encrypted->data + encrypted->length - TAG_SIZE) != 1 ||
        !pass_through(context, nonce + NONCE_SIZE, encrypted->length - frame, out))
        return fail(error, BAD_FILE, "it was encrypted with another password, or has been changed");
    return buffer_check(out, error);
}
