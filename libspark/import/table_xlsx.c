/* The visible sheets of an Excel workbook. A row's line is its number in the sheet. */
#include <locale.h>

#include "import/table_file.h"
#include "import/xml_archive.h"

enum {
    SHEET_LIMIT = 1000,
    LINK_LIMIT = 10000,
};

struct workbook {
    struct table_file *file;
    strings link_ids, link_parts; /* in step */
    strings sheet_parts;          /* in step with the file's sheets */
    struct buffer strings_part;
    strings shared;
    integers format_ids, format_digits; /* in step: number formats such as 00000000 */
    integers style_digits;              /* for each cell style, the digits that zeros pad to */
    bool in_cell_styles;
    size_t copied; /* bytes taken from shared strings, which a small file could multiply */

    struct table *sheet;
    size_t line, column, style;
    char type; /* of the open cell: 's' for a shared string, 'b', 'n', or 't' for other text */
    bool in_phonetic_hint;
    struct buffer value;
};

static spark_status open_link(void *data, const char *name, const char **attributes,
                              struct error *error)
{
    struct workbook *book = data;
    const char *target = xml_attribute(attributes, "Target");
    const char *folder = *target == '/' ? "" : "xl/";

    if (!streq(name, "Relationship") || book->link_ids.count >= LINK_LIMIT)
        return SPARK_OK;
    target += *target == '/';
    if (strstr(xml_attribute(attributes, "Type"), "/sharedStrings"))
        buffer_printf(&book->strings_part, "%s%s", folder, target);
    TRY(strings_add(&book->link_ids, xml_attribute(attributes, "Id"), error));
    return strings_addf(&book->link_parts, error, "%s%s", folder, target);
}

static spark_status open_sheet_name(void *data, const char *name, const char **attributes,
                                    struct error *error)
{
    struct workbook *book = data;
    size_t link = 0;

    if (!streq(name, "sheet") || strcasestr(xml_attribute(attributes, "state"), "hidden"))
        return SPARK_OK;
    if (book->file->sheets.count >= SHEET_LIMIT)
        return fail(error, TOO_LARGE, "it has more than the limit of 1000 sheets");
    while (link < book->link_ids.count &&
           !streq(book->link_ids.items[link], xml_attribute(attributes, "id")))
        link++;
    if (link == book->link_ids.count)
        return fail(error, BAD_FILE, "a sheet is missing; download or save it again");

    struct table *sheet = vector_push(&book->file->sheets);
    if (!sheet || !(sheet->name = strdup(xml_attribute(attributes, "name"))))
        return fail_memory(error);
    return strings_add(&book->sheet_parts, book->link_parts.items[link], error);
}

static spark_status open_style(void *data, const char *name, const char **attributes,
                               struct error *error)
{
    struct workbook *book = data;
    const char *code = xml_attribute(attributes, "formatCode");
    int64_t id = strtoll(xml_attribute(attributes, "numFmtId"), NULL, 10);
    int64_t digits = 0;

    if (streq(name, "numFmt") && !code[strspn(code, "0")] && strlen(code) < 20 &&
        book->format_ids.count < 100) {
        TRY(integers_add(&book->format_ids, id, error));
        return integers_add(&book->format_digits, (int64_t)strlen(code), error);
    }
    book->in_cell_styles |= streq(name, "cellXfs");
    if (!book->in_cell_styles || !streq(name, "xf"))
        return SPARK_OK;
    for (size_t i = 0; i < book->format_ids.count; i++)
        if (book->format_ids.items[i] == id)
            digits = book->format_digits.items[i];
    return integers_add(&book->style_digits, digits, error);
}

static void open_cell(struct workbook *book, const char **attributes)
{
    const char *type = xml_attribute(attributes, "t");
    size_t column = 0;

    for (const char *at = xml_attribute(attributes, "r");
         *at >= 'A' && *at <= 'Z' && column <= TABLE_COLUMN_LIMIT; at++)
        column = column * 26 + (size_t)(*at - 'A' + 1);
    if (column)
        book->column = column - 1;
    book->type = (char)(!*type ? 'n' : type[1] ? 't' : *type);
    book->style = strtoul(xml_attribute(attributes, "s"), NULL, 10);
}

static spark_status open_content(void *data, const char *name, const char **attributes,
                                 struct error *error)
{
    struct workbook *book = data;

    (void)error;
    if (streq(name, "row")) {
        size_t number = strtoul(xml_attribute(attributes, "r"), NULL, 10);
        book->line = number ? number : book->line + 1;
        book->column = 0;
    } else if (streq(name, "c")) {
        open_cell(book, attributes);
    } else if (streq(name, "rPh")) {
        book->in_phonetic_hint = true;
    }
    return SPARK_OK;
}

