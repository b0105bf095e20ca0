#include "directory/realm_keys.h"

#include <inttypes.h>
#include <kdb.h>
#include <openssl/evp.h>

#define KEYTAB_MAGIC "\x05\x02"
/* Every kernel with Kerberos has it, and any bytes are a key of it. */
#define KEY_TYPE ENCTYPE_AES256_CTS_HMAC_SHA1_96

enum {
    KEY_SIZE = 32,
    SEALED_KEY_SIZE = 60,
    MAGIC_SIZE = 2,
};

struct key {
    unsigned char bytes[KEY_SIZE];
};

static void key_free(struct key *key)
{
    explicit_bzero(key->bytes, sizeof(key->bytes));
}

void realm_keys_free(struct realm_keys *keys)
{
    EVP_MAC_CTX_free(keys->mac);
    keys->mac = NULL;
}

static spark_status take_secret(struct realm_keys *keys, struct error *error)
{
    const OSSL_PARAM digest[] = {OSSL_PARAM_utf8_string("digest", "SHA256", strlen("SHA256")),
                                 OSSL_PARAM_END};

    if (!*keys->secret)
        return fail(error, NO_PERMISSION, "the secret of the lab's realm cannot be read");

    EVP_MAC *mac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    keys->mac = mac ? EVP_MAC_CTX_new(mac) : NULL;
    EVP_MAC_free(mac);
    if (keys->mac &&
        EVP_MAC_init(keys->mac, (const unsigned char *)keys->secret, strlen(keys->secret), digest))
        return SPARK_OK;
    realm_keys_free(keys);
    return fail(error, SYSTEM_ERROR, "libcrypto has no HMAC with SHA-256");
}

static spark_status derive(struct realm_keys *keys, const char *name, int64_t version,
                           struct key *key, struct error *error)
{
    const uint64_t number = htobe64((uint64_t)version);
    size_t length;

    if (!keys->mac)
        TRY(take_secret(keys, error));
    if (!EVP_MAC_init(keys->mac, NULL, 0, NULL) ||
        !EVP_MAC_update(keys->mac, (const unsigned char *)&number, sizeof(number)) ||
        !EVP_MAC_update(keys->mac, (const unsigned char *)name, strlen(name)) ||
        !EVP_MAC_final(keys->mac, key->bytes, &length, KEY_SIZE))
        return fail(error, SYSTEM_ERROR, "cannot make the key of %s", name);
    return SPARK_OK;
}

static int64_t oldest_version(const struct principal *principal)
{
    return principal->version - (principal->keeps_previous && principal->version > 1);
}

static void add_integer(struct buffer *out, uint64_t number, int size)
{
    const uint64_t bytes = htobe64(number);

    buffer_add_bytes(out, (const char *)(&bytes + 1) - size, (size_t)size);
}

static void add_counted(struct buffer *out, const void *bytes, size_t length)
{
    add_integer(out, length, 2);
    buffer_add_bytes(out, bytes, length);
}

void keytab_add_entry(struct buffer *keytab, const struct keytab_entry *entry)
{
    buffer_add(keytab, keytab->length ? "" : KEYTAB_MAGIC);
    add_integer(keytab, entry->length, 4);
    buffer_add_bytes(keytab, entry->bytes, entry->length);
}

spark_status keytab_add(struct buffer *keytab, struct realm_keys *keys, struct principal principal,
                        struct error *error)
{
    const char *slash = strchr(principal.name, '/');
    AUTO(key, key);

    for (int64_t version = oldest_version(&principal); version <= principal.version; version++) {
        AUTO_BUFFER(entry);
        TRY(derive(keys, principal.name, version, &key, error));
        add_integer(&entry, slash ? 2 : 1, 2);
        add_counted(&entry, keys->realm, strlen(keys->realm));
        add_counted(&entry, principal.name, strcspn(principal.name, "/"));
        if (slash)
            add_counted(&entry, slash + 1, strlen(slash + 1));
        add_integer(&entry, KRB5_NT_PRINCIPAL, 4);
        add_integer(&entry, 0, 4); /* no time, so that the same keys give the same file */
        add_integer(&entry, (uint64_t)version, 1);
        add_integer(&entry, KEY_TYPE, 2);
        add_counted(&entry, key.bytes, KEY_SIZE);
        add_integer(&entry, (uint64_t)version, 4);
        TRY(buffer_check(&entry, error));
        keytab_add_entry(keytab,
                         &(struct keytab_entry){.bytes = entry.data, .length = entry.length});
    }
    return buffer_check(keytab, error);
}

static uint32_t integer_at(const char *bytes, int size)
{
    uint32_t number = 0;

    while (size--)
        number = number << 8 | (unsigned char)*bytes++;
    return number;
}

/* The KDC's database has two bytes for it. */
int64_t keytab_entry_version(const struct keytab_entry *entry)
{
    return integer_at(entry->bytes + entry->length - 2, 2);
}

