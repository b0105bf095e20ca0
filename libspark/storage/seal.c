#include "storage/seal.h"

#include <arpa/inet.h>
#include <inttypes.h>

#include "base/digest.h"

enum {
    SEAL_DIGITS = 15, /* so that a seal is a positive number */
};

static const uint8_t discard_prefix[8] = {1};

spark_status seal_of(const struct share *share, int64_t *seal, struct error *error)
{
    char digest[DIGEST_TEXT_SIZE];
    AUTO_BUFFER(rules);

    buffer_printf(&rules, "%s\n%s\n%s\n", share->path, share->label, share->security);
    EACH (client, &share->clients)
        buffer_printf(&rules, "%s %d %" PRId64 " %" PRId64 "\n", client->address, client->writable,
                      client->squash_uid, client->squash_gid);
    TRY(digest_buffer(&rules, digest, error));
    digest[SEAL_DIGITS] = '\0';
    *seal = strtoll(digest, NULL, 16);
    return SPARK_OK;
}

spark_status seals_add(integers *seals, const shares *list, struct error *error)
{
    int64_t seal;

    EACH (share, list) {
        TRY(seal_of(share, &seal, error));
        TRY(integers_add(seals, seal, error));
    }
    return SPARK_OK;
}

void seal_add_address(struct buffer *out, int64_t seal)
{
    buffer_add(out, "100:0:0:0");
    for (int shift = 48; shift >= 0; shift -= 16)
        buffer_printf(out, ":%" PRIx64, ((uint64_t)seal >> shift) & UINT16_MAX);
}

bool seal_parse(const char *listed, int64_t *seal)
{
    size_t length = strcspn(listed, "/");
    char text[INET6_ADDRSTRLEN] = "";
    uint8_t address[16];
    uint64_t number = 0;

    if (length >= sizeof(text) || (listed[length] && !streq(listed + length, "/128")))
        return false;
    memcpy(text, listed, length);
    if (inet_pton(AF_INET6, text, address) != 1 ||
        memcmp(address, discard_prefix, sizeof(discard_prefix)) != 0)
        return false;
    for (size_t i = sizeof(discard_prefix); i < sizeof(address); i++)
        number = number << 8 | address[i];
    *seal = (int64_t)number;
    return true;
}
