/* Kerberos credentials for a GSSAPI bind. */
#pragma once

#include <gssapi/gssapi.h>
#include <krb5.h>

#include "base/error.h"

struct ticket;

/*
 * Logs in from a keytab into a cache in memory, as `principal` or else as the keytab's first. With
 * no keytab, finds the caller's ticket. Close the ticket after a failure too.
 */
spark_status ticket_open(const char *keytab, const char *principal, struct ticket **ticket,
                         struct error *error);
void ticket_close(struct ticket **ticket);
/* Gets the ticket for ldap/HOST ahead of SASL, which would hide why that failed. */
spark_status ticket_request_service(struct ticket *ticket, const char *host, struct error *error);
/* For SASL, once a service was requested. They belong to the ticket. */
gss_cred_id_t ticket_credentials(const struct ticket *ticket);
/* Whether the KDC's clock is further from this machine's than servers allow. */
bool ticket_is_skewed(const struct ticket *ticket);
/* Seconds by which the KDC's clock is ahead. */
int64_t ticket_clock_offset(const struct ticket *ticket);
/* When the keytab's principal or its key expires; 0 for never. */
int64_t ticket_key_ends_at(const struct ticket *ticket);
/* Whether ticket_open() failed because no KDC answered. */
bool ticket_lacks_kdc(const struct ticket *ticket);
const char *ticket_principal(const struct ticket *ticket);

/* Says why a principal could not log in, and what to do. `keytab` is "" for the caller's ticket. */
spark_status kerberos_failed(krb5_context context, krb5_error_code code, const char *principal,
                             const char *keytab, struct error *error);
