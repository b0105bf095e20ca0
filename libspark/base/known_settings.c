/* Every setting that the configuration file may hold. */
#include "base/date.h"
#include "base/limit.h"
#include "base/names.h"
#include "base/settings.h"
#include "base/size.h"
#include "base/vector.h"

static spark_status check_size(const char *value, struct error *error)
{
    int64_t bytes;

    return size_parse(value, &bytes, error);
}

static spark_status check_limit(const char *value, struct error *error)
{
    struct limit limit;

    return limit_parse(value, &limit, error);
}

/* These go unquoted into maps and account files, so they are kept to plain words. */
static spark_status check_plain(const char *value, struct error *error)
{
    if (value[strspn(value,
                     "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-,=")])
        return fail(error, SPARK_INVALID,
                    "bad value '%s': use letters, digits and / . _ - , =", value);
    return SPARK_OK;
}

static spark_status check_node_folder(const char *value, struct error *error)
{
    AUTO_BUFFER(path);

    TRY(check_plain(value, error));
    TRY(data_path_parse(value, &path, error));
    if (!streq(buffer_text(&path), value))
        return fail(error, SPARK_INVALID, "write '%s' as %s", value, buffer_text(&path));
    return SPARK_OK;
}

static spark_status check_uris(const char *value, struct error *error)
{
    AUTO_STRINGS(uris);

    TRY(strings_split(&uris, value, " ,", error));
    EACH (uri, &uris)
        if (!after_prefix(*uri, "ldap://") && !after_prefix(*uri, "ldaps://"))
            return fail(error, SPARK_INVALID, "bad URI '%s': give ldap://HOST or ldaps://HOST",
                        *uri);
    return SPARK_OK;
}

static spark_status check_attribute(const char *value, struct error *error)
{
    return check_name("attribute", value, error);
}

#define TEXT(checker) .type = SETTING_TEXT, .check = (checker)
#define PATH(checker) .type = SETTING_PATH, .check = (checker)
#define CHOICE(words) .type = SETTING_CHOICE, .choices = (words)
#define NUMBER(low, high) .type = SETTING_NUMBER, .minimum = (low), .maximum = (high)
#define FLAG .type = SETTING_FLAG

// clang-format off
const struct setting known_settings[] = {
    {"lab.state_dir", "/var/lib/sparklab", "where the records and the SSH key are kept", PATH(NULL)},
    {"lab.templates", "", "a folder of files that override the built-in templates", PATH(NULL)},
    {"lab.prefix", "/lab", "where nodes mount homes (PREFIX/home) and exports (PREFIX/share)", PATH(check_node_folder)},
    {"lab.scratch", "/scratch", "where nodes keep each user's local scratch folder", PATH(check_node_folder)},
    {"lab.shell", "/bin/bash", "the users' login shell", PATH(check_plain)},
    {"lab.first_id", "2001000000", "the lowest uid or gid that sparklab gives out", NUMBER(1000, 4000000000)},
    {"lab.email_domains", "", "domains in whose mail addresses the local part is a login", TEXT(NULL)},
    {"lab.timezone", "", "the time zone of bare dates; unset, the machine's", TEXT(timezone_check)},

    {"quota.default", "0", "the size of a home when neither user nor group has a quota; 0 is no limit", TEXT(check_size)},

    {"ssh.user", "", "the management account on new hosts; unset, the caller's login", TEXT(check_account_name)},
    {"ssh.port", "22", "the SSH port of new hosts", NUMBER(1, 65535)},
    {"ssh.timeout", "20", "seconds that a host may take to log in, or stay silent", NUMBER(1, 3600)},
    {"ssh.parallel", "128", "how many hosts are worked on at once", NUMBER(1, 4096)},

    {"nfs.read_back", "yes", "ask each NFS server for its export list after applying", FLAG},

    {"sync.max_removals", "25%", "how many members one sync or import may take from a group", TEXT(check_limit)},

    {"directory.type", "local", "where people come from", CHOICE("local|ldap|ad")},
    {"directory.uri", "", "the servers, tried in order", TEXT(check_uris)},
    {"directory.domain", "", "the DNS domain whose SRV records name the servers when no URI is set", TEXT(check_host_name)},
    {"directory.base", "", "the search base", TEXT(NULL)},
    {"directory.auth", "", "how to bind; unset, simple with a bind_dn and else anonymous", CHOICE("anonymous|simple|gssapi")},
    {"directory.bind_dn", "", "the account for a simple bind", TEXT(NULL)},
    {"directory.password_file", "", "the file that holds that account's password", PATH(NULL)},
    {"directory.keytab", "", "the keytab for a GSSAPI bind; unset, the caller's ticket is used", PATH(NULL)},
    {"directory.principal", "", "the principal in that keytab; unset, its first", TEXT(NULL)},
    {"directory.tls", "required", "ldaps:// or StartTLS, always verified", CHOICE("required|off")},
    {"directory.ca_file", "", "the certificate authority; unset, the system's", PATH(NULL)},
    {"directory.timeout", "15", "seconds that a server may take to connect or answer", NUMBER(1, 3600)},
    {"directory.page_size", "500", "entries asked for at a time", NUMBER(1, 100000)},
    {"directory.range_size", "0", "members of an AD group asked for at a time; 0 lets the server choose", NUMBER(0, 100000)},
    {"directory.id_mapping", "auto", "uids from SIDs as SSSD maps them, or from the uid attribute; auto is sid for AD", CHOICE("auto|sid|attribute")},
    {"directory.idmap_range_min", "200000", "as SSSD's ldap_idmap_range_min", NUMBER(1000, 4000000000)},
    {"directory.idmap_range_max", "2000200000", "as SSSD's ldap_idmap_range_max", NUMBER(1000, 4000000000)},
    {"directory.idmap_range_size", "200000", "as SSSD's ldap_idmap_range_size", NUMBER(1, 4000000000)},
    {"directory.idmap_default_domain_sid", "", "as SSSD's ldap_idmap_default_domain_sid", TEXT(check_plain)},
    {"directory.id_attribute", "", "overrides the attribute of a person's stable id", TEXT(check_attribute)},
    {"directory.login_attribute", "", "overrides the attribute of the login", TEXT(check_attribute)},
    {"directory.uid_attribute", "", "overrides the attribute of the uid", TEXT(check_attribute)},
    {"directory.gid_attribute", "", "overrides the attribute of the gid", TEXT(check_attribute)},
    {"directory.name_attribute", "", "overrides the attribute of the full name", TEXT(check_attribute)},
    {"directory.mail_attribute", "", "overrides the attribute of the mail address", TEXT(check_attribute)},
    {"directory.member_attribute", "", "overrides the attribute of a group's members", TEXT(check_attribute)},
    {"directory.ssh_key_attribute", "", "overrides the attribute of SSH public keys", TEXT(check_attribute)},
    {"directory.student_id_attribute", "", "the attribute that holds the student ids of rosters", TEXT(check_attribute)},
    {0},
};
// clang-format on
