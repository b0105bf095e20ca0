/* The sign-off sheet of a benchmark. */
#include <math.h>

#include "base/size.h"
#include "jobs/bench/bench.h"
#include "report/commands.h"
#include "report/page.h"

/* One unit for the whole sheet, which suits its largest rate. */
struct sheet {
    struct page *page;
    const json_t *report;
    const json_t *results;
    double unit;
    const char *unit_name;
};

static void set(struct sheet *sheet, json_t *row, const char *key, json_t *value)
{
    sheet->page->body.failed |= json_object_set_new(row, key, value) != 0;
}

static void push(struct sheet *sheet, json_t *rows, json_t *row)
{
    sheet->page->body.failed |= json_array_append_new(rows, row) != 0;
}

/* A copy of a result, or of one node's part in it, with its figures in the sheet's units. */
static json_t *shown(struct sheet *sheet, json_t *result)
{
    static const char *const latencies[][2] = {
        {"median_ms", "median"}, {"p99_ms", "p99"}, {"max_ms", "longest"}};
    json_t *row = json_copy(result);

    set(sheet, row, "rate", json_real(result_number(result, "bytes_per_second") / sheet->unit));
    set(sheet, row, "gigabits", json_real(result_number(result, "bytes_per_second") * 8 / 1e9));
    if (result_has(result, "iops"))
        set(sheet, row, "iops", json_rounded(result_number(result, "iops"), 0));
    for (size_t i = 0; i < ARRAY_SIZE(latencies); i++)
        if (result_has(result, latencies[i][0]))
            set(sheet, row, latencies[i][1],
                json_rounded(1000 * result_number(result, latencies[i][0]), 0));
    return row;
}

/* The results that have this value under the key. */
static json_t *results_with(struct sheet *sheet, const char *key, const char *value)
{
    json_t *rows = json_array();

    EACH_JSON (result, sheet->results)
        if (streq(json_field(result, key), value))
            push(sheet, rows, shown(sheet, result));
    return rows;
}

static json_t *nodes_of(struct sheet *sheet, const json_t *result)
{
    json_t *rows = json_array();

    EACH_JSON (node, json_object_get(result, "per_node"))
        push(sheet, rows, shown(sheet, node));
    return rows;
}

static void draw_bars(struct sheet *sheet, const char *title, const char *unit, const char *label,
                      const char *field, const json_t *rows)
{
    page_chart(sheet->page, rows, BARS_SIDE_BY_SIDE, title, label, FIELDS({field, unit}));
}

static enum tone tone_of(const json_t *row, const char *field)
{
    const char *status = streq(field, "status") ? json_field(row, field) : "";

    return streq(status, "ok")     ? TONE_GOOD
           : streq(status, "fail") ? TONE_BAD
           : streq(status, "warn") ? TONE_WARNING
                                   : TONE_PLAIN;
}

/* The last row of the sweep whose id starts so, which is the one with all nodes. */
static const json_t *widest(const struct sheet *sheet, const char *id_start)
{
    const json_t *found = NULL;

    EACH_JSON (result, sheet->results)
        if (after_prefix(json_field(result, "id"), id_start))
            found = result;
    return found;
}

static void add_figure(struct sheet *sheet, const char *label, const json_t *row, const char *key,
                       double unit, const char *unit_name)
{
    double value = result_number(row, key) / unit;

    if (result_has(row, key))
        page_figure(sheet->page, label, TONE_PLAIN, "%.*f %s", value < 100, value, unit_name);
    else
        page_figure(sheet->page, label, TONE_PLAIN, "not measured");
}

static void add_summary(struct sheet *sheet)
{
    const json_t *checks = json_object_get(sheet->report, "verdicts");
    const json_t *read = widest(sheet, "1m-read-");
    struct page *page = sheet->page;
    size_t met = 0;
    size_t checked = 0;

    EACH_JSON (check, checks) {
        met += streq(json_field(check, "status"), "ok");
        checked += !streq(json_field(check, "status"), "skip");
    }
    if (json_is_false(json_object_get(sheet->report, "passed")))
        page_figure(page, "Result", TONE_BAD, "Failed");
    else
        page_figure(page, "Result", met ? TONE_GOOD : TONE_WARNING, met ? "Passed" : "Not checked");
    if (checked)
        page_figure(page, "Thresholds", TONE_PLAIN, "%zu of %zu met", met, checked);
    else
        page_figure(page, "Thresholds", TONE_PLAIN, "none checked");
    add_figure(sheet, "1M read, all nodes", read, "bytes_per_second", sheet->unit,
               sheet->unit_name);
    add_figure(sheet, "1M write, all nodes", widest(sheet, "1m-write-"), "bytes_per_second",
               sheet->unit, sheet->unit_name);
    add_figure(sheet, "Fairness of that read", read, "fairness_percent", 1, "%");
    add_figure(sheet, "p99 under load", result_find(sheet->results, "read-busy"), "p99_ms", 1,
               "ms");
    page_section(page, "Thresholds", NULL);
    page_table(page, checks, "No threshold applies to the tests that ran.",
               FIELDS({"check", "Check"}, {"status", "Result"}, {"detail", "Detail"}));
}

