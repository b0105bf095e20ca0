#include "base/text.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <uchardet.h>

size_t utf8_next(const char *text, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;

    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return 0;

    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code_point = value;
    return length;
}

void utf8_add(struct buffer *out, unsigned long code)
{
    static const unsigned char lead[] = {0, 0xc0, 0xe0, 0xf0};

    if (!code || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        code = 0xfffd;

    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buffer_add_char(out, (char)(lead[following] | code >> (6 * following)));
    while (following--)
        buffer_add_char(out, (char)(0x80 | (code >> (6 * following) & 0x3f)));
}

bool is_control(uint32_t code_point)
{
    return code_point < 0x20 || (code_point >= 0x7f && code_point <= 0x9f) ||
           (code_point >= 0x2028 && code_point <= 0x202e) ||
           (code_point >= 0x2066 && code_point <= 0x2069);
}

bool text_is_plain(const char *text)
{
    while (*text) {
        uint32_t code_point;
        size_t length = utf8_next(text, &code_point);
        if (!length || is_control(code_point))
            return false;
        text += length;
    }
    return true;
}

/* Replaces `out` with the text, as far as it is in this encoding. */
static bool convert(const char *encoding, const struct buffer *bytes, struct buffer *out)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    char *input = bytes->data;
    size_t length = bytes->length;
    bool converted = true;

    buffer_truncate(out, 0);
    if ((intptr_t)converter == -1)
        return false;
    while (length && converted) {
        char chunk[8192];
        char *output = chunk;
        size_t room = sizeof(chunk);
        if (iconv(converter, &input, &length, &output, &room) == (size_t)-1)
            converted = errno == E2BIG;
        buffer_add_bytes(out, chunk, sizeof(chunk) - room);
    }
    return iconv_close(converter) == 0 && converted;
}

static void add_with_unix_line_ends(struct buffer *out, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\r");
        buffer_add_bytes(out, text, length);
        text += length;
        if (!*text)
            break;
        size_t returns = strspn(text, "\r");
        if (text[returns] != '\n')
            buffer_add_char(out, '\n');
        text += text[returns] == '\n' ? returns : 1;
    }
}

/* `text` is what came before the bad byte. */
static spark_status refuse_byte(const struct buffer *text, const char *encoding,
                                struct error *error)
{
    size_t line = 1;
    size_t column = 1;

    for (const char *at = buffer_text(text); *at; at++) {
        bool ends_line = *at == '\n' || (*at == '\r' && at[1] != '\n');
        line += ends_line;
        column = ends_line ? 1 : column + (((unsigned char)*at & 0xc0) != 0x80);
    }
    return fail(
        error, BAD_FILE,
        "line %zu, character %zu is not %s, as the rest is; type it again, and save the file as UTF-8",
        line, column, encoding);
}

static spark_status detect(const char *bytes, size_t length, char encoding[ENCODING_SIZE],
                           struct error *error)
{
    uchardet_t detector = uchardet_new();
    bool done = uchardet_handle_data(detector, bytes, length) == 0;

    uchardet_data_end(detector);
    (void)snprintf(encoding, ENCODING_SIZE, "%s", uchardet_get_charset(detector));
    uchardet_delete(detector);
    return done ? SPARK_OK : fail_memory(error);
}

