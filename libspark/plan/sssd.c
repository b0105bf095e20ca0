#include "plan/sssd.h"

#include "base/file.h"
#include "base/text.h"
#include "directory/directory.h"
#include "directory/dn.h"
#include "plan/accounts.h"
#include "plan/node.h"
#include "plan/realm.h"
#include "store/db.h"

#define AUTHORITY_FILE "/etc/sssd/sparklab-ca.pem"
#define SYSTEM_AUTHORITIES "/etc/ssl/certs/ca-certificates.crt"
#define CHECK_PROGRAM NODE_FILES "/check-account"
#define SOCKET_FILE(responder) "/etc/systemd/system/sssd-" responder ".socket.d/sparklab.conf"

enum {
    AUTHORITY_LIMIT = 1 << 20,
};

static const struct host_file config_file = {"sssd", "/etc/sssd/sssd.conf", "600", NULL};
static const struct host_file authority_file = {"sssd", AUTHORITY_FILE, NULL, NULL};

/* The parts of sssd.conf. The first value that cannot be written there sticks in `status`. */
struct config {
    const spark_lab *lab;
    struct buffer connection;
    struct buffer schema;
    struct buffer passwords;
    struct buffer authority;
    spark_status status;
    struct error trouble;
};

static void config_free(struct config *config)
{
    buffer_free(&config->connection);
    buffer_free(&config->schema);
    buffer_free(&config->passwords);
    buffer_free(&config->authority);
}

static bool is_set(const spark_lab *lab, const char *key)
{
    return *lab_setting(lab, key);
}

static bool directory_is_open_to_all(const spark_lab *lab)
{
    return streq(lab_setting(lab, "directory.auth"), "anonymous") ||
           (!is_set(lab, "directory.auth") && !is_set(lab, "directory.bind_dn") &&
            !is_set(lab, "directory.password_file") && !is_set(lab, "directory.keytab"));
}

static bool is_managed(const spark_lab *lab)
{
    const char *choice = lab_setting(lab, "sssd.manage");

    if (!streq(choice, "auto"))
        return streq(choice, "yes");
    return (is_set(lab, "sssd.bind_dn") && is_set(lab, "sssd.password_file")) ||
           keytab_source(lab) > KEYTABS_SITE ||
           (directory_is_open_to_all(lab) && streq(lab_setting(lab, "directory.type"), "ldap") &&
            (is_set(lab, "directory.uri") || is_set(lab, "directory.domain")));
}

bool sssd_is_used(const spark_lab *lab)
{
    return lab_has_directory(lab) &&
           (is_managed(lab) || streq(lab_setting(lab, "sssd.manage"), "no"));
}

static bool binds_by_keytab(const spark_lab *lab)
{
    return !is_set(lab, "sssd.bind_dn") && keytab_source(lab) != KEYTABS_NONE &&
           !directory_is_open_to_all(lab);
}

/* The file has no quoting: a value is the rest of its line, less the spaces around it. */
static void add_option(struct config *config, struct buffer *part, const char *name,
                       const char *value)
{
    if (!*value || config->status != SPARK_OK)
        return;
    if (!text_is_plain(value) || *value == ' ' || value[strlen(value) - 1] == ' ')
        config->status = fail(
            &config->trouble, SPARK_INVALID,
            "the value for %s has a control character, or a space at one end, which sssd.conf cannot hold",
            name);
    buffer_printf(part, "%s = %s\n", name, value);
}

static void add_setting(struct config *config, struct buffer *part, const char *name,
                        const char *key)
{
    add_option(config, part, name, lab_setting(config->lab, key));
}

static spark_status add_list(struct config *config, struct buffer *part, const char *name,
                             const char *key)
{
    AUTO_STRINGS(items);
    AUTO_BUFFER(list);

    TRY(strings_split(&items, lab_setting(config->lab, key), " ,", &config->trouble));
    strings_join(&items, ", ", &list);
    add_option(config, part, name, buffer_text(&list));
    return buffer_check(&list, &config->trouble);
}

/* Only the certificates are taken, since such files sometimes hold a private key too. */
static spark_status read_authority(struct config *config)
{
    static const char end_mark[] = "-----END CERTIFICATE-----";
    const char *path = lab_setting(config->lab, "directory.ca_file");
    const char *end;
    AUTO_BUFFER(text);

    if (!*path)
        return SPARK_OK;
    TRY(file_read_text(path, AUTHORITY_LIMIT, &text, &config->trouble));
    for (const char *at = buffer_text(&text);
         (at = strstr(at, "-----BEGIN CERTIFICATE-----")) && (end = strstr(at, end_mark));
         at = end) {
        buffer_add_bytes(&config->authority, at, (size_t)(end - at));
        buffer_printf(&config->authority, "%s\n", end_mark);
    }
    if (!config->authority.length)
        return fail(&config->trouble, SPARK_INVALID,
                    "%s holds no certificate; set directory.ca_file to a PEM file", path);
    return SPARK_OK;
}

