#include "directory/kerberos.h"

#include <errno.h>
#include <gssapi/gssapi_krb5.h>

enum {
    ALLOWED_SKEW_SECONDS = 300
};

struct ticket {
    krb5_context context;
    krb5_keytab keytab;
    krb5_ccache cache;
    krb5_principal client;
    const char *keytab_path;
    char *client_name;
    gss_cred_id_t credentials;
    krb5_error_code login_code;
    int64_t key_ends_at;
};

static const char *remedy_for(krb5_error_code code, bool has_keytab)
{
    switch (code) {
    case KRB5KRB_AP_ERR_SKEW:
    case KRB5_KDCREP_SKEW:
    case KRB5KRB_AP_ERR_TKT_NYV:
        return "the clocks of this machine and the KDC differ too much; set both by NTP";
    case KRB5KDC_ERR_C_PRINCIPAL_UNKNOWN:
        return "the KDC does not know this principal; check its spelling and realm, or have it created";
    case KRB5KDC_ERR_PREAUTH_FAILED:
    case KRB5KRB_AP_ERR_BAD_INTEGRITY:
        return "the keytab is stale: the principal's key has changed since; export a new keytab";
    case KRB5_KT_NOTFOUND:
    case KRB5_KT_END:
        return "the keytab has no key for it; see what it holds with klist -k";
    case KRB5KDC_ERR_CLIENT_REVOKED:
    case KRB5KDC_ERR_NAME_EXP:
    case KRB5KDC_ERR_KEY_EXP:
        return "the account is disabled, locked or expired; ask the realm's administrator";
    case KRB5_KDC_UNREACH:
    case KRB5_REALM_UNKNOWN:
    case KRB5_REALM_CANT_RESOLVE:
        return "no KDC of the realm answers; check that one is up, and named in /etc/krb5.conf or DNS";
    case KRB5KRB_AP_ERR_TKT_EXPIRED:
        return has_keytab
                   ? "the clocks of this machine and the KDC differ too much; set both by NTP"
                   : "the ticket has expired; run kinit, or set directory.keytab";
    default:
        return has_keytab ? "try it with kinit -k -t" : "run kinit, or set directory.keytab";
    }
}

spark_status kerberos_failed(krb5_context context, krb5_error_code code, const char *principal,
                             const char *keytab, struct error *error)
{
    const char *words = krb5_get_error_message(context, code);

    error_set(error, KERBEROS_FAILED, "cannot log in to Kerberos as %s%s%s (%s): %s", principal,
              *keytab ? " with " : "", keytab, words, remedy_for(code, *keytab));
    krb5_free_error_message(context, words);
    return SPARK_FAILED;
}

static krb5_error_code read_first_principal(struct ticket *ticket)
{
    krb5_kt_cursor cursor;
    krb5_keytab_entry entry;
    krb5_error_code code = krb5_kt_start_seq_get(ticket->context, ticket->keytab, &cursor);

    if (code)
        return code;
    code = krb5_kt_next_entry(ticket->context, ticket->keytab, &entry, &cursor);
    if (!code) {
        code = krb5_copy_principal(ticket->context, entry.principal, &ticket->client);
        krb5_free_keytab_entry_contents(ticket->context, &entry);
    }
    krb5_kt_end_seq_get(ticket->context, ticket->keytab, &cursor);
    return code;
}

static void note_expiry(krb5_context context, void *data, krb5_timestamp key,
                        krb5_timestamp account, krb5_boolean is_last_request)
{
    uint32_t first = !key || (account && (uint32_t)account < (uint32_t)key) ? account : key;

    (void)context;
    (void)is_last_request;
    ((struct ticket *)data)->key_ends_at = (int64_t)first * 1000;
}

static krb5_error_code log_in(struct ticket *ticket)
{
    krb5_get_init_creds_opt *options = NULL;
    krb5_creds credentials = {0};
    krb5_error_code code = krb5_cc_new_unique(ticket->context, "MEMORY", NULL, &ticket->cache);

    if (!code)
        code = krb5_get_init_creds_opt_alloc(ticket->context, &options);
    if (!code)
        code = krb5_get_init_creds_opt_set_out_ccache(ticket->context, options, ticket->cache);
    if (!code)
        code = krb5_get_init_creds_opt_set_expire_callback(ticket->context, options, note_expiry,
                                                           ticket);
    if (!code) {
        /* Active Directory answers in the account's own spelling. */
        krb5_get_init_creds_opt_set_canonicalize(options, 1);
        code = krb5_get_init_creds_keytab(ticket->context, &credentials, ticket->client,
                                          ticket->keytab, 0, NULL, options);
    }
    krb5_free_cred_contents(ticket->context, &credentials);
    krb5_get_init_creds_opt_free(ticket->context, options);
    return code;
}

