#include "base/hostlist.h"

#include <ctype.h>

#define DIGITS "0123456789"

enum {
    NAME_LIMIT = 255,
    DIGIT_LIMIT = 9,
};

struct expansion {
    const char *whole;
    strings *names;
    struct buffer name;
    struct error *error;
};

static spark_status bad_list(const struct expansion *expansion, const char *cause)
{
    return fail(expansion->error, BAD_VALUE, "bad host list '%.200s': %s", expansion->whole, cause);
}

static bool read_bound(const char **at, long *value, int *digits)
{
    *at += strspn(*at, " ");
    size_t length = strspn(*at, DIGITS);
    if (!length || length > DIGIT_LIMIT)
        return false;
    *value = strtol(*at, NULL, 10);
    *digits = (int)length;
    *at += length;
    *at += strspn(*at, " ");
    return true;
}

static spark_status read_range(const struct expansion *expansion, const char **at, long *first,
                               long *last, int *width)
{
    int last_width;

    if (!read_bound(at, first, width))
        return bad_list(expansion, "brackets hold numbers and ranges, as in spark[01-08,12]");
    *last = *first;
    if (**at == '-' && (++*at, !read_bound(at, last, &last_width)))
        return bad_list(expansion, "a range has no end");
    if (**at != ',' && **at != ']')
        return bad_list(expansion, "brackets hold numbers and ranges, as in spark[01-08,12]");
    if (*last < *first)
        return bad_list(expansion, "a range runs backwards");
    return SPARK_OK;
}

/* Adds every name that is the prefix so far plus one reading of the pattern from `at` to `end`. */
// NOLINTNEXTLINE(misc-no-recursion): each level lengthens the name, which is bounded.
static spark_status expand_pattern(struct expansion *expansion, const char *at, const char *end)
{
    const char *open = memchr(at, '[', (size_t)(end - at));

    buffer_add_bytes(&expansion->name, at, (size_t)((open ? open : end) - at));
    TRY(buffer_check(&expansion->name, expansion->error));
    if (expansion->name.length > NAME_LIMIT)
        return bad_list(expansion, "a name is longer than 255 characters");
    if (!open && expansion->names->count >= HOSTLIST_LIMIT)
        return bad_list(expansion, "it names more than 10000 hosts");
    if (!open)
        return strings_add(expansion->names, buffer_text(&expansion->name), expansion->error);

    const char *close = strchr(open, ']');
    size_t prefix_length = expansion->name.length;
    for (at = open; at < close;) {
        long first = 0;
        long last = 0;
        int width = 0;
        at++;
        TRY(read_range(expansion, &at, &first, &last, &width));
        for (long number = first; number <= last; number++) {
            buffer_truncate(&expansion->name, prefix_length);
            buffer_printf(&expansion->name, "%0*ld", width, number);
            TRY(expand_pattern(expansion, close + 1, end));
        }
    }
    return SPARK_OK;
}

/* The end of the pattern that starts at `at`, or NULL when its brackets do not pair. */
static const char *pattern_end(const char *at)
{
    bool inside = false;

    for (; *at && (inside || (*at != ',' && *at != ' ')); at++) {
        if (*at != '[' && *at != ']')
            continue;
        if (inside == (*at == '['))
            return NULL;
        inside = !inside;
    }
    return inside ? NULL : at;
}

spark_status hostlist_expand(const char *text, strings *names, struct error *error)
{
    struct expansion expansion = {.whole = text, .names = names, .error = error};
    const char *at = text + strspn(text, ", ");
    spark_status status = *at ? SPARK_OK : bad_list(&expansion, "it is empty");

    while (*at && status == SPARK_OK) {
        const char *end = pattern_end(at);
        if (!end) {
            status = bad_list(&expansion, "its brackets do not pair");
            break;
        }
        buffer_truncate(&expansion.name, 0);
        status = expand_pattern(&expansion, at, end);
        at = end + strspn(end, ", ");
    }
    buffer_free(&expansion.name);
    return status;
}

/* A name split before its final number; `digits` is 0 when it ends otherwise. */
struct numbered {
    const char *name;
    size_t stem;
    int digits;
    long number;
};

static struct numbered split_name(const char *name)
{
    struct numbered split = {.name = name, .stem = strlen(name)};

    while (split.stem && split.digits < DIGIT_LIMIT &&
           isdigit((unsigned char)name[split.stem - 1])) {
        split.stem--;
        split.digits++;
    }
    split.number = strtol(name + split.stem, NULL, 10);
    return split;
}

static int compare_numbered(const void *left, const void *right)
{
    const struct numbered *a = left;
    const struct numbered *b = right;
    int order = memcmp(a->name, b->name, a->stem < b->stem ? a->stem : b->stem);

    if (order)
        return order;
    if (a->stem != b->stem)
        return a->stem < b->stem ? -1 : 1;
    if (a->digits != b->digits)
        return a->digits - b->digits;
    return (a->number > b->number) - (a->number < b->number);
}

static bool same_stem(const struct numbered *a, const struct numbered *b)
{
    return a->digits && b->digits && a->stem == b->stem && memcmp(a->name, b->name, a->stem) == 0;
}

/* A range is as wide as its first number, so a wider name belongs only if it has no padding. */
static bool continues_range(const struct numbered *first, const struct numbered *next)
{
    return next->number == next[-1].number + 1 &&
           (next->digits == first->digits || next->name[next->stem] != '0');
}

static void add_ranges(struct buffer *out, const struct numbered *first, const struct numbered *end)
{
    buffer_add_bytes(out, first->name, first->stem);
    buffer_add_char(out, '[');
    while (first < end) {
        const struct numbered *next = first + 1;
        while (next < end && continues_range(first, next))
            next++;
        buffer_add(out, first->name + first->stem);
        if (next > first + 1)
            buffer_printf(out, "-%s", next[-1].name + first->stem);
        buffer_add_char(out, next < end ? ',' : ']');
        first = next;
    }
}

void hostlist_fold(const strings *names, struct buffer *out)
{
    AUTO_FREE struct numbered *sorted = calloc(names->count + 1, sizeof(*sorted));

    if (!sorted) {
        out->failed = true;
        return;
    }
    for (size_t i = 0; i < names->count; i++)
        sorted[i] = split_name(names->items[i]);
    qsort(sorted, names->count, sizeof(*sorted), compare_numbered);

    for (size_t first = 0, end = 1; first < names->count; first = end++) {
        while (end < names->count && same_stem(&sorted[first], &sorted[end]))
            end++;
        buffer_add(out, first ? "," : "");
        if (end == first + 1)
            buffer_add(out, sorted[first].name);
        else
            add_ranges(out, sorted + first, sorted + end);
    }
}
