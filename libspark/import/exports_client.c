#include "import/exports_client.h"

#include <arpa/inet.h>

#include "base/address.h"

/* A prefix from "24" or "255.255.255.0". -1 when it is bad, or is a mask with holes. */
static int read_prefix(const char *text, int family, int bits)
{
    unsigned char mask[16];
    size_t digits = strspn(text, "0123456789");
    int prefix = 0;

    if (digits && digits < 9 && !text[digits]) {
        prefix = (int)strtol(text, NULL, 10);
        return prefix <= bits ? prefix : -1;
    }
    if (inet_pton(family, text, mask) != 1)
        return -1;
    for (int bit = 0; bit < bits; bit++)
        if (mask[bit / 8] & 0x80 >> bit % 8 && prefix++ != bit)
            return -1;
    return prefix;
}

static spark_status describe_network(const char *client, struct buffer *network, bool *world,
                                     struct error *error)
{
    size_t length = strcspn(client, "/");
    int family = memchr(client, ':', length) ? AF_INET6 : AF_INET;
    int bits = family == AF_INET6 ? 128 : 32;
    int prefix = read_prefix(client + length + 1, family, bits);
    char text[ADDRESS_TEXT_SIZE] = "";
    unsigned char bytes[16];

    if (length < sizeof(text))
        memcpy(text, client, length);
    if (prefix < 0 || inet_pton(family, text, bytes) != 1)
        return fail(error, BAD_FILE,
                    "bad network '%.100s': write it as 10.0.0.0/24 or 10.0.0.0/255.255.255.0",
                    client);
    for (int bit = prefix; bit < bits; bit++)
        bytes[bit / 8] &= (unsigned char)~(0x80 >> bit % 8);
    buffer_printf(network, "%s/%d", inet_ntop(family, bytes, text, sizeof(text)), prefix);
    *world = prefix == 0;
    return SPARK_OK;
}

static enum exports_client_kind kind_of(const char *client)
{
    if (streq(client, "*"))
        return EXPORTS_ANYONE;
    if (after_prefix(client, "gss/"))
        return EXPORTS_KERBEROS;
    if (*client == '@')
        return EXPORTS_NETGROUP;

    char mark = client[strcspn(client, "*?[/")];
    return !mark ? EXPORTS_HOST : mark == '/' ? EXPORTS_NETWORK : EXPORTS_WILDCARD;
}

spark_status exports_client_describe(const char *client, struct exports_entry *entry,
                                     struct error *error)
{
    AUTO_BUFFER(network);

    client = *client ? client : "*";
    entry->kind = kind_of(client);
    entry->world =
        entry->kind == EXPORTS_KERBEROS || (strchr(client, '*') && !client[strspn(client, "*.")]);
    if (entry->kind == EXPORTS_NETWORK)
        TRY(describe_network(client, &network, &entry->world, error));
    entry->client = strdup(client);
    entry->network = buffer_take(&network);
    return entry->client && entry->network ? SPARK_OK : fail_memory(error);
}
