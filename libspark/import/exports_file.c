#include "import/exports_file.h"

#include <arpa/inet.h>

#include "base/address.h"
#include "base/lookup_table.h"
#include "base/text.h"
#include "import/exports_options.h"

enum {
    ENTRY_LIMIT = 200000,
    EXPORTS_PATH_SIZE = 1025,
};

struct scanner {
    const char *at;
    size_t line;
    size_t word_line;
};

/* A backslash at the end of a line, and the indent after it, count as one space. */
static char next_character(struct scanner *scanner)
{
    if (scanner->at[0] == '\\' && scanner->at[1] == '\n') {
        scanner->at += 2 + strspn(scanner->at + 2, " \t");
        scanner->line++;
        return ' ';
    }
    scanner->line += *scanner->at == '\n';
    return *scanner->at++;
}

/* A comment starts only between words, and a backslash does not continue it. */
static void skip_gap(struct scanner *scanner, const char *spaces)
{
    while (*scanner->at) {
        if (*scanner->at == '#')
            scanner->at = strchrnul(scanner->at, '\n');
        else if (strchr(spaces, *scanner->at) || (scanner->at[0] == '\\' && scanner->at[1] == '\n'))
            (void)next_character(scanner);
        else
            break;
    }
}

/* Turns a \ooo at the end of the word into its byte. Gives the word's new length. */
static size_t fold_escape(char *word, size_t length)
{
    if (length < 4 || word[length - 4] != '\\' || strspn(word + length - 3, "0123456789") != 3)
        return length;

    long byte = strtol(word + length - 3, NULL, 8);
    if (byte > UINT8_MAX)
        return length;
    word[length - 4] = (char)byte;
    word[length - 3] = '\0';
    return length - 3;
}

/* Gives "" at the end of an entry. */
static spark_status read_word(struct scanner *scanner, const char *spaces, char *word, size_t size,
                              struct error *error)
{
    bool quoted = false;
    size_t length = 0;

    skip_gap(scanner, spaces);
    scanner->word_line = scanner->line;
    word[0] = '\0';
    while (*scanner->at && (quoted || *scanner->at != '\n')) {
        char character = next_character(scanner);
        if (!quoted && strchr(" \t\r\v\f", character))
            break;
        quoted ^= character == '"';
        if (character == '"')
            continue;
        if (length + 1 >= size)
            return fail(error, BAD_FILE, "a word is over the %zu bytes that exportfs takes",
                        size - 1);
        word[length++] = character;
        word[length] = '\0';
        length = fold_escape(word, length);
    }
    return quoted ? fail(error, BAD_FILE, "a quote does not close; mend it") : SPARK_OK;
}

static char *tidy_path(const char *path)
{
    AUTO_BUFFER(tidy);

    for (const char *at = path; *at; at++)
        if (*at != '/' || (at[1] != '/' && (at[1] || !tidy.length)))
            buffer_add_char(&tidy, *at);
    return buffer_take(&tidy);
}

/* A prefix from "24" or "255.255.255.0". -1 when it is bad, or is a mask with holes. */
static int read_prefix(const char *text, int family, int bits)
{
    unsigned char mask[16];
    size_t digits = strspn(text, "0123456789");
    int prefix = 0;

    if (digits && digits < 9 && !text[digits]) {
        prefix = (int)strtol(text, NULL, 10);
        return prefix <= bits ? prefix : -1;
    }
    if (inet_pton(family, text, mask) != 1)
        return -1;
    for (int bit = 0; bit < bits; bit++)
        if (mask[bit / 8] & 0x80 >> bit % 8 && prefix++ != bit)
            return -1;
    return prefix;
}

static spark_status read_network(const char *client, bool *world, struct error *error)
{
    size_t length = strcspn(client, "/");
    int family = memchr(client, ':', length) ? AF_INET6 : AF_INET;
    int bits = family == AF_INET6 ? 128 : 32;
    int prefix = read_prefix(client + length + 1, family, bits);
    char text[ADDRESS_TEXT_SIZE] = "";
    unsigned char bytes[16];

    if (length < sizeof(text))
        memcpy(text, client, length);
    if (prefix < 0 || inet_pton(family, text, bytes) != 1)
        return fail(error, BAD_FILE,
                    "bad network '%.100s': write it as 10.0.0.0/24 or 10.0.0.0/255.255.255.0",
                    client);
    *world = prefix == 0;
    return SPARK_OK;
}

static enum exports_client_kind kind_of(const char *client)
{
    if (streq(client, "*"))
        return EXPORTS_ANYONE;
    if (after_prefix(client, "gss/"))
        return EXPORTS_KERBEROS;
    if (*client == '@')
        return EXPORTS_NETGROUP;

    char mark = client[strcspn(client, "*?[/")];
    return !mark ? EXPORTS_HOST : mark == '/' ? EXPORTS_NETWORK : EXPORTS_WILDCARD;
}

