#include "report/chart.h"

enum {
    WIDTH = 960,
    HEIGHT = 260,
    LEFT = 56,
    RIGHT = 36,
    TOP = 12,
    BOTTOM = 28,
    COLOURS = 6,
    WIDEST_BAR = 56,
    CHARACTER_WIDTH = 7,
};

struct plot {
    struct buffer *out;
    const struct chart *chart;
    const json_t *rows;
    size_t series_count;
    double slot; /* the width that each row has */
    double step; /* between grid lines */
    int steps;
};

/* Negative for a value that is left out. */
static double value_at(const struct plot *plot, size_t row, size_t series)
{
    const json_t *value =
        json_object_get(json_array_get(plot->rows, row), plot->chart->series[series].field);

    return json_is_number(value) ? json_number_value(value) : -1;
}

static const char *label_at(const struct plot *plot, size_t row)
{
    return json_field(json_array_get(plot->rows, row), plot->chart->label_field);
}

static double highest_value(const struct plot *plot)
{
    double highest = 0;

    for (size_t row = 0; row < json_array_size(plot->rows); row++) {
        double below = 0;
        for (size_t series = 0; series < plot->series_count; series++) {
            double value = value_at(plot, row, series);
            if (below + value > highest)
                highest = below + value;
            if (plot->chart->kind == CHART_STACKED_BARS && value > 0)
                below += value;
        }
    }
    return highest > 0 ? highest : 1;
}

/* At most five steps of 1, 2 or 5 times a power of ten. Counts get whole steps. */
static void choose_scale(struct plot *plot)
{
    static const double factors[] = {2, 2.5, 2};
    double highest = highest_value(plot);

    plot->step = highest >= 1 ? 1 : 0.001;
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
    size_t longest = 0;

    for (size_t row = 0; row < json_array_size(plot->rows); row++)
        if (strlen(label_at(plot, row)) > longest)
            longest = strlen(label_at(plot, row));

    size_t stride = 1 + (size_t)((double)((longest + 2) * CHARACTER_WIDTH) / plot->slot);
    for (size_t row = 0; row < json_array_size(plot->rows); row += stride) {
        buffer_printf(plot->out, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">",
                      x_of(plot, row), HEIGHT - 8);
        quote_html(plot->out, label_at(plot, row));
        buffer_add(plot->out, "</text>\n");
    }
}

/* Ends a bar with the text that a browser shows when the pointer rests on it. */
static void end_bar(const struct plot *plot, size_t row, size_t series)
{
    buffer_printf(plot->out, " class=\"series-%zu\"><title>", series % COLOURS);
    quote_html(plot->out, label_at(plot, row));
    buffer_add(plot->out, ", ");
    quote_html(plot->out, plot->chart->series[series].title);
    buffer_printf(plot->out, ": %.10g</title></rect>\n", value_at(plot, row, series));
}

static void draw_bars(const struct plot *plot, size_t row)
{
    bool stacked = plot->chart->kind == CHART_STACKED_BARS;
    double abreast = stacked ? 1 : (double)plot->series_count;
    double room = plot->slot * 0.8 / abreast;
    double width = room < WIDEST_BAR ? room : WIDEST_BAR;
    double left = x_of(plot, row) - width * abreast / 2;
    double below = 0;

    for (size_t series = 0; series < plot->series_count; series++) {
        double value = value_at(plot, row, series);
        if (value <= 0)
            continue;
        buffer_printf(plot->out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\"",
                      stacked ? left : left + width * (double)series, y_of(plot, below + value),
                      width, y_of(plot, 0) - y_of(plot, value));
        end_bar(plot, row, series);
        if (stacked)
            below += value;
    }
}

static void add_caption(const struct plot *plot)
{
    buffer_add(plot->out, "<figcaption><b>");
    quote_html(plot->out, plot->chart->title);
    buffer_add(plot->out, "</b>");
    for (size_t series = 0; series < plot->series_count; series++) {
        buffer_printf(plot->out, "<span><i class=\"series-%zu\"></i>", series % COLOURS);
        quote_html(plot->out, plot->chart->series[series].title);
        buffer_add(plot->out, "</span>");
    }
    buffer_add(plot->out, "</figcaption>\n");
}

void page_chart(struct page *page, const struct chart *chart, const json_t *rows)
{
    struct plot plot = {.out = &page->body, .chart = chart, .rows = rows};

    while (chart->series[plot.series_count].field)
        plot.series_count++;
    if (!json_array_size(rows) || !plot.series_count)
        return;
    plot.slot = (WIDTH - LEFT - RIGHT) / (double)json_array_size(rows);
    choose_scale(&plot);

    buffer_add(plot.out, "<figure>\n");
    add_caption(&plot);
    buffer_printf(plot.out, "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"", WIDTH, HEIGHT);
    quote_html(plot.out, chart->title);
    buffer_add(plot.out, "\">\n");
    draw_grid(&plot);
    draw_labels(&plot);
    for (size_t row = 0; row < json_array_size(rows); row++)
        draw_bars(&plot, row);
    buffer_add(plot.out, "</svg>\n</figure>\n");
}
