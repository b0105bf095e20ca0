/* What the Kerberos settings come to. */
#pragma once

#include "base/settings.h"
#include "store/model.h"

enum keytab_source {
    KEYTABS_NONE, /* no realm is set */
    KEYTABS_SITE,
    KEYTABS_KADMIN,
    KEYTABS_ADCLI,
};

enum keytab_source keytab_source(const struct settings *settings);
/* Appends the DNS domain of the hosts' principals, which is also the domain of NFSv4 names. */
void kerberos_domain(const struct settings *settings, struct buffer *domain);
/* A machine has one keytab, so a node that is also a server goes by the server's principals. */
const struct host *keytab_holder(const struct host *host);
/* Appends the FQDN in the host's principals. */
void host_kerberos_name(const struct settings *settings, const struct host *host, struct buffer *name);