static void add_links(struct sheet *sheet)
{
    json_auto_t *nodes = nodes_of(sheet, result_find(sheet->results, "link"));

    if (!json_array_size(nodes))
        return;
    page_section(sheet->page, "Links", "iperf3 from the server to one node at a time.");
    draw_bars(sheet, "Each link", "Gb/s", "node", "gigabits", nodes);
}

/* `reads` and `writes` have a row for each number of nodes. */
static void draw_scaling(struct sheet *sheet, const json_t *reads, const json_t *writes)
{
    const char *name = json_field(json_array_get(reads, 0), "name");
    const char *field = strstr(name, "random") ? "iops" : "rate";
    json_auto_t *points = json_array();
    char title[96];

    EACH_JSON (read, reads) {
        double nodes = result_number(read, "nodes");
        push(sheet, points,
             json_pack("{so sO? sO?}", "label",
                       json_sprintf("%g node%s", nodes, nodes > 1 ? "s" : ""), "read",
                       json_object_get(read, field), "write",
                       json_object_get(json_array_get(writes, read_index), field)));
    }
    (void)snprintf(title, sizeof(title), "%.*s, total %s", (int)(strlen(name) - strlen(" read")),
                   name, streq(field, "iops") ? "IOPS" : sheet->unit_name);
    page_chart(sheet->page, points, BARS_SIDE_BY_SIDE, title, "label",
               FIELDS({"read", "read"}, {"write", "write"}));
}

static void add_results_table(struct sheet *sheet, const json_t *rows)
{
    page_table(sheet->page, rows, "",
               FIELDS({"name", "Workload"}, {"nodes", "Nodes"}, {"rate", sheet->unit_name},
                      {"iops", "IOPS"}, {"line_percent", "% of line rate"},
                      {"fairness_percent", "Fairness, %"}, {"median", "Median, µs"},
                      {"p99", "p99, µs"}, {"change_percent", "Change, %"}));
}

static void add_sweep(struct sheet *sheet)
{
    json_auto_t *rows = results_with(sheet, "test", "sweep");
    json_auto_t *nodes = nodes_of(sheet, widest(sheet, "1m-read-"));

    if (!json_array_size(rows))
        return;
    page_section(sheet->page, "Scaling",
                 "The same jobs, spread over more and more nodes. Fairness is the slowest node's "
                 "rate for each job, against the fastest's.");
    for (size_t first = 0; first < json_array_size(rows);) {
        json_auto_t *reads =
            results_with(sheet, "name", json_field(json_array_get(rows, first), "name"));
        size_t widths = json_array_size(reads);
        json_auto_t *writes =
            results_with(sheet, "name", json_field(json_array_get(rows, first + widths), "name"));
        if (!widths)
            return;
        draw_scaling(sheet, reads, writes);
        first += 2 * widths;
    }
    if (json_array_size(nodes) > 1)
        draw_bars(sheet, "1M sequential read on each node, all at once", sheet->unit_name, "node",
                  "rate", nodes);
    add_results_table(sheet, rows);
}

static void add_model(struct sheet *sheet)
{
    json_auto_t *rows = results_with(sheet, "test", "model");
    json_auto_t *nodes = nodes_of(sheet, result_find(sheet->results, "model-all"));
    char size[SIZE_TEXT_SIZE];

    if (!json_array_size(rows))
        return;
    page_section(sheet->page, "Model load", NULL);
    page_paragraph(
        sheet->page, "One file of %s, read from start to end through an empty page cache.",
        size_format((int64_t)result_number(json_object_get(sheet->report, "setup"), "model_bytes"),
                    size));
    draw_bars(sheet, "Until the last node has it", "seconds", "name", "seconds", rows);
    draw_bars(sheet, "Each node, all at once", "seconds", "node", "seconds", nodes);
    page_table(sheet->page, rows, "",
               FIELDS({"name", "Workload"}, {"nodes", "Nodes"}, {"seconds", "Seconds"},
                      {"rate", sheet->unit_name}, {"change_percent", "Change, %"}));
}