spark_status text_decode(const struct buffer *bytes, struct buffer *out,
                         char encoding[ENCODING_SIZE], struct error *error)
{
    AUTO_BUFFER(text);
    /* uchardet is not asked first, as it takes UTF-8 with few accents for some other encoding. */
    bool converted = convert("UTF-8", bytes, &text);

    *encoding = '\0';
    if (!converted) {
        TRY(detect(bytes->data, bytes->length, encoding, error));
        converted = *encoding && convert(encoding, bytes, &text);
    }
    TRY(buffer_check(&text, error));
    if (strlen(buffer_text(&text)) != text.length)
        return fail(
            error, BAD_FILE,
            "it has NUL bytes, as binary files and UTF-16 without a byte order mark do; save it as UTF-8 text");
    if (!converted && !*encoding)
        return fail(error, BAD_FILE, "it is not text in a known encoding; save it as UTF-8");
    if (!converted)
        return refuse_byte(&text, encoding, error);
    /* DOS programs end a file with Ctrl-Z. */
    if (text.length && text.data[text.length - 1] == '\x1a')
        buffer_truncate(&text, text.length - 1);

    const char *unmarked = after_prefix(buffer_text(&text), "\ufeff");
    add_with_unix_line_ends(out, unmarked ? unmarked : buffer_text(&text));
    return buffer_check(out, error);
}

static bool is_space(uint32_t code_point)
{
    return code_point == ' ' || (code_point >= '\t' && code_point <= '\r') || code_point == 0xa0 ||
           (code_point >= 0x2000 && code_point <= 0x200b) || code_point == 0x200e ||
           code_point == 0x200f || code_point == 0x202f || code_point == 0x3000 ||
           code_point == 0xfeff;
}

char *text_trim(char *text)
{
    char *start = NULL;
    char *end = text;

    for (char *at = text; *at;) {
        uint32_t code_point;
        size_t length = utf8_next(at, &code_point);
        if (!length || !is_space(code_point)) {
            start = start ? start : at;
            end = at + (length ? length : 1);
        }
        at += length ? length : 1;
    }
    *end = '\0';
    return start ? memmove(text, start, (size_t)(end - start) + 1) : text;
}

char *text_lower(char *text)
{
    for (char *at = text; *at; at++)
        if (*at >= 'A' && *at <= 'Z')
            *at = (char)(*at - 'A' + 'a');
    return text;
}

spark_status parse_number(const char *what, const char *text, int64_t minimum, int64_t maximum,
                          int64_t *number, struct error *error)
{
    size_t digits = strspn(text, "0123456789");

    errno = 0;
    int64_t value = strtoll(text, NULL, 10);
    if (!digits || text[digits] || errno || value < minimum || value > maximum)
        return fail(error, BAD_VALUE,
                    "bad %s '%s': give a whole number from %" PRId64 " to %" PRId64, what, text,
                    minimum, maximum);
    *number = value;
    return SPARK_OK;
}

spark_status parse_flag(const char *what, const char *text, bool *flag, struct error *error)
{
    static const char *const words[] = {"no", "yes", "off", "on", "false", "true", "0", "1"};

    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *flag = i % 2;
            return SPARK_OK;
        }
    }
    return fail(error, BAD_VALUE, "bad %s '%s': give yes or no", what, text);
}

bool is_one_of(const char *text, const char *choices)
{
    for (const char *choice = choices; *choice; choice += *choice == '|') {
        size_t length = strcspn(choice, "|");
        if (length == strlen(text) && strncmp(choice, text, length) == 0)
            return true;
        choice += length;
    }
    return false;
}

spark_status check_choice(const char *what, const char *text, const char *choices,
                          struct error *error)
{
    if (!is_one_of(text, choices))
        return fail(error, BAD_VALUE, "bad %s '%s': give one of %s", what, text, choices);
    return SPARK_OK;
}

spark_status at_line(spark_status status, const char *origin, size_t line, struct error *error)
{
    if (status == SPARK_OK)
        return SPARK_OK;
    return fail_again(error, "%s:%zu: %s", origin, line, error->message);
}

spark_status each_line(const char *origin, const char *text, line_callback each, void *data,
                       struct error *error)
{
    AUTO_FREE char *copy = strdup(text);
    char *rest = copy;

    if (!copy)
        return fail_memory(error);
    for (size_t line = 1; rest; line++) {
        char *content = text_trim(strsep(&rest, "\n"));
        if (*content)
            TRY(at_line(each(content, line, data, error), origin, line, error));
    }
    return SPARK_OK;
}
