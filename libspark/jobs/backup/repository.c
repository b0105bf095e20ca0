/* Reads where a repository is, and the files that open it. No message here shows their content. */
#include "base/cipher.h"
#include "base/file.h"
#include "base/text.h"
#include "jobs/backup/backup.h"
#include "store/repository.sql.h"

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"

enum {
    FILE_LIMIT = 1 << 16
};

void repository_free(struct repository *repository)
{
    buffer_free(&repository->url);
    buffer_free(&repository->password);
    buffer_free(&repository->credentials);
    buffer_free(&repository->access);
    buffer_free(&repository->state_key);
}

const char *repository_folder(const struct repository *repository)
{
    return *buffer_text(&repository->url) == '/' ? repository->url.data : NULL;
}

/* Without a password before the host, or parameters, which may hold a token. */
static void add_shown(const char *url, struct buffer *shown)
{
    const char *start = strstr(url, "://");
    const char *at = start && *url != '/' ? strrchr(start, '@') : NULL;
    const char *colon = at ? strchr(start + 1, ':') : NULL;

    if (colon && colon < at) {
        buffer_printf(shown, "%.*s:***", (int)(colon - url), url);
        url = at;
    }

    size_t length = strcspn(url, "?,");
    bool has_parameters = *url != '/' && strchr(url + length, '=');
    buffer_printf(shown, "%.*s%s", (int)(has_parameters ? length + 1 : strlen(url)), url,
                  has_parameters ? "***" : "");
}

static spark_status read_line(const char *path, const char *what, struct buffer *line,
                              struct error *error)
{
    AUTO_BUFFER(text);

    TRY(file_read_text(path, FILE_LIMIT, &text, error));
    buffer_add(line, text.length ? text_trim(text.data) : "");
    if (!line->length || !text_is_plain(buffer_text(line)))
        return fail(error, BAD_FILE, "%s must hold %s, on one line, and nothing else",
                    file_label(path), what);
    return buffer_check(line, error);
}

static spark_status set_url(spark_lab *lab, struct repository *repository, const char *url)
{
    url = after_prefix(url, "local:") ? after_prefix(url, "local:") : url;
    if (!text_is_plain(url) || (*url != '/' && (!strspn(url, LETTERS) || !strchr(url, ':'))))
        return lab_fail(lab, BAD_VALUE,
                        "bad repository: give a whole path, or one of restic's forms, such as"
                        " sftp:USER@HOST:/PATH or s3:HOST/BUCKET");
    buffer_truncate(&repository->url, 0);
    buffer_add(&repository->url, url);
    return buffer_check(&repository->url, &lab->error);
}

static spark_status read_url(spark_lab *lab, const spark_option *options,
                             struct repository *repository)
{
    const char *url = option_text(options, "repository");
    const char *file = option_text(options, "repository-file");
    AUTO_BUFFER(text);

    if (!url == !file)
        return lab_fail(lab, BAD_USAGE, "give either --repository or --repository-file");
    if (file) {
        TRY(read_line(file, "the repository", &text, &lab->error));
        return set_url(lab, repository, text.data);
    }
    add_shown(url, &text);
    if (!streq(buffer_text(&text), url))
        lab_warn(lab, "others on this machine can see a secret on the command line, but none in"
                      " --repository-file");
    return set_url(lab, repository, url);
}

/* A value as both a shell and systemd would read it. Gives NULL where they differ. */
static const char *unquote(char *value)
{
    char quote = *value;
    bool is_quoted = quote == '"' || quote == '\'';
    char *end = is_quoted ? strchr(++value, quote) : value + strcspn(value, " \t");
    const char *rest = end ? end + is_quoted + strspn(end + is_quoted, " \t") : NULL;

    if (!rest || (*rest && *rest != '#'))
        return NULL;
    *end = '\0';
    return quote != '\'' && strpbrk(value, is_quoted ? "$`\\" : "$`\\\"'") ? NULL : value;
}

struct environment {
    spark_lab *lab;
    struct buffer *lines;
};

static spark_status read_variable(char *text, size_t line, void *data, struct error *error)
{
    struct environment *environment = data;
    char *name = text_trim(text + (after_prefix(text, "export ") ? strlen("export ") : 0));
    char *equals = strchr(name, '=');

    if (*text == '#')
        return SPARK_OK;
    if (equals)
        *equals = '\0';
    name = text_trim(name);
    if (!equals || !*name || name[strspn(name, CAPITALS LETTERS "0123456789_")])
        return fail(error, BAD_FILE, "write NAME=VALUE, as in AWS_ACCESS_KEY_ID=...");
    if (after_prefix(name, "RESTIC_PASSWORD") || after_prefix(name, "RESTIC_REPOSITORY") ||
        is_one_of(name, "RESTIC_KEY_HINT|RESTIC_CACHE_DIR|SSH_KEY")) {
        lab_warn(environment->lab, "%s on line %zu is left out, since sparklab sets that", name,
                 line);
        return SPARK_OK;
    }

    const char *value = unquote(text_trim(equals + 1));
    if (!value || !text_is_plain(value))
        return fail(error, BAD_FILE,
                    "put the value in single quotes if it has a space, a quote, $, ` or \\;"
                    " nothing in it is expanded");
    buffer_printf(environment->lines, "%s=%s\n", name, value);
    return SPARK_OK;
}