static void add_checkpoint(struct sheet *sheet)
{
    const json_t *costs = json_object_get(sheet->report, "checkpoint");
    json_auto_t *rows = results_with(sheet, "test", "checkpoint");
    char size[SIZE_TEXT_SIZE];

    if (!json_array_size(rows))
        return;
    page_section(sheet->page, "Checkpoints", NULL);
    add_results_table(sheet, rows);
    if (!json_is_object(costs))
        return;
    page_paragraph(
        sheet->page,
        "Worked out from that write rate, for a checkpoint of %s and %.0f GPUs that each "
        "fail every %.0f hours:",
        size_format((int64_t)result_number(costs, "size_bytes"), size),
        result_number(costs, "gpus"), result_number(costs, "mtbf_hours"));
    add_figure(sheet, "Stall", costs, "stall_seconds", 1, "s");
    add_figure(sheet, "A failure every", costs, "failure_every_seconds", 3600, "h");
    add_figure(sheet, "Best interval", costs, "best_interval_seconds", 60, "min");
    page_figure(sheet->page, "Compute lost", TONE_PLAIN, "%.2f %%",
                result_number(costs, "lost_percent"));
}

static void add_failover(struct sheet *sheet)
{
    json_auto_t *nodes = nodes_of(sheet, result_find(sheet->results, "failover"));

    if (!json_array_size(nodes))
        return;
    page_section(sheet->page, "Failover", NULL);
    draw_bars(sheet, "The longest pause in I/O while a path went down and came back", "ms", "node",
              "max_ms", nodes);
}

static void add_closing(struct sheet *sheet)
{
    const json_t *setup = json_object_get(sheet->report, "setup");
    const json_t *reference = json_object_get(sheet->report, "reference");
    double earlier = result_number(sheet->report, "compared_with");
    json_auto_t *signature = json_pack("[{ss}{ss}]", "role", "Measured by", "role", "Accepted by");
    char size[SIZE_TEXT_SIZE];

    page_section(sheet->page, "Method", NULL);
    page_paragraph(sheet->page,
                   "fio with direct I/O: %.0f jobs in all at depth %.0f, each on a file of %s, for "
                   "%.0f s a step. The nodes started within %.0f ms of each other.",
                   result_number(setup, "jobs"), result_number(setup, "depth"),
                   size_format((int64_t)result_number(setup, "file_bytes"), size),
                   result_number(setup, "seconds"),
                   result_number(sheet->report, "start_spread_ms"));
    if (earlier > 0)
        page_paragraph(sheet->page, "Changes are against run %.0f, the last with the same setup.",
                       earlier);
    else
        page_paragraph(sheet->page, "No earlier run has the same setup, so no change is shown.");
    page_section(sheet->page, "Reference", json_field(reference, "source"));
    page_table(sheet->page, json_object_get(reference, "figures"), "",
               FIELDS({"name", "Test"}, {"value", "Published result"}));
    page_section(sheet->page, "Sign-off", NULL);
    page_table(sheet->page, signature, "",
               FIELDS({"role", ""}, {"", "Name"}, {"", "Date"}, {"", "Signature"}));
}

spark_status bench_write_sheet(spark_lab *lab, const json_t *report, const char *path)
{
    CLEANUP(page_free) struct page page = {.tone_of = tone_of};
    struct sheet sheet = {&page, report, .results = json_object_get(report, "results")};
    const json_t *setup = json_object_get(report, "setup");
    double fastest = 0;

    EACH_JSON (result, sheet.results)
        if (!streq(json_field(result, "id"), "model-local"))
            fastest = fmax(fastest, result_number(result, "bytes_per_second"));
    sheet.unit = (double)(fastest < 1e10 ? MEBIBYTE : MEBIBYTE << 10);
    sheet.unit_name = fastest < 1e10 ? "MiB/s" : "GiB/s";
    add_summary(&sheet);
    add_links(&sheet);
    add_sweep(&sheet);
    add_model(&sheet);
    add_checkpoint(&sheet);
    add_failover(&sheet);
    add_closing(&sheet);
    return page_save(lab, &page, path, "Storage benchmark", "Run %.0f at %s: %s on %s (%s, %s)",
                     result_number(report, "id"), json_field(report, "started_at"),
                     json_field(setup, "nodes"), json_field(setup, "server"),
                     json_field(setup, "backend"), json_field(setup, "transport"));
}
