/* A node's files for SSSD. */
#include "plan/identity.h"

#include "base/names.h"
#include "base/text.h"
#include "directory/dn.h"
#include "plan/accounts.h"
#include "plan/identity_parts.h"
#include "plan/node.h"
#include "policy/hosts.h"

#define AUTHORITY_FILE "/etc/sssd/sparklab-ca.pem"
#define CLIENT_FILE "/etc/sssd/sparklab-client.pem"
#define SYSTEM_AUTHORITIES "/etc/ssl/certs/ca-certificates.crt"
#define CHECK_PROGRAM NODE_FILES "/check-account"
#define SOCKET_FILE(name)                                                                          \
    HOST_FILE("sssd", "/etc/systemd/system/sssd-" name ".socket.d/sparklab.conf")

static const struct wanted_file config_file = {"sssd", SSSD_CONFIG, .mode = 0600};
static const struct wanted_file client_file = {"sssd", CLIENT_FILE, .mode = 0600};
static const struct wanted_file authority_file = {.topic = "sssd", .path = AUTHORITY_FILE};

/* The parts of sssd.conf. The first value that cannot be written there sticks in `status`. */
struct config {
    const struct settings *settings;
    const struct sssd_files *files;
    struct buffer connection;
    struct buffer schema;
    struct buffer passwords;
    struct buffer authority;
    spark_status status;
    struct error error;
};

static void config_free(struct config *config)
{
    buffer_free(&config->connection);
    buffer_free(&config->schema);
    buffer_free(&config->passwords);
    buffer_free(&config->authority);
}

static bool is_set(const struct settings *settings, const char *key)
{
    return *setting_text(settings, key);
}

static bool needs_no_account(const struct settings *settings)
{
    return streq(setting_text(settings, "directory.auth"), "anonymous") ||
           (!is_set(settings, "directory.auth") && !is_set(settings, "directory.bind_dn") &&
            !is_set(settings, "directory.password_file") && !is_set(settings, "directory.keytab"));
}

static bool has_directory(const struct settings *settings)
{
    return !streq(setting_text(settings, "directory.type"), "local");
}

bool sssd_is_managed(const struct settings *settings)
{
    const char *choice = setting_text(settings, "sssd.manage");

    if (!has_directory(settings))
        return false;
    if (!streq(choice, "auto"))
        return streq(choice, "yes");
    return (is_set(settings, "sssd.bind_dn") && is_set(settings, "sssd.password_file")) ||
           is_set(settings, "sssd.cert_file") || keytab_source(settings) > KEYTABS_SITE ||
           (needs_no_account(settings) && !is_set(settings, "directory.cert_file") &&
            streq(setting_text(settings, "directory.type"), "ldap") &&
            (is_set(settings, "directory.uri") || is_set(settings, "directory.domain")));
}

bool sssd_is_used(const struct settings *settings)
{
    return sssd_is_managed(settings) ||
           (has_directory(settings) && streq(setting_text(settings, "sssd.manage"), "no"));
}

static bool binds_by_keytab(const struct settings *settings)
{
    return !is_set(settings, "sssd.bind_dn") && keytab_source(settings) != KEYTABS_NONE &&
           !needs_no_account(settings);
}

/* The file has no quoting: a value is the rest of its line, less the spaces around it. */
static void add_option(struct config *config, struct buffer *part, const char *name,
                       const char *value)
{
    if (!*value || config->status != SPARK_OK)
        return;
    if (!text_is_plain(value) || *value == ' ' || value[strlen(value) - 1] == ' ')
        config->status = fail(
            &config->error, BAD_SETTING,
            "the value for %s has a control character, or a space at one end, which sssd.conf cannot hold",
            name);
    buffer_printf(part, "%s = %s\n", name, value);
}

static void add_setting(struct config *config, struct buffer *part, const char *name,
                        const char *key)
{
    add_option(config, part, name, setting_text(config->settings, key));
}

