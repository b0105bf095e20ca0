/* Ansible's INI inventories. A host's groups, and the groups that hold those, become its pools. */
#include <ctype.h>
#include <strings.h>

#include "base/hostlist.h"
#include "base/lookup_table.h"
#include "base/names.h"
#include "base/text.h"
#include "import/inventory_formats.h"

enum {
    PATTERN_LIMIT = 300,
    CHILDREN_LIMIT = 1000,
    MENTION_LIMIT = 200000,
};

enum section {
    SECTION_HOSTS,
    SECTION_CHILDREN,
    SECTION_VARIABLES,
};

struct reading {
    struct inventory *inventory;
    enum section section;
    struct buffer group;
    strings children, parents; /* in step */
    struct lookup_table index; /* a node's name gives its place in the inventory */
    size_t mentions;
};

/* In a pattern of hosts: spark[01:08], spark[1:9:2], rack-[a:c]. */
struct range {
    long first, last, step;
    int width;
    bool letters;
    const char *rest;
};

static bool read_number(const char **at, long *number)
{
    size_t digits = strspn(*at, "0123456789");

    if (!digits || digits > 9)
        return false;
    *number = strtol(*at, NULL, 10);
    *at += digits;
    return true;
}

/* `at` follows the opening bracket. */
static bool read_range(const char *at, struct range *range)
{
    *range = (struct range){.step = 1, .width = *at == '0' ? (int)strspn(at, "0123456789") : 0};
    range->letters = isalpha((unsigned char)at[0]) && at[1] == ':' && isalpha((unsigned char)at[2]);
    if (range->letters) {
        range->first = (unsigned char)at[0];
        range->last = (unsigned char)at[2];
        at += 3;
    } else if ((*at != ':' && !read_number(&at, &range->first)) || *at++ != ':' ||
               !read_number(&at, &range->last)) {
        return false;
    }
    if (*at == ':') {
        at++;
        if (!read_number(&at, &range->step))
            return false;
    }
    range->rest = at + 1;
    return *at == ']' && range->step > 0 && range->first <= range->last;
}

static spark_status expand_first_range(const char *pattern, strings *names, struct error *error)
{
    int stem = (int)strcspn(pattern, "[");
    struct range range;

    if (!pattern[stem] || !read_range(pattern + stem + 1, &range))
        return fail(error, BAD_FILE, "bad range in '%s': write it as spark[01:08]", pattern);
    if ((range.last - range.first) / range.step + (long)names->count >= HOSTLIST_LIMIT)
        return fail(error, TOO_LARGE, "'%s' is more than the limit of 10,000 nodes", pattern);
    for (long value = range.first; value <= range.last; value += range.step) {
        if (range.letters)
            TRY(strings_addf(names, error, "%.*s%c%s", stem, pattern, (char)value, range.rest));
        else
            TRY(strings_addf(names, error, "%.*s%0*ld%s", stem, pattern, range.width, value,
                             range.rest));
    }
    return SPARK_OK;
}

static spark_status expand_pattern(const char *pattern, strings *names, struct error *error)
{
    if (strlen(pattern) > PATTERN_LIMIT)
        return fail(error, BAD_FILE, "the host name '%.100s' is too long", pattern);
    TRY(strings_add(names, pattern, error));
    while (names->count && strchr(names->items[0], '[')) {
        CLEANUP(strings_free) strings patterns = *names;
        *names = (strings){0};
        EACH (each, &patterns)
            TRY(expand_first_range(*each, names, error));
    }
    return SPARK_OK;
}

bool is_ansible_inventory(const char *text)
{
    for (const char *line = text; *line; line += *line == '\n') {
        line += strspn(line, " \t");
        size_t length = strcspn(line, "\n");
        if (*line == '[' && line[strcspn(line, "],\n")] == ']')
            return true;
        if (*line != '#' && memmem(line, length, "ansible_host=", strlen("ansible_host=")))
            return true;
        line += length;
    }
    return false;
}

static spark_status open_section(struct reading *reading, char *text, struct error *error)
{
    char *close = strchr(text, ']');

    if (!close || !strchr("#;", *text_trim(close + 1)))
        return fail(error, BAD_FILE, "expected [group], [group:children] or [group:vars]");
    *close = '\0';

    char *kind = text + 1;
    const char *group = text_trim(strsep(&kind, ":"));
    if (kind)
        TRY(check_choice("kind of section", text_lower(text_trim(kind)), "hosts|children|vars",
                         error));
    reading->section = streq(kind, "vars")       ? SECTION_VARIABLES
                       : streq(kind, "children") ? SECTION_CHILDREN
                                                 : SECTION_HOSTS;
    buffer_truncate(&reading->group, 0);
    if (reading->section != SECTION_VARIABLES && !streq(group, "all") &&
        !streq(group, "ungrouped")) {
        TRY(check_name("pool", group, error));
        buffer_add(&reading->group, group);
    }
    return buffer_check(&reading->group, error);
}

/* Splits as a shell does, up to a comment. */
static spark_status split_words(const char *text, strings *words, struct error *error)
{
    while (*text && *text != '#' && *text != ';') {
        AUTO_BUFFER(word);
        char quote = 0;
        for (; *text && (quote || !strchr(" \t", *text)); text++) {
            if (quote ? *text == quote : *text == '"' || *text == '\'')
                quote = (char)(quote ? 0 : *text);
            else
                buffer_add_char(&word, *(text += *text == '\\' && quote != '\'' && text[1]));
        }
        if (quote)
            return fail(error, BAD_FILE, "a quote does not close; mend it");
        TRY(buffer_check(&word, error));
        TRY(strings_add(words, buffer_text(&word), error));
        text += strspn(text, " \t");
    }
    return SPARK_OK;
}

