#include "base/address.h"

#include <arpa/inet.h>
#include <ctype.h>

#include "base/names.h"
#include "base/text.h"

static bool names_one_host(const struct address *address)
{
    static const unsigned char unspecified[16];

    if (address->is_ipv6)
        return memcmp(address->bytes, unspecified, 16) != 0 && address->bytes[0] != 0xff;
    return address->bytes[0] != 0 && address->bytes[0] < 224;
}

spark_status address_parse(const char *text, struct address *address, struct error *error)
{
    size_t length = strcspn(text, "/");
    int family = memchr(text, ':', length) ? AF_INET6 : AF_INET;
    int64_t prefix = -1;

    *address = (struct address){.is_ipv6 = family == AF_INET6};
    if (length < sizeof(address->text))
        memcpy(address->text, text, length);
    if (inet_pton(family, address->text, address->bytes) != 1 || !names_one_host(address) ||
        !inet_ntop(family, address->bytes, address->text, sizeof(address->text)))
        return fail(error, BAD_VALUE,
                    "bad address '%s': give one host's IP address, such as 10.0.0.11", text);
    if (text[length])
        TRY(parse_number("prefix length", text + length + 1, 1, address->is_ipv6 ? 128 : 32,
                         &prefix, error));
    address->prefix = (int)prefix;
    return SPARK_OK;
}

bool address_in_subnet(const struct address *address, const struct address *subnet)
{
    if (address->is_ipv6 != subnet->is_ipv6 || subnet->prefix < 0)
        return false;

    size_t whole = (size_t)subnet->prefix / 8;
    int rest = subnet->prefix % 8;
    return memcmp(address->bytes, subnet->bytes, whole) == 0 &&
           (!rest || (address->bytes[whole] ^ subnet->bytes[whole]) >> (8 - rest) == 0);
}

spark_status check_host_address(const char *text, struct error *error)
{
    struct address address;

    if (strchr(text, '@'))
        return fail(error, BAD_VALUE,
                    "bad address '%.100s': give only the host, and the account with --ssh-user",
                    text);
    if (strchr(text, '.') && strchr(text, '-') && !text[strspn(text, "0123456789.-")])
        return fail(error, BAD_VALUE,
                    "bad address '%.100s': a range goes in brackets, as in 10.0.0.[11-20]", text);
    if (text[strspn(text, "0123456789./")] && !strchr(text, ':'))
        return check_host_name(text, error);
    TRY(address_parse(text, &address, error));
    if (address.prefix >= 0)
        return fail(error, BAD_VALUE, "bad address '%s': give it without a prefix length", text);
    return SPARK_OK;
}

spark_status mac_parse(const char *text, char mac[MAC_TEXT_SIZE], struct error *error)
{
    const char *at = text;
    size_t used = 0;

    for (; *at && used < MAC_TEXT_SIZE - 1; at++) {
        if (used % 3 == 2 && strchr(":-. ", *at))
            continue;
        if (!isxdigit((unsigned char)*at))
            break;
        if (used % 3 == 2)
            mac[used++] = ':';
        mac[used++] = (char)tolower((unsigned char)*at);
    }
    mac[used] = '\0';
    if (*at || used != MAC_TEXT_SIZE - 1)
        return fail(error, BAD_VALUE,
                    "bad MAC address '%s': give six pairs of digits, such as 4c:bb:47:2a:00:01",
                    text);
    return SPARK_OK;
}
