/* CSV and its kin. The separator is the one under which the first rows make the most sense. */
#include <csv.h>
#include <strings.h>

#include "import/table_file.h"

enum {
    SAMPLE_BYTES = 256 * 1024
};

struct reading {
    struct table *table;
    struct error *error;
    spark_status status;
    size_t line;
    size_t row_line;
    size_t column;
    bool stray_quote;
};

static void take_field(void *text, size_t length, void *data)
{
    struct reading *reading = data;

    if (reading->status != SPARK_OK)
        return;
    reading->status =
        table_add_cell(reading->table, reading->column++, text, length, reading->error);
}

static void end_row(int terminator, void *data)
{
    struct reading *reading = data;

    (void)terminator;
    /* A stray quote within a line is text; one in a row of several lines has swallowed rows. */
    if (reading->stray_quote && reading->line != reading->row_line)
        reading->table->broken_line = reading->row_line;
    else if (reading->status == SPARK_OK)
        reading->status =
            table_end_row(reading->table, reading->row_line, reading->column, reading->error);
    reading->column = 0;
    reading->stray_quote = false;
    reading->row_line = reading->line + 1;
}

static int is_padding(unsigned char character)
{
    return character == ' ';
}

static void read_line(struct csv_parser *parser, const char *text, size_t length,
                      struct reading *reading)
{
    (void)csv_set_opts(parser, CSV_REPALL_NL | CSV_STRICT | CSV_STRICT_FINI);
    size_t done = csv_parse(parser, text, length, take_field, end_row, reading);
    if (done == length)
        return;

    reading->stray_quote = true;
    (void)csv_set_opts(parser, CSV_REPALL_NL);
    if (csv_parse(parser, text + done, length - done, take_field, end_row, reading) < length - done)
        reading->status = fail_memory(reading->error);
}

/* Reads all of the text, or with `sample` only its start. */
static spark_status split(const char *text, char separator, bool sample, struct reading reading)
{
    struct csv_parser parser;
    const char *at = text;

    if (csv_init(&parser, 0) != 0)
        return fail_memory(reading.error);
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_space_func(&parser, is_padding);
    csv_set_blk_size(&parser, SAMPLE_BYTES);
    reading.row_line = reading.line + 1;
    while (*at && reading.status == SPARK_OK && !reading.table->broken_line) {
        const char *end = strchrnul(at, '\n');
        if (sample && (reading.table->rows.count > TABLE_TITLE_LIMIT || end - text > SAMPLE_BYTES))
            break;
        reading.line++;
        read_line(&parser, at, (size_t)(end - at), &reading);
        read_line(&parser, "\n", 1, &reading);
        at = *end ? end + 1 : end;
    }
    if (csv_fini(&parser, NULL, NULL, NULL) != 0)
        reading.table->broken_line = reading.row_line;
    csv_free(&parser);
    return reading.status;
}

/* How much sense the first rows make under a separator. */
struct sense {
    int score;
    size_t header_width; /* 0 without a header */
};

/* A known header counts for most; then, how many rows are as wide as the one before. */
static spark_status weigh(const char *text, char separator, const struct vocabulary *vocabulary,
                          struct sense *sense, struct error *error)
{
    CLEANUP(table_release) struct table table = {0};

    TRY(split(text, separator, true, (struct reading){.table = &table, .error = error}));

    const struct table_row *header = table_find_header(&table, vocabulary);
    *sense = (struct sense){.header_width = header ? header->width : 0};
    if (header)
        sense->score = (2 * table_header_score(&table, header, vocabulary) + (header->width > 1)) *
                       2 * TABLE_TITLE_LIMIT;
    for (size_t i = 1; i < table.rows.count; i++)
        sense->score += table.rows.items[i].width > 1 &&
                        table.rows.items[i].width == table.rows.items[i - 1].width;
    return SPARK_OK;
}

/* Turns each gap between the columns of an aligned table into one tab. */
static void add_with_tabs(struct buffer *out, const char *text, size_t least_gap)
{
    for (const char *at = text; *at;) {
        size_t word = strcspn(at, " ");
        size_t gap = strspn(at + word, " ");
        buffer_add_bytes(out, at, word);
        at += word;
        bool is_inside = at > text && at[-1] != '\n' && at[gap] && at[gap] != '\n';
        if (is_inside)
            buffer_add_char(out, gap >= least_gap ? '\t' : ' ');
        at += gap;
    }
}

static spark_status split_by_sense(const char *text, const struct vocabulary *vocabulary,
                                   struct reading reading)
{
    struct sense best = {.score = -1};
    struct sense sense;
    char separator = ',';
    AUTO_BUFFER(aligned);

    for (const char *candidate = ",\t;|"; *candidate; candidate++) {
        TRY(weigh(text, *candidate, vocabulary, &sense, reading.error));
        if (sense.score > best.score) {
            best = sense;
            separator = *candidate;
        }
    }
    if (best.header_width > 1 || (best.header_width && !strstr(text, "  ")))
        return split(text, separator, false, reading);

    add_with_tabs(&aligned, text, vocabulary->spaces_separate ? 1 : 2);
    TRY(buffer_check(&aligned, reading.error));
    TRY(weigh(buffer_text(&aligned), '\t', vocabulary, &sense, reading.error));
    reading.table->is_aligned = sense.header_width > 1 && sense.score > best.score;
    return reading.table->is_aligned ? split(aligned.data, '\t', false, reading)
                                     : split(text, separator, false, reading);
}

spark_status table_parse_delimited(const char *text, const struct vocabulary *vocabulary,
                                   struct table *table, struct error *error)
{
    struct reading reading = {.table = table, .error = error};
    const char *hint = text + (*text == '"');

    if (strncasecmp(hint, "sep=", 4) == 0 && hint[4] && strchr(",\t;|:^~", hint[4]))
        return split(strchrnul(text, '\n'), hint[4], false, reading);
    return split_by_sense(text, vocabulary, reading);
}