static spark_status describe_client(const char *client, struct exports_entry *entry,
                                    struct error *error)
{
    client = *client ? client : "*";
    entry->kind = kind_of(client);
    entry->world =
        entry->kind == EXPORTS_KERBEROS || (strchr(client, '*') && !client[strspn(client, "*.")]);
    if (entry->kind == EXPORTS_NETWORK)
        TRY(read_network(client, &entry->world, error));
    entry->client = strdup(client);
    return entry->client ? SPARK_OK : fail_memory(error);
}

static spark_status add_client(const char *path, char *word, struct exports_options options,
                               size_t line, struct exports_file *exports, struct error *error)
{
    char *list = strchr(word, '(');

    if (list) {
        char *close = strchr(list, ')');
        if (!close || close[1])
            return fail(error, BAD_FILE,
                        "bad options in '%.100s': write client(option,option) without spaces",
                        word);
        *list = *close = '\0';
        TRY(exports_options_apply(&options, list + 1, error));
    }
    if (exports->entries.count >= ENTRY_LIMIT)
        return fail(error, TOO_LARGE, "there are more than the limit of 200,000 entries");

    struct exports_entry *entry = vector_push(&exports->entries);
    if (!entry || !(entry->path = tidy_path(path)))
        return fail_memory(error);
    entry->line = line;
    TRY(describe_client(word, entry, error));
    return exports_options_describe(&options, entry, error);
}

static spark_status read_clients(struct scanner *scanner, const char *path,
                                 struct exports_file *exports, struct error *error)
{
    struct exports_options defaults = EXPORTS_DEFAULTS;
    char word[EXPORTS_WORD_SIZE];

    /* A path or defaults that no client follows are for everyone. */
    TRY(read_word(scanner, " \t", word, sizeof(word), error));
    do {
        if (*word == '-') {
            TRY(exports_options_apply(&defaults, word + 1, error));
            TRY(read_word(scanner, " \t", word, sizeof(word), error));
        }
        TRY(add_client(path, word, defaults, scanner->word_line, exports, error));
        TRY(read_word(scanner, " \t", word, sizeof(word), error));
    } while (*word);
    return SPARK_OK;
}

static spark_status read_entries(struct scanner *scanner, struct exports_file *exports,
                                 struct error *error)
{
    char path[EXPORTS_PATH_SIZE];

    for (;;) {
        TRY(read_word(scanner, " \t\n", path, sizeof(path), error));
        if (!*path && !scanner->at[strspn(scanner->at, " \t\r\n")])
            return SPARK_OK;
        if (!*path)
            return fail(
                error, BAD_FILE,
                "exportfs silently stops reading here, at an empty path or a Windows line end; remove it");
        if (*path != '/')
            return fail(
                error, BAD_FILE,
                "'%.100s' is not an absolute path; a continued line needs a \\ at the very end of the one before",
                path);
        TRY(read_clients(scanner, path, exports, error));
    }
}

static void entry_free(struct exports_entry *entry)
{
    free(entry->path);
    free(entry->client);
    free(entry->options);
    *entry = (struct exports_entry){0};
}

/* Of the entries for one path and client, exportfs takes the first. */
static spark_status drop_repeats(struct exports_file *exports, struct error *error)
{
    AUTO(lookup_table, seen);
    size_t kept = 0;

    EACH (entry, &exports->entries) {
        AUTO_BUFFER(key);
        buffer_printf(&key, "%zu %s%s", strlen(entry->path), entry->path, entry->client);
        TRY(buffer_check(&key, error));
        text_lower(key.data + key.length - strlen(entry->client));
        if (lookup_table_find(&seen, key.data, NULL))
            entry_free(entry);
        TRY(lookup_table_set(&seen, key.data, 0, error));
    }
    EACH (entry, &exports->entries)
        if (entry->path)
            exports->entries.items[kept++] = *entry;
    exports->entries.count = kept;
    return SPARK_OK;
}

spark_status exports_file_parse(const char *origin, const char *text, struct exports_file *exports,
                                struct error *error)
{
    struct scanner scanner = {.at = text, .line = 1};
    spark_status status = read_entries(&scanner, exports, error);

    status = at_line(status, origin, scanner.word_line, error);
    if (status == SPARK_OK)
        status = drop_repeats(exports, error);
    if (status != SPARK_OK)
        exports_file_free(exports);
    return status;
}

spark_status exports_file_read(const struct input *input, struct exports_file *exports,
                               struct error *error)
{
    const char *text = buffer_text(&input->bytes);

    /* exportfs takes bytes, so nothing is decoded. */
    if (strlen(text) != input->bytes.length)
        return fail(error, BAD_FILE, "cannot read %s: it is not plain text", input->name);
    return exports_file_parse(input->name, text, exports, error);
}

void exports_file_free(struct exports_file *exports)
{
    EACH (entry, &exports->entries)
        entry_free(entry);
    free(exports->entries.items);
    *exports = (struct exports_file){0};
}
