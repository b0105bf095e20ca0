/* Turns the tools' answers into the rows of a report. */
#include <math.h>

#include "jobs/bench/bench.h"

struct bin {
    double nanoseconds;
    double count;
};

/* Percentiles cannot be added or averaged, so fio's histograms are put together. */
struct tally {
    double bytes, rate, iops, seconds, longest_ns, line_rate;
    int64_t jobs;
    VECTOR(struct bin) bins;
};

static void tally_free(struct tally *tally)
{
    free(tally->bins.items);
}

double result_number(const json_t *row, const char *key)
{
    return json_number_value(json_object_get(row, key));
}

json_t *result_find(const json_t *results, const char *id)
{
    EACH_JSON (row, results)
        if (streq(json_field(row, "id"), id))
            return row;
    return NULL;
}

json_t *json_rounded(double number, int decimals)
{
    double scale = pow(10, decimals);

    if (!(fabs(number) < 9e18))
        return json_null();
    return decimals ? json_real(round(number * scale) / scale) : json_integer(llround(number));
}

bool result_has(const json_t *row, const char *key)
{
    return json_is_number(json_object_get(row, key));
}

static spark_status tally_add(struct tally *tally, const struct part *part, struct error *error)
{
    static const char *const directions[] = {"read", "write"};

    tally->jobs += part->jobs;
    /* One link whose rate is unknown makes the sum unknown. */
    tally->line_rate +=
        part->member->line_rate > 0 && !part->load->is_local ? part->member->line_rate : NAN;
    for (size_t i = 0; i < ARRAY_SIZE(directions); i++) {
        const json_t *side = json_object_get(part->answer, directions[i]);
        const json_t *latency = json_object_get(side, "lat_ns");
        const char *key;
        json_t *count;
        tally->bytes += result_number(side, "io_bytes");
        tally->rate += result_number(side, "bw_bytes");
        tally->iops += result_number(side, "iops");
        tally->seconds = fmax(tally->seconds, result_number(side, "runtime") / 1000);
        tally->longest_ns = fmax(tally->longest_ns, result_number(latency, "max"));
        json_object_foreach (json_object_get(latency, "bins"), key, count)
            TRY(vector_add(&tally->bins, error,
                           (struct bin){(double)strtoll(key, NULL, 10), json_number_value(count)}));
    }
    return SPARK_OK;
}

static int compare_bins(const void *a, const void *b)
{
    double difference = ((const struct bin *)a)->nanoseconds - ((const struct bin *)b)->nanoseconds;

    return (difference > 0) - (difference < 0);
}

static json_t *percentile_ms(const struct tally *tally, double percent)
{
    double total = 0;
    double seen = 0;

    EACH (bin, &tally->bins)
        total += bin->count;
    EACH (bin, &tally->bins) {
        seen += bin->count;
        if (seen >= total * percent / 100)
            return json_rounded(bin->nanoseconds / 1e6, 3);
    }
    return json_null();
}

static spark_status describe(struct tally *tally, json_t *row, struct error *error)
{
    if (tally->bins.count)
        qsort(tally->bins.items, tally->bins.count, sizeof(struct bin), compare_bins);

    json_t *figures = json_pack(
        "{sI so so so so so so so so}", "jobs", (json_int_t)tally->jobs, "bytes",
        json_rounded(tally->bytes, 0), "seconds", json_rounded(tally->seconds, 3),
        "bytes_per_second", json_rounded(tally->rate, 0), "iops", json_rounded(tally->iops, 1),
        "line_percent", json_rounded(tally->jobs ? 100 * tally->rate / tally->line_rate : NAN, 1),
        "median_ms", percentile_ms(tally, 50), "p99_ms", percentile_ms(tally, 99), "max_ms",
        json_rounded(tally->longest_ns / 1e6, 3));
    return json_object_update_new(row, figures) == 0 ? SPARK_OK : fail_memory(error);
}

/* The slowest node's rate for each job, against the fastest's. */
static spark_status add_fairness(json_t *row, json_t *per_node, struct error *error)
{
    double slowest = INFINITY;
    double fastest = 0;

    EACH_JSON (node, per_node)
        fastest = fmax(fastest, result_number(node, "bytes_per_second") /
                                    fmax(1, result_number(node, "jobs")));
    EACH_JSON (node, per_node) {
        double percent = 100 * result_number(node, "bytes_per_second") /
                         fmax(1, result_number(node, "jobs")) / fmax(1, fastest);
        slowest = fmin(slowest, percent);
        TRY(json_put(node, "percent_of_fastest", json_rounded(percent, 1), error));
    }
    TRY(json_put(row, "fairness_percent",
                 json_array_size(per_node) > 1 ? json_rounded(slowest, 1) : json_null(), error));
    return json_put(row, "per_node", json_incref(per_node), error);
}

static spark_status add_row(struct bench *bench, const struct heading *heading, struct tally *total,
                            json_t *per_node)
{
    struct error *error = &bench->lab->error;
    json_t *row = json_pack("{ss ss ss sI}", "id", heading->id, "test", heading->test, "name",
                            heading->name, "nodes", (json_int_t)json_array_size(per_node));

    TRY(json_push(bench->results, row, error));
    TRY(describe(total, row, error));
    return add_fairness(row, per_node, error);
}

spark_status result_add_fio(struct bench *bench, const struct heading *heading,
                            const struct parts *list, const struct load *load)
{
    struct error *error = &bench->lab->error;
    AUTO(tally, total);
    json_auto_t *per_node = json_array();

    EACH (part, list) {
        AUTO(tally, own);
        if (part->load != load)
            continue;
        json_t *row = json_pack("{ss}", "node", part->member->node->host.name);
        TRY(json_push(per_node, row, error));
        TRY(tally_add(&own, part, error));
        TRY(tally_add(&total, part, error));
        TRY(describe(&own, row, error));
    }
    return add_row(bench, heading, &total, per_node);
}

/* The links are measured one at a time, so their row shows the slowest, not a sum. */
spark_status result_add_link(struct bench *bench, json_t *per_node)
{
    static const char *const keys[] = {
        "bytes", "seconds", "bytes_per_second", "line_percent", "jobs", "iops", "max_ms"};
    const json_t *slowest = json_array_get(per_node, 0);
    struct error *error = &bench->lab->error;

    EACH_JSON (node, per_node)
        if (result_number(node, "bytes_per_second") < result_number(slowest, "bytes_per_second"))
            slowest = node;
    TRY(add_row(bench, &(struct heading){"link", "link", "iperf3, slowest node"},
                &(struct tally){0}, per_node));

    json_t *row = result_find(bench->results, "link");
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        json_t *value = json_object_get(slowest, keys[i]);
        TRY(json_put(row, keys[i], value ? json_incref(value) : json_null(), error));
    }
    return SPARK_OK;
}
