#include "base/key_text.h"

#include <strings.h>

#include "base/key_format.h"
#include "base/names.h"
#include "base/text.h"

#define BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
#define BLOCK_BEGIN "BEGIN SSH2 PUBLIC KEY"
#define BLOCK_END "END SSH2 PUBLIC KEY"
/* Those of sshd(8) that only limit what the key's owner may do with it. */
#define PLAIN_OPTIONS                                                                              \
    "restrict|no-agent-forwarding|no-port-forwarding|no-pty|no-user-rc|no-x11-forwarding|"         \
    "agent-forwarding|port-forwarding|pty|user-rc|x11-forwarding|verify-required|"                 \
    "no-touch-required"
#define VALUE_OPTIONS "from|command|expiry-time|permitopen|permitlisten"

enum {
    TYPE_LIMIT = 64,
    OPTION_LIMIT = 24,
    SHORTEST_RSA_KEY = 1024,
    WRAPPED_LINE_LIMIT = 200,
};

void key_reading_free(struct key_reading *reading)
{
    free(reading->cause);
    *reading = (struct key_reading){0};
}

/* The base64 of a key spells its type, and so tells where the key starts. NULL if none does. */
static const char *find_key(const char *text, const char *end)
{
    for (const char *at = text; (at = memmem(at, (size_t)(end - at), "AAAA", 4)); at++) {
        const char *type_end = at;
        size_t digits = 0;
        AUTO_BUFFER(start);

        while (type_end > text && strchr(" \n", type_end[-1]))
            type_end--;
        while (type_end < at && digits < (size_t)2 * TYPE_LIMIT && at[digits] &&
               at[digits] != '=' && strchr(BASE64, at[digits]))
            digits++;
        if (!base64_decode(at, digits - digits % 4, &start) || start.length < 4)
            continue;

        size_t length = (unsigned char)start.data[3];
        if (length && length <= start.length - 4 && length <= (size_t)(type_end - text) &&
            memcmp(type_end - length, start.data + 4, length) == 0)
            return type_end - length;
    }
    return NULL;
}

static bool is_private(const char *text)
{
    return strstr(text, "PRIVATE KEY") || strstr(text, "PuTTY-User-Key-File");
}

bool looks_like_key(const char *text)
{
    return find_key(text, text + strlen(text)) || strstr(text, BLOCK_BEGIN) || is_private(text);
}

bool same_key(const char *a, const char *b)
{
    AUTO_BUFFER(one);
    AUTO_BUFFER(other);

    return public_key_parse(public_key_after_options(a), &one) &&
           public_key_parse(public_key_after_options(b), &other) && one.length == other.length &&
           memcmp(one.data, other.data, one.length) == 0;
}

/* To leave an option out would let the key do more than was meant, so it is kept or refused. */
static spark_status check_options(const char *at, struct error *error)
{
    do {
        char name[OPTION_LIMIT + 1] = "";
        size_t length = strcspn(at, "=, ");

        memcpy(name, at, length < OPTION_LIMIT ? length : OPTION_LIMIT);
        at += length;
        if (!is_one_of(text_lower(name), *at == '=' ? VALUE_OPTIONS : PLAIN_OPTIONS))
            return fail(
                error, BAD_VALUE,
                "'%s' stands before the key, and is no option that limits it, as from=\"...\" and restrict do; delete it",
                name);
        if (*at != '=')
            continue;

        bool is_quoted = *++at == '"';
        for (at += is_quoted; *at && *at != '"'; at++)
            at += after_prefix(at, "\\\"") != NULL;
        if (!is_quoted || !*at++)
            return fail(error, BAD_VALUE, "the value of the option %s needs double quotes", name);
    } while (*at == ',' && at++);
    return at[strspn(at, " ")] ? fail(error, BAD_VALUE, "only commas may separate a key's options")
                               : SPARK_OK;
}

static spark_status check_usable(const char *key, struct error *error)
{
    AUTO_BUFFER(blob);

    TRY(check_public_key(key, error));
    if (!public_key_parse(key, &blob))
        return fail_memory(error);
    if (after_prefix(key, "ssh-dss ") ||
        (after_prefix(key, "ssh-rsa ") && rsa_key_bits(&blob) < SHORTEST_RSA_KEY))
        return fail(
            error, BAD_VALUE,
            "sshd takes no DSA key, and no RSA key under 1024 bits; make a new one with `ssh-keygen -t ed25519`");
    return SPARK_OK;
}

