/* Holds a benchmark's results against the site's thresholds. */
#include <math.h>

#include "base/hostlist.h"
#include "jobs/bench/bench.h"

#define NO_LINE_RATE "the links report no speed; set bench.line_rate"

spark_status check_add(struct bench *bench, const char *check, const char *status,
                       const strings *nodes, const char *format, ...)
{
    AUTO_BUFFER(detail);
    va_list arguments;

    if (nodes && nodes->count) {
        hostlist_fold(nodes, &detail);
        buffer_add(&detail, ": ");
    }
    va_start(arguments, format);
    buffer_vprintf(&detail, format, arguments);
    va_end(arguments);
    TRY(buffer_check(&detail, &bench->lab->error));
    return json_push(bench->checks,
                     json_pack("{ss ss so so}", "check", check, "status", status, "detail",
                               json_text(buffer_text(&detail)), "nodes",
                               nodes ? json_strings(nodes) : json_array()),
                     &bench->lab->error);
}

/* A figure that each node has in a row, and the setting that bounds it. */
static const struct threshold {
    const char *check;
    const char *row;
    const char *key;
    const char *setting;
    double scale; /* from the setting's unit to the figure's */
    bool is_maximum;
    const char *what;
    const char *unit;
} thresholds[] = {
    {"link", "link", "line_percent", "bench.min_link", 1, false, "iperf3 reaches",
     "% of line rate"},
    {"read", "1m-read-1", "line_percent", "bench.min_read", 1, false, "one node reads at",
     "% of line rate"},
    {"median", "read-busy", "median_ms", "bench.max_median", 0.001, true,
     "while others write, the median read takes", " ms"},
    {"p99", "read-busy", "p99_ms", "bench.max_p99", 0.001, true,
     "while others write, the 99th percentile of reads is", " ms"},
    {"failover", "failover", "max_ms", "bench.max_pause", 1, true, "the longest pause in I/O is",
     " ms"},
};

static spark_status judge_threshold(struct bench *bench, const struct threshold *threshold)
{
    const json_t *row = result_find(bench->results, threshold->row);
    double limit =
        (double)setting_number(bench->lab->settings, threshold->setting) * threshold->scale;
    double worst = threshold->is_maximum ? 0 : INFINITY;
    bool is_known = true;
    AUTO_STRINGS(failing);

    if (!row)
        return SPARK_OK;
    EACH_JSON (node, json_object_get(row, "per_node")) {
        double value = result_number(node, threshold->key);
        if (!result_has(node, threshold->key)) {
            is_known = false;
            continue;
        }
        worst = threshold->is_maximum ? fmax(worst, value) : fmin(worst, value);
        if (limit > 0 && (threshold->is_maximum ? value > limit : value < limit))
            TRY(strings_add(&failing, json_field(node, "node"), &bench->lab->error));
    }
    if (limit == 0)
        return check_add(bench, threshold->check, "skip", NULL, "%s is 0", threshold->setting);
    if (!failing.count && streq(threshold->row, "link") &&
        json_array_size(json_object_get(row, "per_node")) < bench->members.count)
        return check_add(bench, threshold->check, "skip", NULL, "not every node was measured");
    if (!is_known && !failing.count)
        return check_add(bench, threshold->check, "skip", NULL, "%s",
                         threshold->is_maximum ? "fio measured no latency" : NO_LINE_RATE);
    return check_add(bench, threshold->check, failing.count ? "fail" : "ok", &failing,
                     "%s %.10g%s (at %s %.10g)", threshold->what, worst, threshold->unit,
                     threshold->is_maximum ? "most" : "least", limit);
}

static spark_status judge_fairness(struct bench *bench)
{
    double limit = (double)setting_number(bench->lab->settings, "bench.min_fairness");
    const json_t *worst = NULL;
    AUTO_STRINGS(slow);

    if (!bench_wants(bench, "sweep"))
        return SPARK_OK;
    EACH_JSON (row, bench->results) {
        if (!streq(json_field(row, "test"), "sweep") || result_number(row, "nodes") < 2)
            continue;
        if (!worst ||
            result_number(row, "fairness_percent") < result_number(worst, "fairness_percent"))
            worst = row;
        EACH_JSON (node, json_object_get(row, "per_node"))
            if (result_number(node, "percent_of_fastest") < limit)
                TRY(strings_add(&slow, json_field(node, "node"), &bench->lab->error));
    }
    strings_sort_unique(&slow);
    if (!worst || limit == 0)
        return check_add(bench, "fairness", "skip", NULL, "%s",
                         worst ? "bench.min_fairness is 0" : "it takes a second node");
    return check_add(
        bench, "fairness", slow.count ? "fail" : "ok", &slow,
        "the slowest node has %g%% of the fastest's rate, in %s on %g nodes (at least %g)",
        result_number(worst, "fairness_percent"), json_field(worst, "name"),
        result_number(worst, "nodes"), limit);
}

