/*
 * The tables of a web page, read as one. Registrars' exports leave rows and cells unclosed, which
 * an XML parser refuses, and only the few tags that shape a table matter here.
 */
#include <ctype.h>
#include <strings.h>

#include "import/table_file.h"

struct page {
    struct table *table;
    struct error *error;
    struct buffer cell;
    bool in_cell;
    size_t column;
    size_t columns_wide; /* of the open cell */
    size_t row;
    size_t line;
    size_t row_line;
    size_t *taken_until; /* for each column, the first row that no cell above reaches into */
};

static unsigned long named_character(const char *name, size_t length)
{
    /* Names in the order of their code points, from `first` on. */
    static const struct {
        unsigned long first;
        const char *names;
    } runs[] = {
        {' ', "nbsp - quot - - - amp apos"},
        {'<', "lt - gt - commat"},
        {0xc0, "Agrave Aacute Acirc Atilde Auml Aring AElig Ccedil Egrave Eacute Ecirc Euml Igrave "
               "Iacute Icirc Iuml ETH Ntilde Ograve Oacute Ocirc Otilde Ouml times Oslash Ugrave "
               "Uacute Ucirc Uuml Yacute THORN szlig agrave aacute acirc atilde auml aring aelig "
               "ccedil egrave eacute ecirc euml igrave iacute icirc iuml eth ntilde ograve oacute "
               "ocirc otilde ouml divide oslash ugrave uacute ucirc uuml yacute thorn yuml"},
        {0x152, "OElig oelig"},
        {0x160, "Scaron scaron"},
        {0x17d, "Zcaron zcaron"},
        {0x2013, "ndash mdash - - - lsquo rsquo - - ldquo rdquo"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(runs); i++) {
        unsigned long code = runs[i].first;
        for (const char *at = runs[i].names; *at; at += *at == ' ', code++) {
            size_t size = strcspn(at, " ");
            if (size == length && memcmp(at, name, length) == 0)
                return code;
            at += size;
        }
    }
    return 0;
}

/* These give what follows the piece that they read. */
static const char *read_reference(const char *at, struct buffer *out)
{
    const char *name = at + 1;
    const char *end = name + (*name == '#');
    unsigned long code;

    while (isalnum((unsigned char)*end))
        end++;
    if (*name != '#')
        code = named_character(name, (size_t)(end - name));
    else if (name[1] == 'x' || name[1] == 'X')
        code = strtoul(name + 2, NULL, 16);
    else
        code = strtoul(name + 1, NULL, 10);
    utf8_add(out, code ? code : '&');
    return code ? end + (*end == ';') : name;
}

static void add_space(struct buffer *cell)
{
    if (cell->length && cell->data[cell->length - 1] != ' ')
        buffer_add_char(cell, ' ');
}

static const char *read_text(struct page *page, const char *at)
{
    if (!page->in_cell)
        return strchrnul(at + 1, '<');
    if (*at == '&')
        return read_reference(at, &page->cell);
    if (strchr(" \t\n", *at))
        add_space(&page->cell);
    else
        buffer_add_char(&page->cell, *at);
    return at + 1;
}

static const char *after(const char *at, const char *mark)
{
    size_t length = strlen(mark);

    while (*at && strncasecmp(at, mark, length) != 0)
        at++;
    return *at ? at + length : at;
}

static const char *tag_end(const char *at)
{
    for (; *at && *at != '>'; at++) {
        const char *quote = at[0] == '=' && (at[1] == '"' || at[1] == '\'') ? at + 1 : NULL;
        if (quote && !*(at = strchrnul(quote + 1, *quote)))
            break;
    }
    return *at ? at + 1 : at;
}

static bool is_tag(const char *at, const char *name)
{
    size_t length = strlen(name);

    return strncasecmp(at + 1, name, length) == 0 && !isalnum((unsigned char)at[1 + length]);
}

static size_t span(const char *tag, const char *end, const char *attribute)
{
    size_t length = strlen(attribute);

    for (; tag < end; tag++) {
        if (strncasecmp(tag, attribute, length) == 0) {
            unsigned long count = strtoul(tag + length + strspn(tag + length, " =\"'"), NULL, 10);
            return count >= 1 && count <= 1000 ? count : 1;
        }
    }
    return 1;
}

static spark_status close_cell(struct page *page)
{
    if (!page->in_cell)
        return SPARK_OK;
    TRY(buffer_check(&page->cell, page->error));
    TRY(table_add_cell(page->table, page->column, page->cell.data, page->cell.length, page->error));
    buffer_truncate(&page->cell, 0);
    page->column += page->columns_wide;
    page->in_cell = false;
    return SPARK_OK;
}

static spark_status open_cell(struct page *page, const char *tag, const char *end)
{
    size_t rows = span(tag, end, "rowspan");

    TRY(close_cell(page));
    if (!page->column)
        page->row_line = page->line;
    while (page->column < TABLE_COLUMN_LIMIT && page->taken_until[page->column] > page->row)
        page->column++;
    page->columns_wide = span(tag, end, "colspan");
    for (size_t i = 0; rows > 1 && i < page->columns_wide; i++)
        if (page->column + i < TABLE_COLUMN_LIMIT)
            page->taken_until[page->column + i] = page->row + rows;
    page->in_cell = true;
    return SPARK_OK;
}

static spark_status close_row(struct page *page)
{
    TRY(close_cell(page));
    page->row += page->column > 0;
    page->column = 0;
    return table_end_row(page->table, page->row_line, 0, page->error);
}

static spark_status take_tag(struct page *page, const char *tag, const char *end)
{
    if (is_tag(tag, "td") || is_tag(tag, "th"))
        return open_cell(page, tag, end);
    if (is_tag(tag, "/td") || is_tag(tag, "/th"))
        return close_cell(page);
    if (is_tag(tag, "tr") || is_tag(tag, "/tr"))
        return close_row(page);
    if (is_tag(tag, "br") || is_tag(tag, "p") || is_tag(tag, "div"))
        add_space(&page->cell);
    return SPARK_OK;
}

static spark_status read_page(struct page *page, const char *at)
{
    while (*at) {
        const char *next;
        if (*at != '<' || !(isalpha((unsigned char)at[1]) || at[1] == '/' || at[1] == '!')) {
            next = read_text(page, at);
        } else if (at[1] == '!' && at[2] == '-' && at[3] == '-') {
            next = after(at, "-->");
        } else if (is_tag(at, "script") || is_tag(at, "style")) {
            next = after(at, is_tag(at, "style") ? "</style>" : "</script>");
        } else {
            next = tag_end(at);
            TRY(take_tag(page, at, next));
        }
        for (; at < next; at++)
            page->line += *at == '\n';
    }
    return close_row(page);
}

spark_status table_parse_html(const char *text, struct table *table, struct error *error)
{
    AUTO_FREE size_t *taken_until = calloc(TABLE_COLUMN_LIMIT, sizeof(size_t));
    struct page page = {.table = table, .error = error, .line = 1, .taken_until = taken_until};

    if (!taken_until)
        return fail_memory(error);

    spark_status status = read_page(&page, text);
    buffer_free(&page.cell);
    return status;
}