static spark_status add_own_account(struct config *config)
{
    const spark_lab *lab = config->lab;
    struct error ignored;
    AUTO_BUFFER(password);
    AUTO_BUFFER(account);
    AUTO_BUFFER(controllers_password);
    AUTO_BUFFER(controllers_account);

    if (!is_set(lab, "sssd.password_file"))
        return fail(&config->trouble, SPARK_INVALID, "sssd.bind_dn needs sssd.password_file");
    TRY(directory_read_password(lab->settings, "sssd.password_file", &password, &config->trouble));
    bool same_password = is_set(lab, "directory.password_file") &&
                         directory_read_password(lab->settings, "directory.password_file",
                                                 &controllers_password, &ignored) == SPARK_OK &&
                         streq(password.data, controllers_password.data);
    bool same_account = dn_fold(lab_setting(lab, "sssd.bind_dn"), &account) &&
                        dn_fold(lab_setting(lab, "directory.bind_dn"), &controllers_account) &&
                        streq(buffer_text(&account), buffer_text(&controllers_account));
    if (same_password || same_account)
        return fail(
            &config->trouble, SPARK_INVALID,
            "the nodes would get sparklab's own %s for the directory; give them an account of their own in sssd.bind_dn and sssd.password_file",
            same_account ? "account" : "password");
    add_setting(config, &config->connection, "ldap_default_bind_dn", "sssd.bind_dn");
    add_option(config, &config->connection, "ldap_default_authtok", buffer_text(&password));
    return SPARK_OK;
}