static spark_status judge_change(struct bench *bench, const json_t *last)
{
    double limit = (double)setting_number(bench->lab->settings, "bench.max_drop");
    const json_t *worst = NULL;

    TRY(json_put(bench->report, "compared_with",
                 last ? json_incref(json_object_get(last, "id")) : json_null(),
                 &bench->lab->error));
    EACH_JSON (row, bench->results) {
        const json_t *then = result_find(json_object_get(last, "results"), json_field(row, "id"));
        double before = result_number(then, "bytes_per_second");
        /* The rate during a failover says only how long the outage was. */
        bool compares = before > 0 && !streq(json_field(row, "test"), "failover");
        double ratio = compares ? result_number(row, "bytes_per_second") / before : NAN;
        TRY(json_put(row, "change_percent", json_rounded(100 * (ratio - 1), 1),
                     &bench->lab->error));
        if (compares && (!worst || result_number(row, "change_percent") <
                                       result_number(worst, "change_percent")))
            worst = row;
    }
    if (limit == 0)
        return SPARK_OK;
    if (!worst)
        return check_add(bench, "change", "skip", NULL, "no earlier run has the same setup");

    double change = result_number(worst, "change_percent");
    return check_add(bench, "change", change < -limit ? "fail" : "ok", NULL,
                     "the worst change since the last run is %+g%%, in %s (at least -%g)", change,
                     json_field(worst, "id"), limit);
}

/*
 * Young's rule. A job loses the stall at every checkpoint, and half an interval at every failure;
 * the sum is least when the two are equal.
 */
static spark_status add_checkpoint_costs(struct bench *bench)
{
    const struct bench_plan *plan = &bench->plan;
    double rate = result_number(result_find(bench->results, "checkpoint"), "bytes_per_second");
    int64_t gpus = plan->gpus ? plan->gpus : (int64_t)bench->members.count;

    if (rate <= 0)
        return json_put(bench->report, "checkpoint", json_null(), &bench->lab->error);

    double stall = (double)plan->checkpoint_bytes / rate;
    double between_failures = (double)plan->mtbf_hours * 3600 / (double)gpus;
    double interval = sqrt(2 * stall * between_failures);
    double stalled = fmin(1, stall / interval);
    return json_put(
        bench->report, "checkpoint",
        json_pack("{sI sI sI so so so so so}", "size_bytes", (json_int_t)plan->checkpoint_bytes,
                  "mtbf_hours", (json_int_t)plan->mtbf_hours, "gpus", (json_int_t)gpus,
                  "failure_every_seconds", json_rounded(between_failures, 1), "stall_seconds",
                  json_rounded(stall, 2), "best_interval_seconds", json_rounded(interval, 1),
                  "stall_percent", json_rounded(100 * stalled, 3), "lost_percent",
                  json_rounded(100 * fmin(1, stalled + interval / 2 / between_failures), 3)),
        &bench->lab->error);
}

spark_status bench_judge(struct bench *bench, const json_t *last)
{
    bool any_met = false;
    bool any_missed = false;

    TRY(add_checkpoint_costs(bench));
    for (size_t i = 0; i < ARRAY_SIZE(thresholds); i++)
        TRY(judge_threshold(bench, &thresholds[i]));
    TRY(judge_fairness(bench));
    TRY(judge_change(bench, last));
    if (strings_contain(&bench->plan.tests, "failover") && !bench->plan.hook)
        TRY(check_add(bench, "failover", "skip", NULL, "no --failover-hook was given"));
    EACH_JSON (check, bench->checks) {
        any_met |= streq(json_field(check, "status"), "ok");
        any_missed |= streq(json_field(check, "status"), "fail");
    }
    if (any_met || any_missed)
        return json_put(bench->report, "passed", json_boolean(!any_missed), &bench->lab->error);
    lab_warn(bench->lab, "no threshold was checked, so the run has neither passed nor failed");
    return json_put(bench->report, "passed", json_null(), &bench->lab->error);
}
