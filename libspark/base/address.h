/* Network addresses: IPv4 and IPv6, subnets, and MACs. */
#pragma once

#include "base/error.h"

enum {
    ADDRESS_TEXT_SIZE = 46,
    MAC_TEXT_SIZE = 18,
};

struct address {
    char text[ADDRESS_TEXT_SIZE]; /* in the canonical spelling, without the prefix */
    unsigned char bytes[16];
    bool is_ipv6;
    int prefix; /* -1 when none was written */
};

/* Reads ADDRESS or ADDRESS/PREFIX. The address must be one that a single host can have. */
spark_status address_parse(const char *text, struct address *address, struct error *error);
bool address_in_subnet(const struct address *address, const struct address *subnet);
/* An IP address without a prefix, or a host name. */
spark_status check_host_address(const char *text, struct error *error);
/* Reads any usual spelling and writes aa:bb:cc:dd:ee:ff. */
spark_status mac_parse(const char *text, char mac[MAC_TEXT_SIZE], struct error *error);
