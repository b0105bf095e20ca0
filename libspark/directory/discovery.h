/* Finds a domain's LDAP servers in DNS. */
#pragma once

#include <arpa/nameser.h>

#include "base/vector.h"

struct srv_record {
    unsigned priority;
    unsigned weight;
    unsigned port;
    char host[NS_MAXDNAME];
};

/* Appends the URIs of the domain's SRV records, in the order to try them. */
spark_status discover_servers(const char *domain, strings *uris, struct error *error);
/* Orders records as RFC 2782 says: by priority, and within one by a draw that favours weight. */
void srv_order(struct srv_record *records, size_t count);