static spark_status add_key(struct buffer *options, struct buffer *key, strings *keys,
                            struct error *error)
{
    TRY(buffer_check(options, error));
    TRY(buffer_check(key, error));
    TRY(check_usable(text_trim(key->data), error));
    if (options->length) {
        TRY(check_text("list of options", options->data, error));
        TRY(check_options(options->data, error));
        if (options->data[options->length - 1] != ' ')
            return fail(error, BAD_VALUE, "a space must follow a key's options");
    }
    return strings_addf(keys, error, "%s%s", buffer_text(options), key->data);
}

static bool is_whole(const struct buffer *key)
{
    struct error ignored;

    return check_public_key(buffer_text(key), &ignored) == SPARK_OK;
}

/* Takes "TYPE BASE64", over the line ends that a mail program has put in, and gives what follows.
 */
static const char *take_key(const char *at, struct buffer *key)
{
    size_t length = strcspn(at, " \n");
    const char *first_end = NULL;

    buffer_add_bytes(key, at, length);
    buffer_add_char(key, ' ');
    at += length;
    for (int lines = 0; lines < WRAPPED_LINE_LIMIT; lines++) {
        at += strspn(at, " \n");
        length = strspn(at, BASE64);

        /* The next key may follow without so much as a space. */
        const char *next = find_key(at, strchrnul(at, '\n'));
        if (next && next < at + length)
            length = (size_t)(next - at);
        buffer_add_bytes(key, at, length);
        at += length;
        first_end = first_end ? first_end : at;
        if (is_whole(key) && (strchr(" \n,;\"", *at) || at == next))
            return at;
        if (!length || at[strspn(at, " ")] != '\n')
            break;
    }
    buffer_truncate(key, 0);
    buffer_add(key, "?");
    return first_end;
}

/* Between keys that have run together, a comment cannot be told from the options of the second. */
static bool may_hold_options(const char *text, size_t length)
{
    static const char *const signs[] = {"=\"", "#", "restrict", "no-", "-required", "cert-auth"};

    for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
        if (memmem(text, length, signs[i], strlen(signs[i])))
            return true;
    return false;
}

/* These two move `at` past what they have read, even when they fail. */
static spark_status read_line(const char **at, const char *start, strings *keys,
                              struct error *error)
{
    AUTO_BUFFER(options);
    AUTO_BUFFER(key);

    buffer_add_bytes(&options, *at, (size_t)(start - *at));

    const char *comment = take_key(start, &key);
    const char *end = *at = strchrnul(comment, '\n');
    if (memmem(start, strcspn(start, " \n"), "-cert-", strlen("-cert-")))
        return fail(error, BAD_VALUE,
                    "this is a certificate: give the key, whose file has no -cert in its name");

    const char *next = find_key(comment, end);
    if (next && (options.length || may_hold_options(comment, (size_t)(next - comment))))
        return fail(error, BAD_VALUE, "two keys have run together; put each on a line of its own");
    if (next)
        end = *at = next;
    comment += strspn(comment, ",;\"");
    while (next && end > comment && strchr(" ,;", end[-1]))
        end--;
    if (end > comment)
        buffer_printf(&key, "%s%.*s", *comment == ' ' ? "" : " ", (int)(end - comment), comment);
    return add_key(&options, &key, keys, error);
}

static void add_block_comment(const char *headers, const char *end, struct buffer *key)
{
    const char *at = memmem(headers, (size_t)(end - headers), "Comment:", strlen("Comment:"));

    if (!at)
        return;
    buffer_add_char(key, ' ');
    for (at += strlen("Comment:"), at += strspn(at, " "); at < end && *at != '\n'; at++) {
        if (after_prefix(at, "\\\n"))
            at++;
        else if (*at != '"')
            buffer_add_char(key, *at);
    }
}

