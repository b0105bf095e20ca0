#include "import/table_file.h"

static spark_status parse_text(const struct vocabulary *vocabulary, struct table_file *file,
                               struct error *error)
{
    const char *text = buffer_text(&file->text);
    const char *start = text + strspn(text, " \t\n");
    struct table *table = vector_push(&file->sheets);

    if (!table)
        return fail_memory(error);
    if (*start != '<' || start[strcspn(start, "@> ")] == '@')
        return table_parse_delimited(text, vocabulary, table, error);
    if (!strcasestr(start, "<tr"))
        return fail(error, BAD_FILE,
                    "it is a web page or XML without a table; save the list as xlsx or csv");
    TRY(table_parse_html(text, table, error));
    buffer_free(&file->text);
    return SPARK_OK;
}

static spark_status parse(const struct buffer *bytes, const struct vocabulary *vocabulary,
                          struct table_file *file, struct error *error)
{
    const char *start = buffer_text(bytes);

    if (after_prefix(start, "PK\3\4"))
        return table_parse_xlsx(bytes, file, error);
    if (after_prefix(start, "\xd0\xcf\x11\xe0"))
        return fail(
            error, BAD_FILE,
            "it is an old binary Excel file, or has a password; save it as xlsx or csv, without one");
    if (after_prefix(start, "%PDF-") || after_prefix(start, "{\\rtf"))
        return fail(error, BAD_FILE, "it is a document, not a table; save it as xlsx or csv");
    TRY(text_decode(bytes, &file->text, file->encoding, error));
    return parse_text(vocabulary, file, error);
}

spark_status table_file_read(const struct input *input, const struct vocabulary *vocabulary,
                             struct table_file *file, struct error *error)
{
    *file = (struct table_file){.origin = file_label(input->name)};
    if (parse(&input->bytes, vocabulary, file, error) != SPARK_OK)
        return fail_again(error, "cannot read %s: %s", file->origin, error->message);
    return SPARK_OK;
}

static size_t rows_below(const struct table *table, const struct table_row *header)
{
    return table->rows.count - (header ? (size_t)(header - table->rows.items) + 1 : 0);
}

spark_status table_file_choose(const struct table_file *file, const struct vocabulary *vocabulary,
                               const struct table **table, const struct table_row **header,
                               struct error *error)
{
    const struct table *rival = NULL;
    int best_score = 0;

    *table = file->sheets.items;
    *header = NULL;
    EACH (sheet, &file->sheets) {
        const struct table_row *found = table_find_header(sheet, vocabulary);
        int score = found ? table_header_score(sheet, found, vocabulary) : 0;
        if (found && !rows_below(sheet, found))
            score = 1;
        if (score > 1 && score == best_score)
            rival = sheet;
        if (score > best_score || !(*table)->rows.count) {
            *table = sheet;
            *header = found;
            best_score = score;
            rival = NULL;
        }
    }
    if (rival)
        return fail(
            error, BAD_FILE,
            "%s: the sheets '%s' and '%s' both hold a list; hide the other, or save the one you mean as csv",
            file->origin, (*table)->name, rival->name);
    return SPARK_OK;
}

spark_status table_file_check(const struct table_file *file, const struct table *table,
                              const struct table_row *header, struct error *error)
{
    if (table->broken_line)
        return fail(error, BAD_FILE, "%s:%zu: a quote opens here and does not close; mend it",
                    file->origin, table->broken_line);
    if (rows_below(table, header) > TABLE_ROW_LIMIT && table_too_long(error) != SPARK_OK)
        return fail_again(error, "cannot read %s: %s", file->origin, error->message);
    return SPARK_OK;
}

void table_file_free(struct table_file *file)
{
    EACH (sheet, &file->sheets)
        table_release(sheet);
    free(file->sheets.items);
    buffer_free(&file->text);
    *file = (struct table_file){0};
}
