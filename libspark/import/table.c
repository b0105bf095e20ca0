#include "import/table.h"

#include "base/text.h"

enum {
    CELL_LIMIT = 10 * 1000 * 1000,
    HEADER_CELL_LIMIT = 500, /* how far along a row headings are looked for */
    SURE_HEADER = 200,       /* more than any headings score */
};

/* Exports write ="007" to keep a spreadsheet from eating the zeros. */
static void unwrap_formula(char *text)
{
    size_t length = strlen(text);

    if (length >= 3 && after_prefix(text, "=\"") && strchr(text + 2, '"') == text + length - 1) {
        text[length - 1] = '\0';
        memmove(text, text + 2, length - 2);
    }
}

spark_status table_add_cell(struct table *table, size_t column, const char *text, size_t length,
                            struct error *error)
{
    size_t offset = table->text.length;

    if (!length)
        return SPARK_OK;
    buffer_add_bytes(&table->text, text, length);
    TRY(buffer_check(&table->text, error));

    char *copy = table->text.data + offset;
    unwrap_formula(text_trim(copy));
    buffer_truncate(&table->text, offset + strlen(copy));
    if (!*copy)
        return SPARK_OK;
    if (column >= TABLE_COLUMN_LIMIT)
        return fail(error, TOO_LARGE, "it has more than the limit of 16,384 columns");
    if (table->cells.count >= CELL_LIMIT || table->text.length > (size_t)TABLE_BYTE_LIMIT * 2)
        return fail(error, TOO_LARGE, "it holds too many cells; delete the unneeded columns");
    if (table->open_cells && table->cells.items[table->cells.count - 1].column >= column)
        return fail(error, BAD_FILE, "its cells are out of order; save it again");

    TRY(vector_add(&table->cells, error, (struct table_cell){(uint32_t)column, (uint32_t)offset}));
    table->open_cells++;
    buffer_add_char(&table->text, '\0');
    return buffer_check(&table->text, error);
}

spark_status table_too_long(struct error *error)
{
    return fail(error, TOO_LARGE, "it has more than the limit of 200,000 rows; split it");
}

spark_status table_end_row(struct table *table, size_t line, size_t width, struct error *error)
{
    if (!table->open_cells)
        return SPARK_OK;
    if (table->rows.count >= TABLE_ROW_LIMIT + TABLE_TITLE_LIMIT)
        return table_too_long(error);

    TRY(vector_add(&table->rows, error,
                   (struct table_row){line, width, table->cells.count - table->open_cells,
                                      table->open_cells}));
    table->open_cells = 0;
    return SPARK_OK;
}

void table_release(struct table *table)
{
    free(table->name);
    free(table->rows.items);
    free(table->cells.items);
    buffer_free(&table->text);
    *table = (struct table){0};
}

const char *table_nth(const struct table *table, const struct table_row *row, size_t n)
{
    return table->text.data + table->cells.items[row->first_cell + n].offset;
}

size_t table_nth_column(const struct table *table, const struct table_row *row, size_t n)
{
    return table->cells.items[row->first_cell + n].column;
}

const char *table_text(const struct table *table, const struct table_row *row, size_t column)
{
    for (size_t n = 0; column != NO_COLUMN && n < row->filled && n <= column; n++)
        if (table_nth_column(table, row, n) == column)
            return table_nth(table, row, n);
    return "";
}

const char *table_value(const struct table *table, const struct table_row *row, size_t column)
{
    static const char *const marks[] = {"-",   "--",   "–",  "—",   "N/A",
                                        "n/a", "#N/A", "NA", "NaN", "NULL"};
    const char *text = table_text(table, row, column);

    for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
        if (streq(text, marks[i]))
            return "";
    return text;
}

int table_header_score(const struct table *table, const struct table_row *row,
                       const struct vocabulary *vocabulary)
{
    bool is_comment = *table_nth(table, row, 0) == '#' && table_nth(table, row, 0)[1];
    bool identifies = false;
    bool has_values = false;
    unsigned meanings = 0;

    for (size_t n = 0; n < row->filled && n < HEADER_CELL_LIMIT; n++) {
        const char *text = table_nth(table, row, n);
        bool is_value = strchr(text, '@') || !text[strspn(text, "0123456789.")];
        const struct heading *heading = is_value ? NULL : heading_find(vocabulary, text);
        has_values |= is_value;
        meanings |= heading ? 1U << heading->meaning : 0;
        identifies |= vocabulary->required ? same_word(text, vocabulary->required)
                                           : heading && heading->identifies;
    }
    if ((identifies || !vocabulary->required) && vocabulary->is_header &&
        vocabulary->is_header(table, row))
        return SURE_HEADER;
    if (!identifies || (is_comment && row->filled == 1))
        return 0;
    return 1 + 4 * __builtin_popcount(meanings) + 2 * !has_values + !is_comment;
}

const struct table_row *table_find_header(const struct table *table,
                                          const struct vocabulary *vocabulary)
{
    const struct table_row *best = NULL;
    int best_score = 0;

    for (size_t i = 0; i < table->rows.count && i < TABLE_TITLE_LIMIT; i++) {
        int score = table_header_score(table, &table->rows.items[i], vocabulary);
        if (score > best_score) {
            best = &table->rows.items[i];
            best_score = score;
        }
    }
    return best;
}

static bool text_is_total(const char *text)
{
    char first[16] = "";
    size_t length = strcspn(text, " :\t,;");

    if (length && length == strspn(text, "0123456789"))
        return word_matches(text + length, "students* participants* people rows* records* nodes*");
    if (length < sizeof(first))
        memcpy(first, text, length);
    return !strchr(text, '@') && word_matches(first, "total totals subtotal gesamt summe");
}

static bool is_ruler(const struct table *table, const struct table_row *row)
{
    for (size_t n = 0; n < row->filled; n++) {
        const char *text = table_nth(table, row, n);
        if (text[strspn(text, "-=_+:*|`~ ")] && !after_prefix(text, "```"))
            return false;
    }
    return true;
}

bool table_row_is_decoration(const struct table *table, const struct table_row *header,
                             const struct table_row *row, size_t key_column)
{
    const char *first = table_nth(table, row, 0);
    bool is_sentence = strchr(first, ' ') && !strchr(first, '<') && text_is_plain(first) &&
                       ((*first >= 'A' && *first <= 'Z') || strchr("0123456789*(", *first));

    if (is_ruler(table, row))
        return true;
    if (text_is_total(first) && !strchr(table_text(table, row, key_column), '@') &&
        (table_nth_column(table, row, 0) == key_column || !*table_value(table, row, key_column)))
        return true;
    if (!header)
        return false;
    if (same_word(table_text(table, row, key_column), table_text(table, header, key_column)) &&
        same_word(first, table_nth(table, header, 0)))
        return true;
    return is_sentence && row->filled == 1 && header->filled > 1;
}

spark_status table_check_width(const struct table *table, const struct table_row *header,
                               const struct table_row *row, struct error *error)
{
    size_t width = table_nth_column(table, row, row->filled - 1) + 1;

    if (header && table->is_aligned && width != header->width)
        return fail(
            error, BAD_FILE,
            "the row has %zu cells and the header %zu; write - for a blank cell, or put commas between cells",
            width, header->width);
    if (header && header->width && width > header->width)
        return fail(
            error, BAD_FILE,
            "the row has %zu cells and the header %zu; put quotes around a cell that holds the separator",
            width, header->width);
    return SPARK_OK;
}
