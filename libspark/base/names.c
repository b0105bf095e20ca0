#include "base/names.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/key_format.h"
#include "base/text.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

enum {
    NAME_LIMIT = 64,
    HOST_NAME_LIMIT = 253,
    TEXT_LIMIT = 1000,
    PATH_LIMIT = 900, /* leaves room under the 1024 of exportfs for the folders below a root */
    PUBLIC_KEY_LIMIT = 8192,
    SHORTEST_KEY = 8 + ED25519_SIZE, /* beside the name of its type */
};

/* Starts with one of `first`, goes on with letters, digits or `punctuation`, and fits the limit. */
static bool is_word(const char *text, const char *first, const char *punctuation, size_t limit)
{
    if (!*text || !strchr(first, *text) || strlen(text) > limit)
        return false;
    for (; *text; text++)
        if (!strchr(LETTERS DIGITS, *text) && !strchr(punctuation, *text))
            return false;
    return true;
}

/*
 * Accounts and groups of a stock system, and words that pam_access or sudoers give a meaning. A
 * user has a group of the same name, and Ubuntu gives sudo to a group "admin" that it does not
 * create.
 */
static bool is_reserved(const char *login)
{
    static const char reserved[] =
        "root|daemon|bin|sys|sync|games|man|lp|mail|news|uucp|proxy|backup|www-data|list|irc|"
        "nobody|sshd|nogroup|sudo|docker|adm|shadow|disk|wheel|all|except|local|none|statd|"
        "messagebus|syslog|admin|lxd|libvirt|incus-admin";

    return is_one_of(login, reserved) || after_prefix(login, "systemd-") ||
           after_prefix(login, "lab-");
}

spark_status login_parse(const char *text, char login[LOGIN_SIZE], struct error *error)
{
    if (!is_word(text, LETTERS DIGITS, "._-", LOGIN_LIMIT) || !strpbrk(text, LETTERS))
        return fail(
            error, BAD_VALUE,
            "bad login '%.100s': use up to 32 letters, digits, '.', '_' and '-', with a letter or digit first and at least one letter",
            text);
    memmove(login, text, strlen(text) + 1);
    if (is_reserved(text_lower(login)))
        return fail(error, BAD_VALUE, "bad login '%s': the system uses that name; choose another",
                    text);
    return SPARK_OK;
}

spark_status check_account_name(const char *text, struct error *error)
{
    if (!is_word(text, LETTERS DIGITS "_", "._-", LOGIN_LIMIT) || streq(text, "ALL"))
        return fail(error, BAD_VALUE,
                    "bad account name '%.100s': use up to 32 letters, digits, '.', '_' and '-'",
                    text);
    return SPARK_OK;
}

spark_status check_uid(int64_t uid, struct error *error)
{
    if (uid < LOWEST_UID || uid == 65534 || uid == 65535 || uid >= UINT32_MAX - 1)
        return fail(error, BAD_VALUE,
                    "bad uid %" PRId64
                    ": a person's uid is from 1000 to 4294967293, and not 65534 or 65535",
                    uid);
    return SPARK_OK;
}

spark_status check_name(const char *what, const char *text, struct error *error)
{
    if (!is_word(text, LETTERS DIGITS, "._-", NAME_LIMIT))
        return fail(
            error, BAD_VALUE,
            "bad %s name '%.100s': use up to 64 letters, digits, '.', '_' and '-', with a letter or digit first",
            what, text);
    return SPARK_OK;
}

spark_status check_host_name(const char *text, struct error *error)
{
    if (!is_word(text, LETTERS DIGITS, "._-", HOST_NAME_LIMIT) || strstr(text, ".."))
        return fail(
            error, BAD_VALUE,
            "bad host name '%.100s': use letters, digits, '.' and '-', with a letter or digit first",
            text);
    return SPARK_OK;
}

spark_status check_text(const char *what, const char *text, struct error *error)
{
    if (strlen(text) > TEXT_LIMIT || !text_is_plain(text))
        return fail(error, BAD_VALUE,
                    "bad %s '%.100s': give one line of UTF-8 text, of at most 1000 bytes", what,
                    text);
    return SPARK_OK;
}

static bool is_system_folder(const char *path)
{
    static const char *const trees[] = {
        "/bin",      "/boot",    "/dev",      "/etc",         "/lib",       "/lib32",
        "/lib64",    "/libx32",  "/proc",     "/root",        "/run",       "/sbin",
        "/snap",     "/sys",     "/usr",      "/var/backups", "/var/cache", "/var/lib",
        "/var/lock", "/var/log", "/var/mail", "/var/run",     "/var/spool",
    };

    for (size_t i = 0; i < ARRAY_SIZE(trees); i++)
        if (path_is_within(path, trees[i]))
            return true;
    return !*path || is_one_of(path, "/home|/opt|/tmp|/var|/var/tmp");
}

spark_status data_path_parse(const char *text, struct buffer *path, struct error *error)
{
    /* No escape for these four survives exportfs, Ganesha and autofs alike. */
    if (*text != '/' || strlen(text) > PATH_LIMIT || !text_is_plain(text) ||
        strpbrk(text, "\"\\:#"))
        return fail(
            error, BAD_VALUE,
            "bad folder '%.200s': give an absolute path of at most 900 bytes, without \", \\, : or #",
            text);

    for (const char *at = text + strspn(text, "/"); *at; at += strspn(at, "/")) {
        size_t length = strcspn(at, "/");
        if (length <= 2 && strspn(at, ".") == length)
            return fail(error, BAD_VALUE, "bad folder '%s': give it without '.' or '..'", text);
        buffer_add_char(path, '/');
        buffer_add_bytes(path, at, length);
        at += length;
    }
    TRY(buffer_check(path, error));
    if (is_system_folder(buffer_text(path)))
        return fail(
            error, BAD_VALUE,
            "bad folder '%s': it belongs to the system; use a folder for data, such as one under /srv",
            text);
    return SPARK_OK;
}

spark_status check_public_key(const char *line, struct error *error)
{
    AUTO_BUFFER(blob);

    if (strstr(line, "PRIVATE KEY") || after_prefix(line, "PuTTY-User-Key-File"))
        return fail(error, BAD_VALUE,
                    "this is a private key: give the public one, whose file ends in .pub");
    if (strlen(line) > PUBLIC_KEY_LIMIT || !text_is_plain(line) || !public_key_parse(line, &blob) ||
        blob.length < strcspn(line, " ") + SHORTEST_KEY)
        return fail(error, BAD_VALUE,
                    "this is not a whole SSH public key, as in 'ssh-ed25519 AAAA... comment'");
    return SPARK_OK;
}
