/* `adcli preset-computer` would do the same, but it takes the password in its arguments. */
#include "directory/computers.h"

#include <ctype.h>

#include "base/digest.h"
#include "directory/dn.h"
#include "directory/search.h"

#define WORKSTATION_WITHOUT_EXPIRY "69632"
#define AES_KEYS_ONLY "24"

enum {
    COMPUTER_NAME_LIMIT = 15
};

struct domain {
    const struct settings *lab_settings;
    struct settings *settings;
    struct directory *directory;
    LDAPURLDesc *url;
    struct buffer base;
};

struct computer {
    const char *fqdn;
    char name[COMPUTER_NAME_LIMIT + 1];
    char account[COMPUTER_NAME_LIMIT + 2];
    struct buffer dn; /* empty when there is no such account */
    struct buffer found_fqdn;
};

static void computer_free(struct computer *computer)
{
    buffer_free(&computer->dn);
    buffer_free(&computer->found_fqdn);
}

static spark_status choose_settings(struct domain *domain, struct error *error)
{
    static const char *const copied[][2] = {
        {"directory.type", "directory.type"},
        {"directory.uri", "directory.uri"},
        {"directory.domain", "directory.domain"},
        {"directory.ca_file", "directory.ca_file"},
        {"directory.timeout", "directory.timeout"},
        {"directory.keytab", "kerberos.admin_keytab"},
        {"directory.principal", "kerberos.admin_principal"},
    };
    const char *server = setting_text(domain->lab_settings, "kerberos.admin_server");
    AUTO_BUFFER(uri);

    for (size_t i = 0; i < ARRAY_SIZE(copied); i++)
        TRY(settings_set(domain->settings, copied[i][0],
                         setting_text(domain->lab_settings, copied[i][1]), error));
    TRY(settings_set(domain->settings, "directory.auth", "gssapi", error));
    /* Kerberos encrypts instead, which every domain controller accepts. */
    TRY(settings_set(domain->settings, "directory.tls", "off", error));
    if (!*server)
        return SPARK_OK;
    buffer_printf(&uri, "ldap://%s", server);
    TRY(buffer_check(&uri, error));
    return settings_set(domain->settings, "directory.uri", uri.data, error);
}

spark_status domain_open(const struct settings *settings, struct domain **domain,
                         struct error *error)
{
    CLEANUP(domain_close) struct domain *opened = calloc(1, sizeof(*opened));
    AUTO_STRINGS(labels);

    if (!opened || !(opened->settings = settings_new()))
        return fail_memory(error);
    opened->lab_settings = settings;
    TRY(choose_settings(opened, error));
    TRY(directory_open(opened->settings, &opened->directory, error));
    if (ldap_url_parse(opened->directory->uri, &opened->url) != LDAP_URL_SUCCESS)
        return fail_memory(error);
    TRY(strings_split(&labels, setting_text(settings, "kerberos.realm"), ".", error));
    EACH (label, &labels)
        buffer_printf(&opened->base, "%sDC=%s", opened->base.length ? "," : "", *label);
    TRY(buffer_check(&opened->base, error));
    *domain = TAKE(opened);
    return SPARK_OK;
}

void domain_close(struct domain **domain)
{
    struct domain *closing = TAKE(*domain);

    if (!closing)
        return;
    directory_close(&closing->directory);
    ldap_free_urldesc(closing->url);
    settings_free(closing->settings);
    buffer_free(&closing->base);
    free(closing);
}

const char *domain_controller(const struct domain *domain)
{
    return domain->url->lud_host;
}

static spark_status take_computer(const struct entry *entry, void *data, struct error *error)
{
    struct computer *computer = data;
    const struct berval *fqdn = entry_values(entry, "dNSHostName");

    buffer_truncate(&computer->dn, 0);
    buffer_add_buffer(&computer->dn, &entry->dn);
    if (is_value(fqdn))
        value_text(fqdn, &computer->found_fqdn);
    TRY(buffer_check(&computer->found_fqdn, error));
    return buffer_check(&computer->dn, error);
}

static spark_status find_computer(struct domain *domain, struct computer *computer,
                                  struct error *error)
{
    size_t length = strcspn(computer->fqdn, ".");
    AUTO_BUFFER(filter);

    TRY(check_host_name(computer->fqdn, error));
    if (length > COMPUTER_NAME_LIMIT)
        return fail(
            error, BAD_VALUE,
            "Active Directory takes no computer name of more than %d characters; give the host a shorter name",
            COMPUTER_NAME_LIMIT);
    for (size_t i = 0; i < length; i++)
        computer->name[i] = computer->account[i] = (char)toupper((unsigned char)computer->fqdn[i]);
    computer->account[length] = '$';
    filter_add(&filter, "sAMAccountName", computer->account, length + 1);
    TRY(buffer_check(&filter, error));
    return search_run(domain->directory,
                      &(struct search){.base = domain->base.data,
                                       .scope = LDAP_SCOPE_SUBTREE,
                                       .filter = filter.data,
                                       .attributes = (char *[]){(char *)"dNSHostName", NULL},
                                       .each = take_computer,
                                       .data = computer},
                      error);
}

/* Two FQDNs with the same first label would share an account. */
static bool is_another_machine(const struct computer *computer)
{
    return computer->found_fqdn.length &&
           strcasecmp(computer->found_fqdn.data, computer->fqdn) != 0;
}

