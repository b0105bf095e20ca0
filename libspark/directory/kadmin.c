#include "directory/kadmin.h"

#include <errno.h>
#include <kadm5/admin.h>
#include <profile.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/names.h"
#include "base/text.h"
#include "base/vector.h"
#include "directory/kerberos.h"

static const char *const services[] = {"host", "nfs"};

struct realm {
    struct realm_access access;
    krb5_context context;
    void *kadmin;
    struct buffer first_kdc;
    int config; /* a krb5.conf in memory */
};

struct host_principals {
    krb5_context context;
    krb5_principal names[ARRAY_SIZE(services)];
};

struct memory_keytab {
    krb5_context context;
    krb5_keytab keytab;
    int file;
    char path[32];
};

enum {
    KEYTAB_LIMIT = 16 << 20
};

/* libkrb5 reads and writes the format only through a path, which a memfd has under /proc. */
static spark_status memory_keytab_open(krb5_context context, const struct buffer *content,
                                       struct memory_keytab *memory, struct error *error)
{
    bool is_empty = !content || !content->length;
    const char *bytes = is_empty ? "\x05\x02" : content->data;
    size_t length = is_empty ? 2 : content->length;

    memory->context = context;
    memory->file = memfd_create("keytab", MFD_CLOEXEC);
    if (memory->file < 0 || write(memory->file, bytes, length) != (ssize_t)length)
        return fail(error, SYSTEM_ERROR, "cannot hold a keytab in memory: %s", strerror(errno));
    (void)snprintf(memory->path, sizeof(memory->path), "/proc/self/fd/%d", memory->file);
    return krb5_kt_resolve(context, memory->path, &memory->keytab) ? fail_memory(error) : SPARK_OK;
}

static void memory_keytab_close(struct memory_keytab *memory)
{
    if (memory->keytab)
        krb5_kt_close(memory->context, memory->keytab);
    if (memory->context)
        close_descriptor(&memory->file);
}

/* kadm5 writes to its socket with write(2), so a kadmind that went away would end the process. */
static sigset_t block_sigpipe(void)
{
    sigset_t pipe, before;

    sigemptyset(&pipe);
    sigaddset(&pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe, &before);
    return before;
}