static spark_status add_list(struct config *config, struct buffer *part, const char *name,
                             const char *key)
{
    AUTO_STRINGS(items);
    AUTO_BUFFER(list);

    TRY(strings_split(&items, setting_text(config->settings, key), " ,", &config->error));
    strings_join(&items, ", ", &list);
    add_option(config, part, name, buffer_text(&list));
    return buffer_check(&list, &config->error);
}

/* Only the certificates are taken, since such files sometimes hold a private key too. */
static spark_status take_certificates(struct config *config)
{
    static const char end_mark[] = "-----END CERTIFICATE-----";
    const char *path = setting_text(config->settings, "directory.ca_file");
    const char *end;

    for (const char *at = buffer_text(&config->files->authority);
         (at = strstr(at, "-----BEGIN CERTIFICATE-----")) && (end = strstr(at, end_mark)); at = end)
        buffer_printf(&config->authority, "%.*s%s\n", (int)(end - at), at, end_mark);
    if (*path && !config->authority.length)
        return fail(&config->error, BAD_SETTING,
                    "%s holds no certificate; set directory.ca_file to a PEM file", path);
    return SPARK_OK;
}

static spark_status add_own_account(struct config *config)
{
    const struct settings *settings = config->settings;
    AUTO_BUFFER(account);
    AUTO_BUFFER(controllers_account);

    if (!is_set(settings, "sssd.password_file"))
        return fail(&config->error, BAD_SETTING, "sssd.bind_dn needs sssd.password_file");

    bool same_account =
        dn_fold(setting_text(settings, "sssd.bind_dn"), &account) &&
        dn_fold(setting_text(settings, "directory.bind_dn"), &controllers_account) &&
        streq(buffer_text(&account), buffer_text(&controllers_account));
    if (config->files->is_own_password || same_account)
        return fail(
            &config->error, BAD_SETTING,
            "the nodes would get sparklab's own %s for the directory; give them an account of their own in sssd.bind_dn and sssd.password_file",
            same_account ? "account" : "password");
    add_setting(config, &config->connection, "ldap_default_bind_dn", "sssd.bind_dn");
    add_option(config, &config->connection, "ldap_default_authtok",
               buffer_text(&config->files->password));
    return SPARK_OK;
}

static spark_status add_client_certificate(struct config *config)
{
    if (config->files->is_own_key)
        return fail(
            &config->error, BAD_SETTING,
            "the nodes would get sparklab's own key for the directory; give them a certificate of their own in sssd.cert_file and sssd.key_file");
    if (config->files->client.length)
        buffer_add(&config->connection,
                   "ldap_tls_cert = " CLIENT_FILE "\nldap_tls_key = " CLIENT_FILE "\n");
    return SPARK_OK;
}

static spark_status describe_connection(struct config *config)
{
    const struct settings *settings = config->settings;
    struct buffer *part = &config->connection;
    const char *uris = setting_text(settings, "directory.uri");
    bool has_tls = !streq(setting_text(settings, "directory.tls"), "off");

    if (!is_set(settings, "directory.uri") && !is_set(settings, "directory.domain"))
        return fail(&config->error, BAD_SETTING, "set directory.uri or directory.domain");
    if (config->files->error.reason)
        return fail(&config->error, BAD_SETTING, "%s", config->files->error.message);
    TRY(take_certificates(config));
    TRY(add_list(config, part, "ldap_uri", "directory.uri"));
    add_setting(config, part, "dns_discovery_domain", "directory.domain");
    add_setting(config, part, "ldap_search_base", "directory.base");
    add_option(config, part, "ldap_tls_reqcert", "hard");
    add_option(config, part, "ldap_tls_cacert",
               config->authority.length ? AUTHORITY_FILE : SYSTEM_AUTHORITIES);
    TRY(add_client_certificate(config));
    /* Kerberos encrypts the connection itself, and Active Directory refuses that inside TLS. */
    add_option(config, part, "ldap_id_use_start_tls",
               has_tls && !binds_by_keytab(settings) ? "true" : "false");
    if (is_set(settings, "sssd.bind_dn"))
        return add_own_account(config);
    if (!binds_by_keytab(settings))
        return SPARK_OK;
    add_option(config, part, "ldap_sasl_mech", "GSSAPI");
    if (strstr(uris, "ldaps://") && strstr(uris, "ldap://"))
        return fail(
            &config->error, BAD_SETTING,
            "SSSD cannot protect a keytab's bind on both ldap:// and ldaps://; use one kind in directory.uri");
    if (strstr(uris, "ldaps://"))
        add_option(config, part, "ldap_sasl_maxssf", "0");
    else
        add_option(config, part, "ldap_sasl_minssf", "56");
    return SPARK_OK;
}

