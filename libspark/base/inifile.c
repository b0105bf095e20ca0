#include "base/inifile.h"

#include <ini.h>

#include "base/text.h"

enum {
    LINE_LIMIT = 8192
};

struct reading {
    const char *rest;
    struct ini_entry entry;
    char *section;
    ini_visitor visitor;
    void *data;
    struct error *error;
    spark_status status;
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

/* inih cuts long section names and does not report empty sections, so they are taken here. */
static spark_status open_section(struct reading *reading, const char *line)
{
    free(reading->section);
    reading->section = strndup(line + 1, strcspn(line + 1, "]"));
    if (!reading->section)
        return fail_memory(reading->error);
    reading->entry.section = text_trim(reading->section);
    reading->entry.name = reading->entry.value = NULL;
    return reading->visitor(&reading->entry, reading->data, reading->error);
}

static char *read_line(char *line, int size, void *stream)
{
    struct reading *reading = stream;
    size_t length = strcspn(reading->rest, "\n");

    if (!*reading->rest || reading->status != SPARK_OK)
        return NULL;
    reading->entry.line++;
    if (length + 2 >= (size_t)size) {
        reading->status = fail(reading->error, SPARK_INVALID, "the line is over 8000 bytes long");
        return NULL;
    }
    memcpy(line, reading->rest, length);
    line[length] = '\0';
    reading->rest += length + (reading->rest[length] == '\n');
    if (*text_trim(line) == '[' && strchr(line, ']'))
        reading->status = open_section(reading, line);
    return line;
}

static int take_entry(void *data, const char *section, const char *name, const char *value)
{
    struct reading *reading = data;
    AUTO_FREE char *name_copy = strdup(name);
    AUTO_FREE char *value_copy = strdup(value ? value : "");

    (void)section;
    if (!name_copy || !value_copy) {
        reading->status = fail_memory(reading->error);
        return 0;
    }
    reading->entry.name = text_lower(text_trim(name_copy));
    reading->entry.value = unquote(text_trim(value_copy));
    reading->status = reading->visitor(&reading->entry, reading->data, reading->error);
    return reading->status == SPARK_OK;
}

struct dialect {
    int max_line;
    bool has_inline_comments, has_continuations, stops_on_error;
};

/* Debian's inih takes its options from variables, which a program that uses it too shares. */
static struct dialect swap_dialect(struct dialect wanted)
{
    struct dialect before = {ini_max_line, ini_allow_inline_comments, ini_allow_multiline,
                             ini_stop_on_first_error};

    ini_max_line = wanted.max_line;
    ini_allow_inline_comments = wanted.has_inline_comments;
    ini_allow_multiline = wanted.has_continuations;
    ini_stop_on_first_error = wanted.stops_on_error;
    return before;
}

spark_status ini_visit(const char *origin, const char *text, ini_visitor visitor, void *data,
                       struct error *error)
{
    struct reading reading = {
        .rest = text, .entry.section = "", .visitor = visitor, .data = data, .error = error};

    struct dialect callers =
        swap_dialect((struct dialect){.max_line = LINE_LIMIT, .stops_on_error = true});

    int bad_line = ini_parse_stream(read_line, &reading, take_entry, &reading);
    (void)swap_dialect(callers);
    free(reading.section);
    if (reading.status != SPARK_OK)
        return fail(error, reading.status, "%s:%d: %s", origin, reading.entry.line, error->message);
    if (bad_line)
        return fail(error, SPARK_INVALID, "%s:%d: expected [section] or name = value", origin,
                    reading.entry.line);
    return SPARK_OK;
}