/* Gives what follows it, or NULL if it runs past the end. */
static const char *read_counted(const char *at, const char *end, char text[256])
{
    size_t length = at && end - at >= 2 ? integer_at(at, 2) : SIZE_MAX;

    if (length == SIZE_MAX || length > (size_t)(end - at - 2))
        return NULL;
    (void)snprintf(text, 256, "%.*s", length < 256 ? (int)length : 0, at + 2);
    return at + 2 + length;
}

bool keytab_next(const char *keytab, size_t length, struct keytab_entry *entry)
{
    const char *end = keytab + length;
    const char *at = entry->bytes ? entry->bytes + entry->length : keytab + MAGIC_SIZE;

    *entry = (struct keytab_entry){.bytes = length ? NULL : end};
    if (length < MAGIC_SIZE || memcmp(keytab, KEYTAB_MAGIC, MAGIC_SIZE) != 0)
        return false;
    /* A negative size is that of a deleted entry, and zero ends the file. */
    for (int64_t size; end - at >= 4 && (size = (int32_t)integer_at(at, 4)); at += 4 - size) {
        if (llabs(size) > end - at - 4)
            return false;
        if (size < 0)
            continue;

        const char *last = at + 4 + size;
        if (size < 2 ||
            !read_counted(read_counted(at + 6, last, entry->realm), last, entry->service))
            return false;
        entry->bytes = at + 4;
        entry->length = (size_t)size;
        return true;
    }
    entry->bytes = end;
    return false;
}

struct master_key {
    krb5_key key;
};

static void master_key_free(struct master_key *master)
{
    krb5_k_free_key(NULL, master->key);
}

/* In the database, a key is its length and then itself under the master key. */
static spark_status add_sealed(struct buffer *out, krb5_key master, struct key *key,
                               struct error *error)
{
    char sealed[SEALED_KEY_SIZE];
    char text[2 * SEALED_KEY_SIZE + 1];
    const krb5_data plain = {.length = KEY_SIZE, .data = (char *)key->bytes};
    krb5_enc_data cipher = {.ciphertext = {.length = sizeof(sealed), .data = sealed}};

    if (krb5_k_encrypt(NULL, master, 0, NULL, &plain, &cipher) != 0 ||
        !OPENSSL_buf2hexstr_ex(text, sizeof(text), NULL, (unsigned char *)sealed, sizeof(sealed),
                               0))
        return fail(error, SYSTEM_ERROR, "cannot encrypt a key of the lab's realm");
    buffer_printf(out, "%d\t%d\t%02x00%s\t", KEY_TYPE, 2 + SEALED_KEY_SIZE, KEY_SIZE, text);
    return SPARK_OK;
}

/* The keys are random, so preauthentication would only cost a round trip. */
static int attributes_of(const struct principal *principal)
{
    if (streq(principal->name, MASTER_PRINCIPAL))
        return KRB5_KDB_DISALLOW_ALL_TIX;
    return KRB5_KDB_DISALLOW_FORWARDABLE | KRB5_KDB_DISALLOW_PROXIABLE |
           KRB5_KDB_DISALLOW_RENEWABLE | KRB5_KDB_DISALLOW_DUP_SKEY |
           (principal->is_service ? 0 : KRB5_KDB_DISALLOW_SVR);
}

spark_status kdc_dump(struct buffer *out, struct realm_keys *keys,
                      const struct principal *principals, size_t count, struct error *error)
{
    AUTO(key, key);
    AUTO(master_key, master);

    TRY(derive(keys, MASTER_PRINCIPAL, 1, &key, error));
    if (krb5_k_create_key(
            NULL, &(krb5_keyblock){.enctype = KEY_TYPE, .length = KEY_SIZE, .contents = key.bytes},
            &master.key) != 0)
        return fail_memory(error);
    buffer_add(out, "kdb5_util load_dump version 7\n");
    for (const struct principal *one = principals; one < principals + count; one++) {
        buffer_printf(
            out, "princ\t%d\t%zu\t0\t%" PRId64 "\t0\t%s@%s\t%d\t%" PRId64 "\t0\t0\t%d\t0\t0\t0\t",
            KRB5_KDB_V1_BASE_LENGTH, strlen(one->name) + 1 + strlen(keys->realm),
            one->version - oldest_version(one) + 1, one->name, keys->realm, attributes_of(one),
            one->lifetime, one->is_service /* an expired password keeps it from being a client */);
        for (int64_t version = one->version; version >= oldest_version(one); version--) {
            TRY(derive(keys, one->name, version, &key, error));
            buffer_printf(out, "1\t%" PRId64 "\t", version);
            TRY(add_sealed(out, master.key, &key, error));
        }
        buffer_add(out, "-1;\n");
    }
    return buffer_check(out, error);
}