static void describe_schema(struct config *config)
{
    struct buffer *part = &config->schema;

    add_setting(config, part, "ldap_user_name", "directory.login_attribute");
    add_setting(config, part, "ldap_user_uid_number", "directory.uid_attribute");
    add_setting(config, part, "ldap_user_gid_number", "directory.gid_attribute");
    add_setting(config, part, "ldap_user_gecos", "directory.name_attribute");
    if (!streq(setting_text(config->settings, "directory.type"), "ad"))
        return;
    buffer_add(part, "ldap_schema = ad\naccess_provider = ldap\nldap_access_order = expire\n"
                     "ldap_account_expire_policy = ad\n");
    if (streq(setting_text(config->settings, "directory.id_mapping"), "attribute"))
        return;
    add_option(config, part, "ldap_id_mapping", "true");
    add_setting(config, part, "ldap_idmap_range_min", "directory.idmap_range_min");
    add_setting(config, part, "ldap_idmap_range_max", "directory.idmap_range_max");
    add_setting(config, part, "ldap_idmap_range_size", "directory.idmap_range_size");
    add_setting(config, part, "ldap_idmap_default_domain_sid",
                "directory.idmap_default_domain_sid");
}

/* With a realm, a password is checked by the KDC, so that the login gets a ticket. */
static spark_status describe_passwords(struct config *config)
{
    struct buffer *part = &config->passwords;

    if (keytab_source(config->settings) == KEYTABS_NONE) {
        add_option(config, part, "auth_provider", "ldap");
        return SPARK_OK;
    }
    add_option(config, part, "auth_provider", "krb5");
    add_setting(config, part, "krb5_realm", "kerberos.realm");
    /* The NFS server knows people as LOGIN@REALM, which a userPrincipalName often is not. */
    add_option(config, part, "ldap_user_principal", "sparklabNoPrincipal");
    buffer_add(part, "krb5_validate = true\nkrb5_use_kdcinfo = false\n"
                     "krb5_renewable_lifetime = 7d\nkrb5_renew_interval = 30m\n");
    return add_list(config, part, "krb5_server", "kerberos.kdc");
}

/* Debian and Ubuntu enable a socket for every responder. */
static void keep_sockets_off(struct wanted *wanted, bool for_logins, bool for_tickets)
{
    const char *template = "identity/no-socket.conf";

    want_template(wanted, SOCKET_FILE("nss"), for_logins ? template : NULL, NULL);
    want_template(wanted, SOCKET_FILE("pam"), for_logins ? template : NULL, NULL);
    want_template(wanted, SOCKET_FILE("pam-priv"), for_logins ? template : NULL, NULL);
    want_template(wanted, SOCKET_FILE("pac"), for_tickets ? template : NULL, NULL);
}

static void want_no_config(struct wanted *wanted)
{
    want_file(wanted, config_file, NULL);
    want_file(wanted, authority_file, NULL);
    want_file(wanted, client_file, NULL);
    keep_sockets_off(wanted, false, false);
}

