#include "base/text.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <strings.h>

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

static bool convert(const char *encoding, const char *bytes, size_t length, struct buffer *out)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    char *input = (char *)bytes;
    bool converted = true;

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

/* Names the encoding of anything that is not made of single bytes, and sizes any mark. */
static const char *declared_encoding(const char *bytes, size_t length, size_t *mark_length)
{
    static const struct {
        const char *bytes;
        size_t length;
        const char *encoding;
    } marks[] = {
        {"\xff\xfe\0\0", 4, "UTF-32LE"}, {"\0\0\xfe\xff", 4, "UTF-32BE"},
        {"\xff\xfe", 2, "UTF-16LE"},     {"\xfe\xff", 2, "UTF-16BE"},
        {"\xef\xbb\xbf", 3, NULL},
    };

    for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
        *mark_length = marks[i].length;
        if (length >= marks[i].length && memcmp(bytes, marks[i].bytes, marks[i].length) == 0)
            return marks[i].encoding;
    }
    *mark_length = 0;
    if (length >= 2 && length % 2 == 0 && !bytes[0] != !bytes[1])
        return bytes[0] ? "UTF-16LE" : "UTF-16BE";
    return NULL;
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

static bool has_utf8_letter(const char *bytes, size_t length)
{
    uint32_t code_point;

    for (size_t i = 0; i < length; i++) {
        char next[5] = "";
        memcpy(next, bytes + i, length - i < 4 ? length - i : 4);
        if (utf8_next(next, &code_point) > 1)
            return true;
    }
    return false;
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
        error, SPARK_INVALID,
        "line %zu, character %zu is not %s, as the rest is; type it again, and save the file as UTF-8",
        line, column, encoding);
}

spark_status text_decode(const char *bytes, size_t length, struct buffer *out, struct error *error)
{
    AUTO_BUFFER(text);
    size_t mark_length;
    const char *encoding = declared_encoding(bytes, length, &mark_length);
    bool converted;

    bytes += mark_length;
    length -= mark_length;
    converted = convert(encoding ? encoding : "UTF-8", bytes, length, &text);
    TRY(buffer_check(&text, error));
    /* Reading such a file as Windows-1252 would garble every other letter with an accent. */
    if (!converted &&
        (mark_length || (!memchr(bytes, 0, length) && has_utf8_letter(bytes, length))))
        return refuse_byte(&text, encoding ? encoding : "UTF-8", error);
    if (!converted && !encoding) {
        buffer_truncate(&text, 0);
        converted = convert("CP1252", bytes, length, &text);
    }
    TRY(buffer_check(&text, error));
    if (!converted || strlen(buffer_text(&text)) != text.length)
        return fail(error, SPARK_INVALID, "it is not text in UTF-8, UTF-16 or Windows-1252");
    /* DOS programs end a file with Ctrl-Z. */
    if (text.length && text.data[text.length - 1] == '\x1a')
        buffer_truncate(&text, text.length - 1);
    add_with_unix_line_ends(out, buffer_text(&text));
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
        return fail(error, SPARK_INVALID,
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
    return fail(error, SPARK_INVALID, "bad %s '%s': give yes or no", what, text);
}

spark_status check_choice(const char *what, const char *text, const char *choices,
                          struct error *error)
{
    for (const char *choice = choices; *choice; choice += *choice == '|') {
        size_t length = strcspn(choice, "|");
        if (length == strlen(text) && strncmp(choice, text, length) == 0)
            return SPARK_OK;
        choice += length;
    }
    return fail(error, SPARK_INVALID, "bad %s '%s': give one of %s", what, text, choices);
}
