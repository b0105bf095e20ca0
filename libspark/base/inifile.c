#include "base/inifile.h"

#include "base/text.h"

enum {
    LINE_LIMIT = 8189
};

struct reading {
    struct buffer section;
    ini_callback each;
    void *data;
};

static char *unquote(char *value)
{
    static const char *const pairs[][2] = {{"\"", "\""}, {"'", "'"}, {"“", "”"}, {"‘", "’"}};

    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
        char *inside = (char *)after_prefix(value, pairs[i][0]);
        char *close = inside ? strstr(inside, pairs[i][1]) : NULL;
        const char *rest = close ? close + strlen(pairs[i][1]) : NULL;
        if (rest && strchr("#;", rest[strspn(rest, " \t")])) {
            *close = '\0';
            return inside;
        }
    }
    /* A DN or a path may hold # or ;, so only one that stands alone starts a comment. */
    for (char *at = value; (at = strpbrk(at, "#;")); at++) {
        if ((at == value || strchr(" \t", at[-1])) && strchr(" \t", at[1])) {
            *at = '\0';
            break;
        }
    }
    return text_trim(value);
}

static spark_status read_line(char *text, size_t line, void *data, struct error *error)
{
    struct reading *reading = data;
    struct ini_entry entry = {.line = (int)line};
    char *end = strpbrk(text, *text == '[' ? "]" : "=:");

    if (strlen(text) > LINE_LIMIT)
        return fail(error, TOO_LARGE, "the line is over 8000 bytes long");
    if (*text == '#' || *text == ';')
        return SPARK_OK;
    if (!end)
        return fail(error, BAD_FILE, "expected [section] or name = value");
    *end = '\0';
    if (*text == '[') {
        buffer_truncate(&reading->section, 0);
        buffer_add(&reading->section, text_trim(text + 1));
        TRY(buffer_check(&reading->section, error));
    } else {
        entry.name = text_lower(text_trim(text));
        entry.value = unquote(text_trim(end + 1));
    }
    entry.section = buffer_text(&reading->section);
    return reading->each(&entry, reading->data, error);
}

spark_status ini_each(const char *origin, const char *text, ini_callback each, void *data,
                      struct error *error)
{
    struct reading reading = {.each = each, .data = data};
    spark_status status = each_line(origin, text, read_line, &reading, error);

    buffer_free(&reading.section);
    return status;
}