static void restore_signals(const sigset_t *before)
{
    sigset_t pipe;

    sigemptyset(&pipe);
    sigaddset(&pipe, SIGPIPE);
    if (!sigismember(before, SIGPIPE))
        (void)sigtimedwait(&pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

#define WITHOUT_SIGPIPE                                                                            \
    CLEANUP(restore_signals) sigset_t signals __attribute__((unused)) = block_sigpipe()

static const char *remedy_for(kadm5_ret_t code)
{
    switch (code) {
    case KADM5_AUTH_GET:
    case KADM5_AUTH_ADD:
    case KADM5_AUTH_DELETE:
    case KADM5_AUTH_CHANGEPW:
    case KADM5_AUTH_INSUFFICIENT:
        return "give that principal the rights a, c, d and i in kadm5.acl";
    case KADM5_GSS_ERROR:
        return "check that the clocks of this machine and the server agree";
    default:
        return "check that kadmind runs, and that the admin server is named rightly";
    }
}

static spark_status kadmin_failed(const struct realm *realm, kadm5_ret_t code, const char *action,
                                  krb5_principal subject, struct error *error)
{
    const char *words = krb5_get_error_message(realm->context, (krb5_error_code)code);
    const char *server = realm->access.admin_server;
    char *name = NULL;

    if (subject && krb5_unparse_name(realm->context, subject, &name))
        name = NULL;
    error_set(error, KERBEROS_FAILED, "cannot %s %s%s%s as %s: %s; %s", action,
              name ? name : realm->access.realm, is_blank(server) ? "" : " on ",
              is_blank(server) ? "" : server, realm->access.principal, words, remedy_for(code));
    krb5_free_unparsed_name(realm->context, name);
    krb5_free_error_message(realm->context, words);
    return SPARK_FAILED;
}

static spark_status log_in(struct realm *realm, struct error *error)
{
    const struct realm_access *access = &realm->access;
    kadm5_config_params params = {.mask = KADM5_CONFIG_REALM, .realm = (char *)access->realm};
    WITHOUT_SIGPIPE;

    if (!is_blank(access->admin_server)) {
        params.mask |= KADM5_CONFIG_ADMIN_SERVER;
        params.admin_server = (char *)access->admin_server;
    }
    kadm5_ret_t code = kadm5_init_with_skey(
        realm->context, (char *)access->principal, (char *)access->keytab, KADM5_ADMIN_SERVICE,
        &params, KADM5_STRUCT_VERSION, KADM5_API_VERSION_4, NULL, &realm->kadmin);
    if (code == KADM5_BAD_PASSWORD)
        code = KRB5KDC_ERR_PREAUTH_FAILED;
    if (code >= ERROR_TABLE_BASE_krb5 && code < ERROR_TABLE_BASE_krb5 + 256)
        return kerberos_failed(realm->context, (krb5_error_code)code, access->principal,
                               access->keytab, error);
    return code ? kadmin_failed(realm, code, "administer the realm", NULL, error) : SPARK_OK;
}

/* The lab's KDCs go before this machine's own settings, which need not know the realm. */
static spark_status start_kerberos(struct realm *realm, struct error *error)
{
    const char *own = secure_getenv("KRB5_CONFIG");
    profile_t profile = NULL;
    AUTO_STRINGS(kdcs);
    AUTO_BUFFER(text);
    AUTO_BUFFER(paths);

    TRY(strings_split(&kdcs, realm->access.kdcs, " ,", error));
    buffer_printf(&text, "[libdefaults]\ndefault_realm = %s\n[realms]\n%s = {\n",
                  realm->access.realm, realm->access.realm);
    EACH (kdc, &kdcs)
        buffer_printf(&text, "kdc = %s\n", *kdc);
    buffer_add(&text, "}\n");
    buffer_printf(&paths, "/proc/self/fd/%d:%s", realm->config, own ? own : "/etc/krb5.conf");
    TRY(buffer_check(&text, error));
    TRY(buffer_check(&paths, error));
    if (realm->config < 0 || write(realm->config, text.data, text.length) != (ssize_t)text.length)
        return fail(error, SYSTEM_ERROR, "cannot hold a file in memory: %s", strerror(errno));

    bool failed = profile_init_path(paths.data, &profile) ||
                  krb5_init_context_profile(profile, 0, &realm->context);
    profile_release(profile);
    return failed ? fail(error, KERBEROS_FAILED,
                         "cannot start Kerberos; check the syntax of /etc/krb5.conf")
                  : SPARK_OK;
}

/* Without the port, which is the KDC's. */
static void add_first_host(struct buffer *out, const char *list)
{
    list += strspn(list, " ,");
    buffer_add_bytes(out, list, *list == '[' ? strcspn(list, "]") + 1 : strcspn(list, " ,:"));
}

spark_status realm_open(const struct realm_access *login, struct realm **realm, struct error *error)
{
    if (is_blank(login->realm) || is_blank(login->principal) || is_blank(login->keytab))
        return fail(
            error, BAD_SETTING,
            "cannot administer Kerberos without a realm, an administrator's principal and its keytab; set all three");
    if (access(login->keytab, R_OK) != 0)
        return fail(error, BAD_SETTING, "cannot read the keytab %s: %s", login->keytab,
                    strerror(errno));

    CLEANUP(realm_close) struct realm *opened = calloc(1, sizeof(*opened));
    if (!opened)
        return fail_memory(error);
    opened->access = *login;
    opened->config = memfd_create("krb5.conf", MFD_CLOEXEC);
    TRY(start_kerberos(opened, error));
    if (is_blank(login->admin_server)) {
        add_first_host(&opened->first_kdc, login->kdcs);
        opened->access.admin_server = buffer_text(&opened->first_kdc);
    }
    TRY(log_in(opened, error));
    *realm = TAKE(opened);
    return SPARK_OK;
}

void realm_close(struct realm **realm)
{
    struct realm *closing = TAKE(*realm);
    WITHOUT_SIGPIPE;

    if (!closing)
        return;
    if (closing->kadmin)
        (void)kadm5_destroy(closing->kadmin);
    if (closing->context)
        krb5_free_context(closing->context);
    close_descriptor(&closing->config);
    buffer_free(&closing->first_kdc);
    free(closing);
}

static spark_status name_principal(const struct realm *realm, const char *service, const char *fqdn,
                                   krb5_principal *principal, struct error *error)
{
    TRY(check_host_name(fqdn, error));
    AUTO_FREE char *host = strdup(fqdn);
    if (!host ||
        krb5_build_principal(realm->context, principal, (unsigned)strlen(realm->access.realm),
                             realm->access.realm, service, text_lower(host), NULL))
        return fail_memory(error);
    return SPARK_OK;
}

static void host_principals_free(struct host_principals *host)
{
    for (size_t i = 0; i < ARRAY_SIZE(services); i++)
        krb5_free_principal(host->context, host->names[i]);
}

static spark_status name_host(const struct realm *realm, const char *fqdn,
                              struct host_principals *host, struct error *error)
{
    host->context = realm->context;
    for (size_t i = 0; i < ARRAY_SIZE(services); i++)
        TRY(name_principal(realm, services[i], fqdn, &host->names[i], error));
    return SPARK_OK;
}

static spark_status read_version(const struct realm *realm, krb5_principal principal,
                                 int64_t *version, struct error *error)
{
    kadm5_principal_ent_rec record = {0};
    kadm5_ret_t code =
        kadm5_get_principal(realm->kadmin, principal, &record, KADM5_PRINCIPAL_NORMAL_MASK);

    *version = 0;
    if (code == KADM5_UNK_PRINC)
        return SPARK_OK;
    if (code)
        return kadmin_failed(realm, code, "look up", principal, error);
    *version = record.kvno;
    (void)kadm5_free_principal_ent(realm->kadmin, &record);
    return SPARK_OK;
}

static spark_status create_if_missing(const struct realm *realm, krb5_principal principal,
                                      struct error *error)
{
    kadm5_principal_ent_rec record = {.principal = principal};
    int64_t version;

    TRY(read_version(realm, principal, &version, error));
    /* With no password, the keys are random. */
    kadm5_ret_t code =
        version ? 0 : kadm5_create_principal(realm->kadmin, &record, KADM5_PRINCIPAL, NULL);
    return code && code != KADM5_DUP ? kadmin_failed(realm, code, "create", principal, error)
                                     : SPARK_OK;
}

static spark_status add_new_keys(const struct realm *realm, krb5_principal principal,
                                 krb5_keytab keytab, struct error *error)
{
    krb5_keyblock *keys = NULL;
    int count = 0;
    int64_t version;
    kadm5_ret_t code =
        kadm5_randkey_principal_3(realm->kadmin, principal, false, 0, NULL, &keys, &count);

    if (code)
        return kadmin_failed(realm, code, "give new keys to", principal, error);
    spark_status status = read_version(realm, principal, &version, error);
    for (int i = 0; i < count; i++) {
        krb5_keytab_entry entry = {
            .principal = principal, .vno = (krb5_kvno)version, .key = keys[i]};
        if (status == SPARK_OK && krb5_kt_add_entry(realm->context, keytab, &entry))
            status = fail_memory(error);
        krb5_free_keyblock_contents(realm->context, &keys[i]);
    }
    free(keys);
    return status;
}

static bool is_kept(const struct host_principals *host, const krb5_keytab_entry *entry,
                    const krb5_kvno *versions)
{
    for (size_t i = 0; i < ARRAY_SIZE(services); i++)
        if (krb5_principal_compare(host->context, entry->principal, host->names[i]))
            return versions[i] && entry->vno == versions[i];
    return true;
}

/* The principal's newest version in a keytab; 0 if it has none, or the realm has started over. */
static spark_status find_previous(const struct realm *realm, krb5_keytab present,
                                  krb5_principal principal, krb5_kvno *previous,
                                  struct error *error)
{
    krb5_keytab_entry entry;
    int64_t current;

    TRY(read_version(realm, principal, &current, error));
    if (krb5_kt_get_entry(realm->context, present, principal, 0, 0, &entry))
        return SPARK_OK;
    *previous = entry.vno <= current ? entry.vno : 0;
    krb5_free_keytab_entry_contents(realm->context, &entry);
    return SPARK_OK;
}

static spark_status carry_over(const struct realm *realm, const struct host_principals *host,
                               const struct buffer *present, bool keep_previous, krb5_keytab keytab,
                               struct error *error)
{
    CLEANUP(memory_keytab_close) struct memory_keytab old = {0};
    krb5_kvno versions[ARRAY_SIZE(services)] = {0};
    krb5_keytab_entry entry;
    krb5_kt_cursor cursor;

    TRY(memory_keytab_open(realm->context, present, &old, error));
    for (size_t i = 0; keep_previous && i < ARRAY_SIZE(services); i++)
        TRY(find_previous(realm, old.keytab, host->names[i], &versions[i], error));
    krb5_error_code code = krb5_kt_start_seq_get(realm->context, old.keytab, &cursor);
    if (!code) {
        while (!code && !(code = krb5_kt_next_entry(realm->context, old.keytab, &entry, &cursor))) {
            if (is_kept(host, &entry, versions))
                code = krb5_kt_add_entry(realm->context, keytab, &entry);
            krb5_free_keytab_entry_contents(realm->context, &entry);
        }
        krb5_kt_end_seq_get(realm->context, old.keytab, &cursor);
    }
    if (code != KRB5_KT_END)
        return fail(error, BAD_FILE,
                    "the host's present keytab is damaged; move it away and try again");
    return SPARK_OK;
}

spark_status realm_issue_keytab(struct realm *realm, const char *fqdn, const struct buffer *present,
                                bool keep_previous, struct buffer *keytab, struct error *error)
{
    AUTO(host_principals, host);
    CLEANUP(memory_keytab_close) struct memory_keytab issued = {0};
    WITHOUT_SIGPIPE;

    /* All that can fail without harm comes before the first key changes. */
    TRY(name_host(realm, fqdn, &host, error));
    TRY(memory_keytab_open(realm->context, NULL, &issued, error));
    TRY(carry_over(realm, &host, present, keep_previous, issued.keytab, error));
    for (size_t i = 0; i < ARRAY_SIZE(services); i++)
        TRY(create_if_missing(realm, host.names[i], error));
    for (size_t i = 0; i < ARRAY_SIZE(services); i++)
        TRY(add_new_keys(realm, host.names[i], issued.keytab, error));
    return file_read(issued.path, KEYTAB_LIMIT, keytab, error);
}

spark_status realm_key_version(struct realm *realm, const char *service, const char *fqdn,
                               int64_t *version, struct error *error)
{
    krb5_principal principal = NULL;
    WITHOUT_SIGPIPE;

    TRY(name_principal(realm, service, fqdn, &principal, error));
    spark_status status = read_version(realm, principal, version, error);
    krb5_free_principal(realm->context, principal);
    return status;
}

spark_status realm_delete_host(struct realm *realm, const char *fqdn, struct error *error)
{
    AUTO(host_principals, host);
    WITHOUT_SIGPIPE;

    TRY(name_host(realm, fqdn, &host, error));
    for (size_t i = 0; i < ARRAY_SIZE(services); i++) {
        kadm5_ret_t code = kadm5_delete_principal(realm->kadmin, host.names[i]);
        if (code && code != KADM5_UNK_PRINC)
            return kadmin_failed(realm, code, "delete", host.names[i], error);
    }
    return SPARK_OK;
}