/* A form's field may have made one line of it, so the body is found from its end. */
static spark_status read_block(const char **at, strings *keys, struct error *error)
{
    const char *headers = strstr(*at, BLOCK_BEGIN) + strlen(BLOCK_BEGIN);
    const char *end = strstr(headers, BLOCK_END);
    AUTO_BUFFER(encoded);
    AUTO_BUFFER(blob);
    AUTO_BUFFER(key);

    *at = end ? end + strlen(BLOCK_END) : headers + strlen(headers);
    if (!end)
        return fail(error, BAD_VALUE, "this key of PuTTY's format (RFC 4716) lacks its end");
    *at += strspn(*at, " ");
    *at += strspn(*at, "-") < 4 ? strspn(*at, "-") : 4;
    while (end > headers && strchr("- \n", end[-1]))
        end--;

    const char *body = end;
    for (const char *digit = end - 1; digit > headers && strchr(BASE64 " \n", *digit); digit--)
        if (after_prefix(digit, "AAAA") && strchr(" \n", digit[-1]))
            body = digit;
    for (const char *digit = body; digit < end; digit++)
        if (*digit != ' ')
            buffer_add_char(&encoded, *digit);
    if (!base64_decode(encoded.data, encoded.length, &blob) ||
        !public_key_format(blob.data, blob.length, &key))
        return fail(error, BAD_VALUE, "this key of PuTTY's format (RFC 4716) is not whole");
    add_block_comment(headers, body, &key);
    return add_key(&(struct buffer){0}, &key, keys, error);
}

static spark_status refuse_line(const char *line, struct error *error)
{
    if (after_prefix(line, "-----BEGIN PUBLIC KEY") || after_prefix(line, "-----BEGIN RSA PUBLIC"))
        return fail(error, BAD_VALUE,
                    "this key is in PEM's format; convert it with `ssh-keygen -i -m %s -f FILE`",
                    after_prefix(line, "-----BEGIN RSA") ? "PEM" : "PKCS8");
    if (after_prefix(line + strspn(line, "0123456789 "), "SHA256:"))
        return fail(error, BAD_VALUE,
                    "this is a key's fingerprint: give the key, whose file ends in .pub");
    return fail(error, BAD_VALUE,
                "this is not a whole SSH public key, as in 'ssh-ed25519 AAAA... comment'");
}

/* Sets `is_stray` for a line that is neither a key nor a comment. */
static spark_status read_next(const char **at, strings *keys, bool *is_stray, struct error *error)
{
    const char *line = *at;
    const char *end = strchrnul(line, '\n');
    /* The type may be all that a wrapped line has kept. */
    const char *start = find_key(line, *end ? strchrnul(end + 1, '\n') : end);

    *is_stray = false;
    if (after_prefix(line + strspn(line, "- "), BLOCK_BEGIN))
        return read_block(at, keys, error);
    if (*line != '#' && start && start < end)
        return read_line(at, start, keys, error);
    *at = end;
    *is_stray = *line != '#';
    return *is_stray ? refuse_line(line, error) : SPARK_OK;
}

/* Tabs and no-break spaces become spaces, and line ends \n. */
static void add_plain_spaces(const char *text, struct buffer *out)
{
    for (; *text; text++) {
        bool is_no_break = after_prefix(text, "\xc2\xa0");
        if (*text == '\t' || is_no_break)
            buffer_add_char(out, ' ');
        else if (*text != '\r')
            buffer_add_char(out, *text);
        else if (text[1] != '\n')
            buffer_add_char(out, '\n');
        text += is_no_break;
    }
}

static spark_status note_bad(struct key_reading *reading, const char *text, const char *at,
                             struct error *cause, struct error *error)
{
    if (cause->reason == NO_MEMORY)
        return fail_memory(error);
    if (reading->bad_line)
        return SPARK_OK;
    for (reading->bad_line = 1; text < at; text++)
        reading->bad_line += *text == '\n';
    reading->cause = strdup(cause->message);
    return reading->cause ? SPARK_OK : fail_memory(error);
}

spark_status keys_read(const char *text, strings *keys, struct key_reading *reading,
                       struct error *error)
{
    AUTO_BUFFER(plain);
    struct error cause;
    bool is_stray = false;

    if (is_private(text)) {
        (void)fail(
            &cause, BAD_VALUE,
            "this is a private key: give the public one, whose file ends in .pub, or which PuTTYgen's \"Save public key\" writes");
        return note_bad(reading, text, text, &cause, error);
    }
    add_plain_spaces(text, &plain);
    TRY(buffer_check(&plain, error));
    text = buffer_text(&plain);
    for (const char *at = text; *(at += strspn(at, " \n"));) {
        const char *start = at;
        AUTO_STRINGS(left_out);
        /* The line before may be its options, without which it could do more than was meant. */
        if (read_next(&at, is_stray ? &left_out : keys, &is_stray, &cause) != SPARK_OK)
            TRY(note_bad(reading, text, start, &cause, error));
    }
    return SPARK_OK;
}
