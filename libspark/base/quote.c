#include "base/quote.h"

#include "base/text.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define PLAIN_PATH ALPHANUMERIC "/._-"

/* The longest result for one character: four bytes, each as \xNN. */
enum {
    ESCAPED_SIZE = 16
};

void quote_shell(struct buffer *out, const char *text)
{
    buffer_add_char(out, '\'');
    while (*text) {
        size_t length = strcspn(text, "'");
        buffer_add_bytes(out, text, length);
        text += length;
        if (*text) {
            buffer_add(out, "'\\''");
            text++;
        }
    }
    buffer_add_char(out, '\'');
}

/* Escapes the character at *text, moves past it, and returns the length of the result. */
static size_t escape_character(const char **text, char escaped[ESCAPED_SIZE])
{
    static const char hex[] = "0123456789abcdef";
    const unsigned char *bytes = (const unsigned char *)*text;
    uint32_t code_point;
    size_t length = utf8_next(*text, &code_point);
    size_t used = 0;

    *text += length ? length : 1;
    if (length && !is_control(code_point)) {
        memcpy(escaped, bytes, length);
        return length;
    }
    for (; bytes < (const unsigned char *)*text; bytes++) {
        escaped[used++] = '\\';
        if (*bytes == '\n' || *bytes == '\t') {
            escaped[used++] = *bytes == '\n' ? 'n' : 't';
        } else {
            escaped[used++] = 'x';
            escaped[used++] = hex[*bytes >> 4];
            escaped[used++] = hex[*bytes & 15];
        }
    }
    return used;
}

void quote_terminal(struct buffer *out, const char *text)
{
    while (*text) {
        char escaped[ESCAPED_SIZE];
        size_t plain = 0;
        while (text[plain] >= ' ' && text[plain] <= '~')
            plain++;
        buffer_add_bytes(out, text, plain);
        text += plain;
        if (*text)
            buffer_add_bytes(out, escaped, escape_character(&text, escaped));
    }
}

void quote_terminal_into(char *out, size_t size, const char *text)
{
    size_t used = 0;

    while (*text) {
        char escaped[ESCAPED_SIZE];
        size_t length = escape_character(&text, escaped);
        if (used + length >= size)
            break;
        memcpy(out + used, escaped, length);
        used += length;
    }
    out[used] = '\0';
}

void quote_exports(struct buffer *out, const char *path)
{
    for (; *path; path++) {
        if (strchr(PLAIN_PATH, *path))
            buffer_add_char(out, *path);
        else
            buffer_printf(out, "\\%03o", (unsigned char)*path);
    }
}

void quote_ganesha(struct buffer *out, const char *text)
{
    buffer_add_char(out, '"');
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            buffer_add_char(out, '\\');
        buffer_add_char(out, *text);
    }
    buffer_add_char(out, '"');
}

void quote_autofs(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        if ((unsigned char)*text < 0x80 && !strchr(PLAIN_PATH, *text))
            buffer_add_char(out, '\\');
        buffer_add_char(out, *text);
    }
}

void quote_passwd(struct buffer *out, const char *text)
{
    for (; *text; text++)
        buffer_add_char(out, (char)(*text == ':' || (unsigned char)*text < ' ' ? ' ' : *text));
}