/* Writes a whole number as the sheet shows it: 4.10002E5 in the format 00000000 is 00410002. */
static spark_status show_number(struct workbook *book, struct error *error)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end;

    if (!plain)
        return fail_memory(error);

    double number = strtod_l(buffer_text(&book->value), &end, plain);
    freelocale(plain);
    if (!book->value.length || *end || !(number >= 0 && number < 1e15) ||
        number != (double)(long long)number)
        return SPARK_OK;

    bool styled = book->style < book->style_digits.count;
    buffer_truncate(&book->value, 0);
    buffer_printf(&book->value, "%0*lld", styled ? (int)book->style_digits.items[book->style] : 0,
                  (long long)number);
    return buffer_check(&book->value, error);
}

static spark_status close_cell(struct workbook *book, struct error *error)
{
    if (book->type == 'n')
        TRY(show_number(book, error));

    const char *text = buffer_text(&book->value);
    if (*text && book->type == 'b')
        text = *text == '0' ? "FALSE" : "TRUE";
    if (*text && book->type == 's') {
        size_t index = strtoul(text, NULL, 10);
        if (index >= book->shared.count)
            return fail(error, BAD_FILE, "a cell's text is missing; download or save it again");
        text = book->shared.items[index];
        book->copied += strlen(text);
    }
    if (book->copied > TABLE_BYTE_LIMIT)
        return fail(error, TOO_LARGE, "unpacked, it is larger than the limit of 50M");
    return table_add_cell(book->sheet, book->column++, text, strlen(text), error);
}

static void add_text(struct buffer *value, const char *text)
{
    /* Excel spells out the carriage return of a line break within a cell. */
    for (const char *mark; (mark = strstr(text, "_x000D_")); text = mark + strlen("_x000D_"))
        buffer_add_bytes(value, text, (size_t)(mark - text));
    buffer_add(value, text);
}

static spark_status close_content(void *data, const char *name, const char *text,
                                  struct error *error)
{
    struct workbook *book = data;

    if (streq(name, "rPh"))
        book->in_phonetic_hint = false;
    if ((streq(name, "t") || streq(name, "v")) && !book->in_phonetic_hint)
        add_text(&book->value, text);
    TRY(buffer_check(&book->value, error));
    if (book->sheet && streq(name, "row"))
        return table_end_row(book->sheet, book->line, 0, error);
    if (!streq(name, book->sheet ? "c" : "si"))
        return SPARK_OK;
    TRY(book->sheet ? close_cell(book, error)
                    : strings_add(&book->shared, buffer_text(&book->value), error));
    buffer_truncate(&book->value, 0);
    return SPARK_OK;
}

static spark_status read_parts(struct xml_archive *archive, struct workbook *book,
                               struct error *error)
{
    static const struct xml_callbacks links = {open_link, NULL};
    static const struct xml_callbacks names = {open_sheet_name, NULL};
    static const struct xml_callbacks styles = {open_style, NULL};
    static const struct xml_callbacks content = {open_content, close_content};

    TRY(xml_archive_parse(archive, "xl/_rels/workbook.xml.rels", &links, book, error));
    TRY(xml_archive_parse(archive, "xl/workbook.xml", &names, book, error));
    if (!book->sheet_parts.count)
        return fail(error, BAD_FILE, "it has no visible sheet");
    if (xml_archive_has(archive, "xl/styles.xml"))
        TRY(xml_archive_parse(archive, "xl/styles.xml", &styles, book, error));
    TRY(buffer_check(&book->strings_part, error));
    if (xml_archive_has(archive, buffer_text(&book->strings_part)))
        TRY(xml_archive_parse(archive, buffer_text(&book->strings_part), &content, book, error));
    for (size_t i = 0; i < book->sheet_parts.count; i++) {
        book->sheet = &book->file->sheets.items[i];
        book->line = 0;
        TRY(xml_archive_parse(archive, book->sheet_parts.items[i], &content, book, error));
    }
    return SPARK_OK;
}

static void workbook_free(struct workbook *book)
{
    strings_free(&book->link_ids);
    strings_free(&book->link_parts);
    strings_free(&book->sheet_parts);
    strings_free(&book->shared);
    integers_free(&book->format_ids);
    integers_free(&book->format_digits);
    integers_free(&book->style_digits);
    buffer_free(&book->strings_part);
    buffer_free(&book->value);
}

spark_status table_parse_xlsx(const struct buffer *bytes, struct table_file *file,
                              struct error *error)
{
    CLEANUP(xml_archive_close) struct xml_archive archive = {0};
    CLEANUP(workbook_free) struct workbook book = {.file = file};

    TRY(xml_archive_open(bytes, TABLE_BYTE_LIMIT, &archive, error));
    if (!xml_archive_has(&archive, "xl/workbook.xml"))
        return fail(error, BAD_FILE, "it is not an Excel workbook; save it as xlsx or csv");
    return read_parts(&archive, &book, error);
}