spark_status domain_has_computer(struct domain *domain, const char *fqdn, bool *exists,
                                 struct error *error)
{
    CLEANUP(computer_free) struct computer computer = {.fqdn = fqdn};

    TRY(find_computer(domain, &computer, error));
    *exists = computer.dn.length;
    return SPARK_OK;
}

static spark_status check_write(const struct domain *domain, int code, const char *action,
                                const struct computer *computer, struct error *error)
{
    if (code == LDAP_SUCCESS)
        return SPARK_OK;
    return fail(
        error, DIRECTORY_FAILED,
        "cannot %s %s as %s (%s); check kerberos.computer_ou, and that this account may manage computers there",
        action, buffer_text(&computer->dn),
        setting_text(domain->lab_settings, "kerberos.admin_principal"),
        transport_explain(domain->directory, code));
}

#define TEXT_VALUES(type, ...)                                                                     \
    (&(LDAPMod){LDAP_MOD_ADD, (char *)(type), {(char **)(const char *[]){__VA_ARGS__, NULL}}})

static spark_status create_computer(struct domain *domain, struct computer *computer,
                                    LDAPMod *password, struct error *error)
{
    const char *container = setting_text(domain->lab_settings, "kerberos.computer_ou");
    AUTO_STRINGS(names);

    TRY(strings_addf(&names, error, "host/%s", computer->fqdn));
    TRY(strings_addf(&names, error, "nfs/%s", computer->fqdn));
    TRY(strings_addf(&names, error, "host/%s@%s", computer->fqdn,
                     setting_text(domain->lab_settings, "kerberos.realm")));
    buffer_printf(&computer->dn, "CN=%s,%s%s", computer->name,
                  *container ? container : "CN=Computers,", *container ? "" : domain->base.data);
    TRY(buffer_check(&computer->dn, error));

    LDAPMod *attributes[] = {
        TEXT_VALUES("objectClass", "computer"),
        TEXT_VALUES("sAMAccountName", computer->account),
        TEXT_VALUES("dNSHostName", computer->fqdn),
        TEXT_VALUES("servicePrincipalName", names.items[0], names.items[1]),
        /* So that rpc.gssd can log in as host/FQDN, whatever the machine calls itself. */
        TEXT_VALUES("userPrincipalName", names.items[2]),
        TEXT_VALUES("userAccountControl", WORKSTATION_WITHOUT_EXPIRY),
        TEXT_VALUES("msDS-SupportedEncryptionTypes", AES_KEYS_ONLY),
        password,
        NULL,
    };
    int code = ldap_add_ext_s(domain->directory->ldap, computer->dn.data, attributes, NULL, NULL);
    return check_write(domain, code, "create", computer, error);
}

/* Active Directory wants the password between quotes, in UTF-16. */
static spark_status make_password(struct buffer *password, struct buffer *encoded,
                                  struct error *error)
{
    char random[RANDOM_ID_SIZE];

    TRY(random_id(random, error));
    buffer_printf(password, "Join-%s", random);
    explicit_bzero(random, sizeof(random));
    buffer_add_bytes(encoded, "\"", 2);
    for (const char *at = buffer_text(password); *at; at++)
        buffer_add_bytes(encoded, (const char[]){*at, 0}, 2);
    buffer_add_bytes(encoded, "\"", 2);
    TRY(buffer_check(password, error));
    return buffer_check(encoded, error);
}

spark_status domain_prepare_computer(struct domain *domain, const char *fqdn,
                                     struct buffer *password, struct error *error)
{
    CLEANUP(computer_free) struct computer computer = {.fqdn = fqdn};
    AUTO_BUFFER(encoded);

    TRY(find_computer(domain, &computer, error));
    if (is_another_machine(&computer))
        return fail(error, ACCOUNT_CONFLICT,
                    "the account %s is that of %s; give the host another name", computer.account,
                    computer.found_fqdn.data);
    TRY(make_password(password, &encoded, error));

    LDAPMod change = {
        .mod_op = LDAP_MOD_BVALUES | (computer.dn.length ? LDAP_MOD_REPLACE : LDAP_MOD_ADD),
        .mod_type = (char *)"unicodePwd",
        .mod_bvalues = (struct berval *[]){&(struct berval){encoded.length, encoded.data}, NULL},
    };
    transport_renew_deadline(domain->directory);
    if (!computer.dn.length)
        return create_computer(domain, &computer, &change, error);
    int code = ldap_modify_ext_s(domain->directory->ldap, computer.dn.data,
                                 (LDAPMod *[]){&change, NULL}, NULL, NULL);
    return check_write(domain, code, "reset", &computer, error);
}

spark_status domain_delete_computer(struct domain *domain, const char *fqdn, struct error *error)
{
    CLEANUP(computer_free) struct computer computer = {.fqdn = fqdn};

    TRY(find_computer(domain, &computer, error));
    if (!computer.dn.length || is_another_machine(&computer))
        return SPARK_OK;
    transport_renew_deadline(domain->directory);
    int code = ldap_delete_ext_s(domain->directory->ldap, computer.dn.data, NULL, NULL);
    return check_write(domain, code, "delete", &computer, error);
}