static void want_config(struct wanted *wanted, struct wanted_identity *identity,
                        const struct sssd_files *files)
{
    const struct settings *settings = wanted->settings;
    CLEANUP(config_free) struct config config = {.settings = settings, .files = files};
    AUTO_BUFFER(text);
    AUTO_BUFFER(packages);

    describe_schema(&config);
    if (describe_connection(&config) != SPARK_OK || describe_passwords(&config) != SPARK_OK ||
        config.status != SPARK_OK) {
        identity->sssd_error = wanted_text(wanted, config.error.message);
        want_no_config(wanted);
        return;
    }
    text.failed = config.connection.failed || config.schema.failed || config.passwords.failed ||
                  config.authority.failed;
    /* The mark tells sparklab's file from the site's, so no template may leave it out. */
    buffer_add(&text, GENERATED_MARK);
    WANTED_TRY(wanted,
               template_render(setting_text(settings, "lab.templates"), "identity/sssd.conf",
                               VALUES({"connection", buffer_text(&config.connection)},
                                      {"schema", buffer_text(&config.schema)},
                                      {"passwords", buffer_text(&config.passwords)},
                                      {"prefix", setting_text(settings, "lab.prefix")},
                                      {"shell", setting_text(settings, "lab.shell")}),
                               &text, wanted->error));
    want_file(wanted, authority_file, config.authority.length ? &config.authority : NULL);
    want_file(wanted, client_file, files->client.length ? &files->client : NULL);
    keep_sockets_off(wanted, true, keytab_source(settings) != KEYTABS_NONE);
    want_file(wanted, config_file, &text);
    buffer_printf(&packages, "sssd-ldap libnss-sss libpam-sss%s%s",
                  keytab_source(settings) == KEYTABS_NONE ? "" : " sssd-krb5",
                  binds_by_keytab(settings) ? " libsasl2-modules-gssapi-mit" : "");
    identity->sssd_packages = wanted_buffer(wanted, &packages);
}

void want_sssd(struct wanted *wanted, struct wanted_identity *identity,
               const struct sssd_files *files)
{
    want_template(wanted, (struct wanted_file){"logins", CHECK_PROGRAM, .mode = 0755},
                  "identity/check-account.sh", NULL);
    identity->pam_lines = wanted_template(
        wanted, "identity/pam", VALUES({"group", LOGIN_GROUP}, {"program", CHECK_PROGRAM}));
    if (sssd_is_managed(wanted->settings)) {
        identity->sssd_owner = SSSD_SPARKLAB;
        want_config(wanted, identity, files);
    } else {
        identity->sssd_owner = has_directory(wanted->settings) ? SSSD_SITE : SSSD_NONE;
        want_no_config(wanted);
    }
    (void)wanted_number(wanted, identity->sssd_owner);
}

/* Else the password of someone on campus who has the same login would open these accounts. */
void want_hidden_logins(struct wanted *wanted, struct wanted_identity *identity,
                        const struct model *model, const strings *local_logins,
                        const struct node *node)
{
    const struct wanted_file file = {"sssd", "/etc/sssd/conf.d/sparklab.conf", .mode = 0600};
    AUTO_STRINGS(hidden);
    AUTO_BUFFER(list);
    AUTO_BUFFER(text);

    identity->sssd_hidden = "";
    if (identity->sssd_owner != SSSD_SPARKLAB) {
        want_file(wanted, file, NULL);
        return;
    }
    EACH (login, local_logins)
        WANTED_TRY(wanted, strings_add(&hidden, *login, wanted->error));
    WANTED_TRY(wanted, strings_add(&hidden, "root", wanted->error));
    WANTED_TRY(wanted, strings_add(&hidden, node->host.ssh_user, wanted->error));
    WANTED_TRY(wanted, strings_add(&hidden, host_login(&node->host), wanted->error));
    EACH (account, &node->host.accounts)
        if (account->admitted && (account->uid < LOWEST_UID || !user_of_account(model, account)))
            WANTED_TRY(wanted, strings_add(&hidden, account->login, wanted->error));
    strings_sort_unique(&hidden);
    strings_join(&hidden, ",", &list);
    identity->sssd_hidden = wanted_buffer(wanted, &list);
    buffer_printf(&text, GENERATED_MARK "[nss]\nfilter_users = %s\n", identity->sssd_hidden);
    want_file(wanted, file, &text);
}
