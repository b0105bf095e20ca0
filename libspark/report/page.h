/*
 * One self-contained HTML page: no script, and nothing fetched. Every text is quoted here, so
 * callers pass it as it is. The first failure sticks, and page_save() reports it.
 */
#pragma once

#include "store/lab.h"

struct page {
    struct buffer body;
    struct buffer contents; /* links to the sections */
    size_t sections;
};

void page_free(struct page *page);

/* For text and for attribute values. Control characters are shown as a terminal would get them. */
void quote_html(struct buffer *out, const char *text);

void page_section(struct page *page, const char *heading);
void page_subheading(struct page *page, const char *heading);
void page_paragraph(struct page *page, const char *format, ...) PRINTF(2);

enum tone {
    TONE_PLAIN,
    TONE_GOOD,
    TONE_WARNING,
    TONE_BAD,
};

struct page_figure {
    const char *label;
    const char *value;
    enum tone tone;
};

/* A row of headline figures, ended by an entry without a label. */
void page_figures(struct page *page, const struct page_figure *figures);

struct page_column {
    const char *field;
    const char *title;
    /* Optional: the colour of this column's cell in a row. */
    enum tone (*tone)(const json_t *row);
};

#define PAGE_COLUMNS(...) ((const struct page_column[]){__VA_ARGS__, {0}})

/*
 * `rows` is an array of objects, whose values are texts, numbers, booleans or arrays of those.
 * Without a row, the page says `when_empty`.
 */
void page_table(struct page *page, const struct page_column *columns, const json_t *rows,
                const char *when_empty);

/* Puts the frame around the body and replaces the file, which gets the mode 0640. */
MUST_USE spark_status page_save(spark_lab *lab, const struct page *page, const char *title,
                                const char *subtitle, const char *path);