static spark_status take_variable(struct inventory_node *node, const char *word,
                                  struct error *error)
{
    static const struct {
        const char *prefix;
        enum node_field field;
    } known[] = {
        {"ansible_host=", NODE_FIELD_ADDRESS},
        {"ansible_ssh_host=", NODE_FIELD_ADDRESS},
        {"storage_address=", NODE_FIELD_STORAGE_ADDRESS},
        {"storage_ip=", NODE_FIELD_STORAGE_ADDRESS},
        {"mac=", NODE_FIELD_MAC},
        {"mac_address=", NODE_FIELD_MAC},
    };

    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        if (strncasecmp(word, known[i].prefix, strlen(known[i].prefix)) == 0)
            return inventory_set(node, known[i].field, word + strlen(known[i].prefix), error);
    return SPARK_OK;
}

/* A host may be in several groups, but in each only once. */
static spark_status find_or_add(struct reading *reading, char *name, size_t line,
                                struct inventory_node **node, struct error *error)
{
    const char *group = buffer_text(&reading->group);
    int64_t place = (int64_t)reading->inventory->nodes.count;

    if (++reading->mentions > MENTION_LIMIT)
        return fail(error, TOO_LARGE, "the groups list more than the limit of 200,000 hosts");
    if (!lookup_table_find(&reading->index, name, &place)) {
        TRY(inventory_add(reading->inventory, name, line, node, error));
        return lookup_table_set(&reading->index, name, place, error);
    }
    *node = &reading->inventory->nodes.items[place];
    if (*group ? strings_contain(&(*node)->pools, group) : !(*node)->pools.count)
        return fail(error, BAD_FILE, "%s is in this group twice (see line %zu); keep one", name,
                    (*node)->line);
    return SPARK_OK;
}

static spark_status read_hosts(struct reading *reading, strings *words, size_t line,
                               struct error *error)
{
    char *pattern = words->items[0];
    char *port = strrchr(pattern, ':');
    bool is_host_line = !strchr(pattern, ',') && !(port && !port[1]) && !streq(pattern, "---");
    AUTO_STRINGS(names);

    for (size_t i = 1; i < words->count; i++)
        is_host_line &= strchr(words->items[i], '=') && *words->items[i] != '=';
    if (!is_host_line)
        return fail(
            error, BAD_FILE,
            "expected a host and name=value pairs, as in an Ansible INI inventory; a table needs a header such as name,address");
    if (port && port == strchrnul(strrchr(pattern, ']') ? strrchr(pattern, ']') : pattern, ':') &&
        !port[1 + strspn(port + 1, "0123456789")])
        *port = '\0';
    TRY(expand_pattern(pattern, &names, error));
    EACH (name, &names) {
        struct inventory_node *node;
        TRY(find_or_add(reading, *name, line, &node, error));
        TRY(inventory_set(node, NODE_FIELD_POOLS, buffer_text(&reading->group), error));
        for (size_t i = 1; i < words->count; i++)
            TRY(take_variable(node, words->items[i], error));
    }
    return SPARK_OK;
}

static spark_status read_line(char *text, size_t line, void *data, struct error *error)
{
    struct reading *reading = data;
    AUTO_STRINGS(words);

    if (*text == '[')
        return open_section(reading, text, error);
    if (reading->section == SECTION_VARIABLES)
        return SPARK_OK;
    TRY(split_words(text, &words, error));
    if (!words.count)
        return SPARK_OK;
    if (words.count > 100)
        return fail(error, TOO_LARGE, "the line has more than the limit of 100 words");
    if (reading->section == SECTION_HOSTS)
        return read_hosts(reading, &words, line, error);
    if (words.count > 1)
        return fail(error, BAD_FILE, "expected one group's name under [group:children]");
    if (reading->children.count >= CHILDREN_LIMIT)
        return fail(error, TOO_LARGE, "there are more than the limit of 1000 child groups");
    TRY(strings_add(&reading->children, words.items[0], error));
    return strings_add(&reading->parents, buffer_text(&reading->group), error);
}

/* The list of pools grows as it is walked, which reaches every ancestor once, cycles or not. */
static spark_status inherit_pools(const struct reading *reading, struct inventory_node *node,
                                  struct error *error)
{
    for (size_t pool = 0; pool < node->pools.count; pool++)
        for (size_t i = 0; i < reading->children.count; i++)
            if (streq(reading->children.items[i], node->pools.items[pool]))
                TRY(inventory_set(node, NODE_FIELD_POOLS, reading->parents.items[i], error));
    return SPARK_OK;
}

static void reading_free(struct reading *reading)
{
    buffer_free(&reading->group);
    strings_free(&reading->children);
    strings_free(&reading->parents);
    lookup_table_free(&reading->index);
}

spark_status inventory_parse_ansible(const char *origin, const char *text,
                                     struct inventory *inventory, struct error *error)
{
    CLEANUP(reading_free) struct reading reading = {.inventory = inventory};

    TRY(each_line(origin, text, read_line, &reading, error));
    EACH (node, &inventory->nodes)
        TRY(at_line(inherit_pools(&reading, node, error), origin, node->line, error));
    return SPARK_OK;
}