static spark_status read_environment(spark_lab *lab, const char *path, struct buffer *lines)
{
    AUTO_BUFFER(text);

    TRY(file_read_text(path, FILE_LIMIT, &text, &lab->error));
    TRY(each_line(file_label(path), buffer_text(&text), read_variable,
                  &(struct environment){lab, lines}, &lab->error));
    return lines->length ? SPARK_OK : lab_fail(lab, BAD_FILE, "%s sets nothing", file_label(path));
}

static spark_status read_ssh_key(spark_lab *lab, const char *path, struct buffer *lines)
{
    AUTO_BUFFER(text);
    AUTO_STRINGS(pieces);

    TRY(file_read_text(path, FILE_LIMIT, &text, &lab->error));
    if (!strstr(buffer_text(&text), " PRIVATE KEY-----"))
        return lab_fail(lab, BAD_FILE, "%s is no private key in OpenSSH's format",
                        file_label(path));
    TRY(strings_split(&pieces, text.data, "\n", &lab->error));
    buffer_add(lines, "SSH_KEY=");
    EACH (piece, &pieces)
        buffer_printf(lines, "%s|", text_trim(*piece));
    buffer_add_char(lines, '\n');
    return SPARK_OK;
}

static spark_status derive(spark_lab *lab, const struct repository *repository, const char *purpose,
                           struct buffer *out)
{
    char key[DIGEST_TEXT_SIZE];

    TRY(key_derive(buffer_text(&repository->password), purpose, key, &lab->error));
    buffer_add(out, key);
    explicit_bzero(key, sizeof(key));
    return buffer_check(out, &lab->error);
}

static spark_status make_access(spark_lab *lab, struct repository *repository)
{
    struct buffer *access = &repository->access;

    buffer_truncate(access, 0);
    buffer_printf(access, "RESTIC_REPOSITORY=%s\n", buffer_text(&repository->url));
    buffer_add_buffer(access, &repository->credentials);
    buffer_add(access, "RESTIC_PASSWORD=");
    return derive(lab, repository, "sparklab: the servers' password for restic", access);
}

spark_status repository_read(spark_lab *lab, const spark_option *options,
                             struct repository *repository)
{
    const char *password = option_text(options, "password-file");
    const char *key = option_text(options, "ssh-key");

    TRY(read_url(lab, options, repository));
    if (!password)
        return lab_fail(lab, BAD_USAGE, "give the repository's password with --password-file");
    TRY(read_line(password, "the password", &repository->password, &lab->error));
    if (option_text(options, "env-file"))
        TRY(read_environment(lab, option_text(options, "env-file"), &repository->credentials));
    if (key && !after_prefix(buffer_text(&repository->url), "sftp:"))
        return lab_fail(lab, BAD_USAGE, "--ssh-key is for a repository that starts with sftp:");
    if (key)
        TRY(read_ssh_key(lab, key, &repository->credentials));
    TRY(derive(lab, repository, "sparklab: the controller's state", &repository->state_key));
    return make_access(lab, repository);
}

spark_status repository_move(spark_lab *lab, struct repository *repository, const char *url)
{
    TRY(set_url(lab, repository, url));
    return make_access(lab, repository);
}

spark_status repository_load(spark_lab *lab, struct repository *repository)
{
    AUTO(repository_row, row);

    if (!lab->writable)
        return lab_fail(lab, NO_PERMISSION, "you may not read the lab's secrets; try with sudo");
    TRY(db_repository(lab, &row));
    if (!row.found || !*lab_setting(lab, "backup.repository"))
        return lab_fail(lab, NOT_APPLICABLE,
                        "this lab has no backup; `sparklab backup set` sets one up");

    const char *url = strchrnul(row.access, '=');
    url += *url != '\0';
    buffer_add_bytes(&repository->url, url, strcspn(url, "\n"));
    buffer_add(&repository->access, row.access);
    buffer_add(&repository->state_key, row.state_key);
    TRY(buffer_check(&repository->url, &lab->error));
    TRY(buffer_check(&repository->access, &lab->error));
    return buffer_check(&repository->state_key, &lab->error);
}

spark_status repository_record(spark_lab *lab, const struct repository *repository)
{
    AUTO_BUFFER(shown);

    add_shown(buffer_text(&repository->url), &shown);
    TRY(buffer_check(&shown, &lab->error));
    TRY(db_repository_set(lab, buffer_text(&repository->access),
                          buffer_text(&repository->state_key), shown.data));
    TRY(change_save_setting(lab, "backup.repository"));
    return settings_set(lab->settings, "backup.repository", shown.data, &lab->error);
}