static spark_status open_keytab(struct ticket *ticket, const char *principal, struct error *error)
{
    const char *path = ticket->keytab_path;

    if (access(path, R_OK) != 0)
        return fail(error, BAD_SETTING, "cannot read the keytab %s: %s; check directory.keytab",
                    path, strerror(errno));
    if (krb5_kt_resolve(ticket->context, path, &ticket->keytab) || read_first_principal(ticket))
        return fail(error, BAD_SETTING, "%s is not a keytab, or is empty; check directory.keytab",
                    path);
    if (*principal) {
        krb5_free_principal(ticket->context, TAKE(ticket->client));
        if (krb5_parse_name(ticket->context, principal, &ticket->client))
            return fail(error, BAD_SETTING, "bad directory.principal '%s': give NAME@REALM",
                        principal);
    }
    if (krb5_unparse_name(ticket->context, ticket->client, &ticket->client_name))
        return fail_memory(error);
    krb5_error_code code = ticket->login_code = log_in(ticket);
    return code ? kerberos_failed(ticket->context, code, ticket->client_name, path, error)
                : SPARK_OK;
}

static spark_status open_callers_cache(struct ticket *ticket, struct error *error)
{
    if (krb5_cc_default(ticket->context, &ticket->cache) ||
        krb5_cc_get_principal(ticket->context, ticket->cache, &ticket->client))
        return fail(error, KERBEROS_FAILED,
                    "there is no Kerberos ticket in %s; run kinit, or set directory.keytab",
                    krb5_cc_default_name(ticket->context));
    if (krb5_unparse_name(ticket->context, ticket->client, &ticket->client_name))
        return fail_memory(error);
    return SPARK_OK;
}

spark_status ticket_open(const char *keytab, const char *principal, struct ticket **ticket,
                         struct error *error)
{
    struct ticket *opened = *ticket = calloc(1, sizeof(**ticket));

    if (!opened)
        return fail_memory(error);
    opened->keytab_path = keytab;
    if (krb5_init_context(&opened->context))
        return fail(error, KERBEROS_FAILED,
                    "cannot start Kerberos; check the syntax of /etc/krb5.conf");
    return *keytab ? open_keytab(opened, principal, error) : open_callers_cache(opened, error);
}

void ticket_close(struct ticket **ticket)
{
    struct ticket *closing = TAKE(*ticket);

    if (closing && closing->context) {
        (void)gss_release_cred(&(OM_uint32){0}, &closing->credentials);
        if (closing->cache && closing->keytab)
            krb5_cc_destroy(closing->context, closing->cache);
        else if (closing->cache)
            krb5_cc_close(closing->context, closing->cache);
        if (closing->keytab)
            krb5_kt_close(closing->context, closing->keytab);
        krb5_free_principal(closing->context, closing->client);
        krb5_free_unparsed_name(closing->context, closing->client_name);
        krb5_free_context(closing->context);
    }
    free(closing);
}

spark_status ticket_request_service(struct ticket *ticket, const char *host, struct error *error)
{
    krb5_creds wanted = {0};
    krb5_creds *granted = NULL;
    krb5_error_code code = krb5_cc_get_principal(ticket->context, ticket->cache, &wanted.client);

    if (!code)
        code =
            krb5_sname_to_principal(ticket->context, host, "ldap", KRB5_NT_SRV_HST, &wanted.server);
    if (!code)
        code = krb5_get_credentials(ticket->context, 0, ticket->cache, &wanted, &granted);
    krb5_free_creds(ticket->context, granted);
    krb5_free_cred_contents(ticket->context, &wanted);
    if (code == KRB5KDC_ERR_S_PRINCIPAL_UNKNOWN)
        return fail(
            error, KERBEROS_FAILED,
            "the KDC gives %s no ticket for ldap/%s, a principal that it does not know; put the server's full host name in directory.uri",
            ticket->client_name, host);
    if (code)
        return kerberos_failed(ticket->context, code, ticket->client_name, ticket->keytab_path,
                               error);
    if (!ticket->credentials && gss_krb5_import_cred(&(OM_uint32){0}, ticket->cache, NULL, NULL,
                                                     &ticket->credentials) != GSS_S_COMPLETE)
        return fail(error, KERBEROS_FAILED,
                    "GSSAPI cannot use the ticket of %s; check it with klist", ticket->client_name);
    return SPARK_OK;
}

gss_cred_id_t ticket_credentials(const struct ticket *ticket)
{
    return ticket->credentials;
}

int64_t ticket_clock_offset(const struct ticket *ticket)
{
    krb5_timestamp seconds = 0;
    krb5_int32 microseconds;

    return krb5_get_time_offsets(ticket->context, &seconds, &microseconds) ? 0 : seconds;
}

/* libkrb5 makes up for the difference, which helps only if the server agrees with the KDC. */
bool ticket_is_skewed(const struct ticket *ticket)
{
    return llabs(ticket_clock_offset(ticket)) > ALLOWED_SKEW_SECONDS;
}

int64_t ticket_key_ends_at(const struct ticket *ticket)
{
    return ticket->key_ends_at;
}

bool ticket_lacks_kdc(const struct ticket *ticket)
{
    return ticket &&
           (ticket->login_code == KRB5_KDC_UNREACH || ticket->login_code == KRB5_REALM_UNKNOWN ||
            ticket->login_code == KRB5_REALM_CANT_RESOLVE);
}

const char *ticket_principal(const struct ticket *ticket)
{
    return ticket->client_name;
}
