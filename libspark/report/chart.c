/* Bar charts, drawn into a page as SVG. */
#include <math.h>

#include "report/page.h"

enum {
    WIDTH = 960,
    HEIGHT = 260,
    LEFT = 56,
    RIGHT = 36,
    TOP = 12,
    BOTTOM = 28,
    WIDEST_BAR = 56,
    CHARACTER_WIDTH = 7,
};

struct plot {
    struct buffer *out;
    const json_t *rows;
    bool is_stacked;
    const char *label;
    const struct page_field *series;
    size_t series_count;
    double slot; /* the width that each row has */
    double step; /* between grid lines */
    int steps;
};

static double value_at(const struct plot *plot, const json_t *row, size_t series)
{
    return json_number_value(json_object_get(row, plot->series[series].key));
}

/* At most five steps of 1, 2 or 5 times a power of ten. Counts get whole steps. */
static void choose_scale(struct plot *plot)
{
    static const double factors[] = {2, 2.5, 2};
    double highest = 0;

    EACH_JSON (row, plot->rows) {
        double top = 0;
        for (size_t series = 0; series < plot->series_count; series++) {
            top = (plot->is_stacked ? top : 0) + value_at(plot, row, series);
            highest = fmax(highest, top);
        }
    }
    plot->step = highest > 0 && highest < 1 ? 0.001 : 1;
    for (size_t i = 0; plot->step * 5 < highest; i++)
        plot->step *= factors[i % ARRAY_SIZE(factors)];
    for (plot->steps = 1; plot->step * plot->steps < highest;)
        plot->steps++;
}

static double x_of(const struct plot *plot, size_t row)
{
    return LEFT + plot->slot * ((double)row + 0.5);
}

static double y_of(const struct plot *plot, double value)
{
    return HEIGHT - BOTTOM - value / (plot->step * plot->steps) * (HEIGHT - BOTTOM - TOP);
}

static void draw_grid(const struct plot *plot)
{
    for (int i = 0; i <= plot->steps; i++) {
        double value = plot->step * i;
        double unit = value >= 1e6 ? 1e6 : value >= 1e4 ? 1e3 : 1;
        buffer_printf(plot->out, "<path class=\"grid\" d=\"M%d %.1fH%d\"/>\n", LEFT,
                      y_of(plot, value), WIDTH - RIGHT);
        buffer_printf(plot->out, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%g%s</text>\n",
                      LEFT - 8, y_of(plot, value) + 4, value / unit,
                      unit > 1e3 ? "M"
                      : unit > 1 ? "k"
                                 : "");
    }
}

/* As many as fit. */
static void draw_labels(const struct plot *plot)
{
    double longest = 0;

    EACH_JSON (row, plot->rows)
        longest = fmax(longest, (double)strlen(json_field(row, plot->label)));

    size_t stride = 1 + (size_t)((longest + 2) * CHARACTER_WIDTH / plot->slot);
    for (size_t row = 0; row < json_array_size(plot->rows); row += stride) {
        buffer_printf(plot->out, "<text x=\"%.1f\" y=\"%d\"", x_of(plot, row), HEIGHT - 8);
        quote_html(plot->out, " text-anchor=\"middle\">",
                   json_field(json_array_get(plot->rows, row), plot->label), "</text>\n");
    }
}

static void draw_bars(const struct plot *plot, const json_t *row, double middle)
{
    double abreast = plot->is_stacked ? 1 : (double)plot->series_count;
    double width = fmin(WIDEST_BAR, plot->slot * 0.8 / abreast);
    double top = 0;

    for (size_t series = 0; series < plot->series_count; series++) {
        double value = value_at(plot, row, series);
        double left = middle + width * ((plot->is_stacked ? 0 : (double)series) - abreast / 2);
        if (value <= 0)
            continue;
        top = (plot->is_stacked ? top : 0) + value;
        buffer_printf(
            plot->out,
            "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" class=\"series-%zu\">",
            left, y_of(plot, top), width, y_of(plot, 0) - y_of(plot, value), series);
        /* A browser shows this when the pointer rests on the bar. */
        quote_html(plot->out, "<title>", json_field(row, plot->label), ", ");
        quote_html(plot->out, "", plot->series[series].title, ": ");
        buffer_printf(plot->out, "%.10g</title></rect>\n", value);
    }
}

void page_chart(struct page *page, const json_t *rows, enum bars bars, const char *title,
                const char *label, const struct page_field *series)
{
    struct plot plot = {&page->body, rows, bars == BARS_STACKED, label, .series = series};

    if (!json_array_size(rows))
        return;
    quote_html(plot.out, "<figure>\n<figcaption><b>", title, "</b>");
    for (; series[plot.series_count].key; plot.series_count++) {
        buffer_printf(plot.out, "<span><i class=\"series-%zu\">", plot.series_count);
        quote_html(plot.out, "</i>", series[plot.series_count].title, "</span>");
    }
    buffer_printf(plot.out, "</figcaption>\n<svg viewBox=\"0 0 %d %d\"", WIDTH, HEIGHT);
    quote_html(plot.out, " role=\"img\" aria-label=\"", title, "\">\n");
    plot.slot = (WIDTH - LEFT - RIGHT) / (double)json_array_size(rows);
    choose_scale(&plot);
    draw_grid(&plot);
    draw_labels(&plot);
    EACH_JSON (row, rows)
        draw_bars(&plot, row, x_of(&plot, row_index));
    buffer_add(plot.out, "</svg>\n</figure>\n");
}
