/* Bar charts, drawn into a page as SVG. */
#pragma once

#include "report/page.h"

enum chart_kind {
    CHART_BARS,         /* the series stand side by side */
    CHART_STACKED_BARS, /* they add up */
};

struct chart_series {
    const char *field;
    const char *title;
};

#define CHART_SERIES(...) ((const struct chart_series[]){__VA_ARGS__, {0}})

struct chart {
    enum chart_kind kind;
    const char *title;                 /* with the unit, such as "Read, MB/s" */
    const char *label_field;           /* the text under each row's place */
    const struct chart_series *series; /* six have colours of their own */
};

/*
 * `rows` is an array of objects, drawn from left to right on an axis that starts at 0. A value that
 * is missing or no number is left out. Without rows nothing is drawn.
 */
void page_chart(struct page *page, const struct chart *chart, const json_t *rows);