static spark_status describe_connection(struct config *config)
{
    const spark_lab *lab = config->lab;
    struct buffer *part = &config->connection;
    const char *uris = lab_setting(lab, "directory.uri");
    bool has_tls = !streq(lab_setting(lab, "directory.tls"), "off");

    if (!is_set(lab, "directory.uri") && !is_set(lab, "directory.domain"))
        return fail(&config->trouble, SPARK_INVALID, "set directory.uri or directory.domain");
    TRY(read_authority(config));
    TRY(add_list(config, part, "ldap_uri", "directory.uri"));
    add_setting(config, part, "dns_discovery_domain", "directory.domain");
    add_setting(config, part, "ldap_search_base", "directory.base");
    add_option(config, part, "ldap_tls_reqcert", "hard");
    add_option(config, part, "ldap_tls_cacert",
               config->authority.length ? AUTHORITY_FILE : SYSTEM_AUTHORITIES);
    /* Kerberos seals the connection itself, and Active Directory refuses that inside TLS. */
    add_option(config, part, "ldap_id_use_start_tls",
               has_tls && !binds_by_keytab(lab) ? "true" : "false");
    if (is_set(lab, "sssd.bind_dn"))
        return add_own_account(config);
    if (!binds_by_keytab(lab))
        return SPARK_OK;
    add_option(config, part, "ldap_sasl_mech", "GSSAPI");
    if (strstr(uris, "ldaps://") && strstr(uris, "ldap://"))
        return fail(
            &config->trouble, SPARK_INVALID,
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
    if (!streq(lab_setting(config->lab, "directory.type"), "ad"))
        return;
    buffer_add(part, "ldap_schema = ad\naccess_provider = ldap\nldap_access_order = expire\n"
                     "ldap_account_expire_policy = ad\n");
    if (streq(lab_setting(config->lab, "directory.id_mapping"), "attribute"))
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

    if (keytab_source(config->lab) == KEYTABS_NONE) {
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

static spark_status describe_parts(struct config *config)
{
    TRY(describe_connection(config));
    describe_schema(config);
    TRY(describe_passwords(config));
    TRY(buffer_check(&config->connection, &config->trouble));
    TRY(buffer_check(&config->schema, &config->trouble));
    TRY(buffer_check(&config->passwords, &config->trouble));
    return config->status;
}

/* Debian and Ubuntu enable a socket for every responder. */
static void keep_sockets_off(struct script *script, bool for_logins, bool for_tickets)
{
    const struct {
        const char *path;
        bool is_off;
    } sockets[] = {
        {SOCKET_FILE("nss"), for_logins},
        {SOCKET_FILE("pam"), for_logins},
        {SOCKET_FILE("pam-priv"), for_logins},
        {SOCKET_FILE("pac"), for_tickets},
    };

    for (size_t i = 0; i < ARRAY_SIZE(sockets); i++) {
        const struct host_file file = {"sssd", sockets[i].path, NULL, NULL};
        if (sockets[i].is_off)
            script_want_template(script, file, "identity/no-socket.conf", NULL);
        else
            script_want_absent(script, file);
    }
}

static void want_no_config(struct script *script)
{
    script_want_absent_or_foreign(script, config_file);
    script_want_absent_or_foreign(script, authority_file);
    keep_sockets_off(script, false, false);
}

static spark_status want_config(struct script *script)
{
    spark_lab *lab = script->lab;
    CLEANUP(config_free) struct config config = {.lab = lab};
    AUTO_BUFFER(text);
    AUTO_BUFFER(packages);

    if (describe_parts(&config) != SPARK_OK) {
        script_set(script, "sssd_trouble", config.trouble.message);
        want_no_config(script);
        return SPARK_OK;
    }
    /* The mark tells sparklab's file from the site's, so no template may leave it out. */
    buffer_add(&text, GENERATED_MARK);
    TRY(template_render(
        lab_setting(lab, "lab.templates"), "identity/sssd.conf",
        (const struct template_value[]){{"connection", buffer_text(&config.connection)},
                                        {"schema", buffer_text(&config.schema)},
                                        {"passwords", buffer_text(&config.passwords)},
                                        {"prefix", lab_setting(lab, "lab.prefix")},
                                        {"shell", lab_setting(lab, "lab.shell")},
                                        {0}},
        &text, &lab->error));
    if (config.authority.length)
        script_want(script, authority_file, &config.authority);
    else
        script_want_absent(script, authority_file);
    keep_sockets_off(script, true, keytab_source(lab) != KEYTABS_NONE);
    script_want(script, config_file, &text);
    buffer_printf(&packages, "sssd-ldap libnss-sss libpam-sss%s%s",
                  keytab_source(lab) == KEYTABS_NONE ? "" : " sssd-krb5",
                  binds_by_keytab(lab) ? " libsasl2-modules-gssapi-mit" : "");
    script_set_buffer(script, "sssd_packages", &packages);
    script_set(script, "sssd_trouble", NULL);
    return SPARK_OK;
}

static void want_account_check(struct script *script)
{
    script_want_template(script, (struct host_file){"logins", CHECK_PROGRAM, "755", NULL},
                         "identity/check-account.sh", NULL);
    script_set_template(
        script, "identity_pam_lines", "identity/pam",
        (const struct template_value[]){{"group", LOGIN_GROUP}, {"program", CHECK_PROGRAM}, {0}});
}

spark_status sssd_describe(struct script *script)
{
    bool has_directory = lab_has_directory(script->lab);

    script_include_for(script, QUICK_CHECK_SSSD, "identity/sssd.sh");
    want_account_check(script);
    if (has_directory && is_managed(script->lab)) {
        script_set(script, "sssd_owner", "sparklab");
        script->quick_check.needs[QUICK_CHECK_SSSD] = true;
        TRY(want_config(script));
    } else {
        script_set(script, "sssd_owner", has_directory ? "site" : NULL);
        want_no_config(script);
    }
    return script_check(script);
}

static bool is_a_user(const struct model *model, const struct local_account *account)
{
    EACH (user, &model->users)
        if (user->uid == account->uid)
            return streq(user->login, account->login);
    return false;
}

/* Else the password of someone on campus who has the same login would open these accounts. */
spark_status sssd_describe_node(struct script *script, const struct model *model,
                                const struct node *node)
{
    const struct host_file file = {"sssd", "/etc/sssd/conf.d/sparklab.conf", "600", NULL};
    spark_lab *lab = script->lab;
    AUTO_STRINGS(hidden);
    AUTO_BUFFER(list);
    AUTO_BUFFER(text);

    if (!lab_has_directory(lab) || !is_managed(lab)) {
        script_want_absent_or_foreign(script, file);
        return script_check(script);
    }
    TRY(db_strings(lab, &hidden, "SELECT login FROM users WHERE directory_id IS NULL"));
    TRY(strings_add(&hidden, "root", &lab->error));
    TRY(strings_add(&hidden, node->host.ssh_user, &lab->error));
    EACH (account, &node->host.accounts)
        if (account->admitted && (account->uid < LOWEST_UID || !is_a_user(model, account)))
            TRY(strings_add(&hidden, account->login, &lab->error));
    strings_sort_unique(&hidden);
    strings_join(&hidden, ",", &list);
    buffer_add(&text, GENERATED_MARK "[nss]\nfilter_users = ");
    buffer_add_buffer(&text, &list);
    buffer_add_char(&text, '\n');
    script_want(script, file, &text);
    script_set_buffer(script, "sssd_hidden", &list);
    return script_check(script);
}
