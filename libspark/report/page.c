#include "report/page.h"

#include "base/file.h"
#include "base/quote.h"
#include "base/template.h"

void page_free(struct page *page)
{
    buffer_free(&page->body);
    buffer_free(&page->contents);
}

void quote_html(struct buffer *out, const char *text)
{
    AUTO_BUFFER(plain);

    quote_terminal(&plain, text);
    out->failed |= plain.failed;
    for (const char *at = buffer_text(&plain); *at; at++) {
        if (strchr("<>&\"'", *at))
            buffer_printf(out, "&#%d;", *at);
        else
            buffer_add_char(out, *at);
    }
}

static void add_element(struct buffer *out, const char *name, const char *text)
{
    buffer_printf(out, "<%s>", name);
    quote_html(out, text);
    buffer_printf(out, "</%s>\n", name);
}

void page_section(struct page *page, const char *heading)
{
    page->sections++;
    buffer_printf(&page->contents, "<a href=\"#section-%zu\">", page->sections);
    quote_html(&page->contents, heading);
    buffer_add(&page->contents, "</a>\n");
    buffer_printf(&page->body, "<h2 id=\"section-%zu\">", page->sections);
    quote_html(&page->body, heading);
    buffer_add(&page->body, "</h2>\n");
}

void page_subheading(struct page *page, const char *heading)
{
    add_element(&page->body, "h3", heading);
}

void page_paragraph(struct page *page, const char *format, ...)
{
    AUTO_BUFFER(text);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    page->body.failed |= text.failed;
    add_element(&page->body, "p", buffer_text(&text));
}

static const char *const tone_classes[] = {
    [TONE_PLAIN] = "",
    [TONE_GOOD] = " class=\"good\"",
    [TONE_WARNING] = " class=\"warning\"",
    [TONE_BAD] = " class=\"bad\"",
};

void page_figures(struct page *page, const struct page_figure *figures)
{
    buffer_add(&page->body, "<dl class=\"figures\">\n");
    for (const struct page_figure *figure = figures; figure->label; figure++) {
        buffer_printf(&page->body, "<div%s>", tone_classes[figure->tone]);
        add_element(&page->body, "dt", figure->label);
        add_element(&page->body, "dd", figure->value);
        buffer_add(&page->body, "</div>\n");
    }
    buffer_add(&page->body, "</dl>\n");
}

static void add_scalar(struct buffer *out, const json_t *value)
{
    if (json_is_string(value))
        quote_html(out, json_string_value(value));
    else if (json_is_integer(value))
        buffer_add_number(out, json_integer_value(value));
    else if (json_is_real(value))
        buffer_printf(out, "%.1f", json_real_value(value));
    else if (json_is_boolean(value))
        buffer_add(out, json_is_true(value) ? "yes" : "no");
}

static void add_cell(struct buffer *out, const struct page_column *column, const json_t *row)
{
    const json_t *value = json_object_get(row, column->field);
    enum tone tone = column->tone ? column->tone(row) : TONE_PLAIN;
    const char *alignment = json_is_number(value) ? " data-number" : "";

    buffer_printf(out, "<td%s%s>", tone_classes[tone], alignment);
    add_scalar(out, value);
    for (size_t i = 0; i < json_array_size(value); i++) {
        buffer_add(out, i ? ", " : "");
        add_scalar(out, json_array_get(value, i));
    }
    buffer_add(out, "</td>");
}

void page_table(struct page *page, const struct page_column *columns, const json_t *rows,
                const char *when_empty)
{
    struct buffer *out = &page->body;

    if (!json_array_size(rows)) {
        add_element(out, "p", when_empty);
        return;
    }
    buffer_add(out, "<div class=\"table\"><table>\n<thead><tr>");
    for (const struct page_column *column = columns; column->field; column++) {
        bool is_number = false;
        for (size_t i = 0; i < json_array_size(rows) && !is_number; i++)
            is_number = json_is_number(json_object_get(json_array_get(rows, i), column->field));
        buffer_add(out, is_number ? "<th data-number>" : "<th>");
        quote_html(out, column->title);
        buffer_add(out, "</th>");
    }
    buffer_add(out, "</tr></thead>\n<tbody>\n");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        buffer_add(out, "<tr>");
        for (const struct page_column *column = columns; column->field; column++)
            add_cell(out, column, json_array_get(rows, i));
        buffer_add(out, "</tr>\n");
    }
    buffer_add(out, "</tbody></table></div>\n");
}

spark_status page_save(spark_lab *lab, const struct page *page, const char *title,
                       const char *subtitle, const char *path)
{
    AUTO_BUFFER(quoted_title);
    AUTO_BUFFER(quoted_subtitle);
    AUTO_BUFFER(html);

    quote_html(&quoted_title, title);
    quote_html(&quoted_subtitle, subtitle);
    TRY(buffer_check(&quoted_title, &lab->error));
    TRY(buffer_check(&quoted_subtitle, &lab->error));
    TRY(buffer_check(&page->contents, &lab->error));
    TRY(buffer_check(&page->body, &lab->error));

    const struct template_value values[] = {
        {"title", buffer_text(&quoted_title)},
        {"subtitle", buffer_text(&quoted_subtitle)},
        {"contents", buffer_text(&page->contents)},
        {"body", buffer_text(&page->body)},
        {0},
    };
    TRY(template_render(lab_setting(lab, "lab.templates"), "page/frame.html", values, &html,
                        &lab->error));
    return output_file_replace(path, &html, 0640, &lab->error);
}
