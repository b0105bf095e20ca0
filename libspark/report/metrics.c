/* Prometheus's text format, for the textfile collector of the node exporter. */
#include <inttypes.h>

#include "apply/model.h"
#include "apply/observations.h"
#include "apply/survey.h"
#include "apply/usage.h"
#include "base/file.h"
#include "base/options.h"
#include "base/quote.h"
#include "report/commands.h"
#include "report/nfs_probe.h"
#include "store/change.h"
#include "store/node_state.h"
#include "store/open.h"

struct family {
    const char *name; /* one that ends in _total is a counter */
    const char *help;
};

/* A query gives the labels' values in columns, and last the value. */
static const struct recorded {
    struct family family;
    const char *labels[4];
    const char *query;
} recorded[] = {
    {{"nodes", "Nodes in each state."},
     {"state"},
     "WITH states AS MATERIALIZED (SELECT " NODE_STATE " AS state FROM current_nodes n)"
     " SELECT value, (SELECT count(*) FROM states WHERE state = value) FROM json_each("
     "'[\"new\", \"ready\", \"unreachable\", \"closed\", \"pending\", \"reimaging\","
     " \"needs-reimage\", \"quarantined\", \"retired\"]')"},
    {{"users", "Users in each state."},
     {"state"},
     "SELECT value, (SELECT count(*) FROM user_states WHERE state = value AND " OPEN
     ") FROM json_each('[\"active\", \"suspended\", \"removed\", \"archived\", \"purged\"]')"},
    {{"host_pending", "Whether the host has yet to take the latest records."},
     {"host", "kind"},
     "SELECT name, kind, applied_generation < wanted_generation FROM hosts WHERE removed_at IS NULL"
     " UNION SELECT label, kind, 1 FROM leaving_hosts"},
    {{"last_doctor_timestamp_seconds", "When doctor made the oldest of its present findings."},
     {0},
     "SELECT found_at / 1000 FROM current_findings ORDER BY found_at LIMIT 1"},
    {{"doctor_status", "What doctor last found: 0 is ok, 1 skip, 2 warn and 3 fail."},
     {"host", "kind", "check"},
     "SELECT host, kind, name, CASE status WHEN 'ok' THEN 0 WHEN 'skip' THEN 1 WHEN 'warn' THEN 2"
     " ELSE 3 END FROM current_findings"},
    {{"last_bench_passed", "Whether the last benchmark met its thresholds."},
     {0},
     "SELECT report ->> 'passed' AS passed FROM bench_runs"
     " WHERE id = (SELECT max(id) FROM bench_runs) AND passed IS NOT NULL"},
    {{"generated_timestamp_seconds", "When these metrics were made."}, {0}, "SELECT now() / 1000"},
};

/* Each is a value in the hosts' facts of one name, of which some keys become labels. */
static const struct counted {
    struct family family;
    const char *fact;
    const char *key;
    bool in_milliseconds;
    const char *labels[3];
} counted[] = {
    {{"nfs_operations_total", "NFS operations on the mounts that are there now."},
     "operation",
     "count",
     false,
     {"address", "operation"}},
    {{"nfs_operation_seconds_total", "The time that those operations took, queueing included."},
     "operation",
     "milliseconds",
     true,
     {"address", "operation"}},
    {{"nfs_timeouts_total", "Major timeouts of those operations."},
     "operation",
     "timeouts",
     false,
     {"address", "operation"}},
    {{"nfs_calls_total", "RPC calls that the node has made."}, "rpc", "calls", false, {0}},
    {{"nfs_retransmissions_total", "RPC calls that the node has sent again."},
     "rpc",
     "retransmissions",
     false,
     {0}},
    {{"link_events_total",
      "Pause frames, discards and errors on a storage port, as ethtool names them."},
     "link_counter",
     "value",
     false,
     {"device", "name"}},
    {{"rdma_events_total",
      "Errors, retries and congestion notices of an RDMA device, as sysfs names them."},
     "rdma_counter",
     "value",
     false,
     {"device", "name"}},
};

struct exposition {
    struct buffer text;
    const struct family *family; /* of the last sample */
    struct buffer labels;        /* of the next */
};

static void exposition_free(struct exposition *out)
{
    buffer_free(&out->text);
    buffer_free(&out->labels);
}

static void add_label(struct exposition *out, const char *name, const char *value)
{
    AUTO_BUFFER(plain);

    quote_terminal(&plain, value ? value : "");
    buffer_printf(&out->labels, "%s%s=\"", out->labels.length ? "," : "", name);
    for (const char *at = buffer_text(&plain); *at; at++)
        buffer_printf(&out->labels, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
    buffer_add_char(&out->labels, '"');
    out->labels.failed |= plain.failed;
}

static void start_sample(struct exposition *out, const struct family *family)
{
    if (out->family != family)
        buffer_printf(&out->text, "# HELP sparklab_%s %s\n# TYPE sparklab_%s %s\n", family->name,
                      family->help, family->name,
                      streq(strrchr(family->name, '_'), "_total") ? "counter" : "gauge");
    out->family = family;
    buffer_printf(&out->text, out->labels.length ? "sparklab_%s{%s} " : "sparklab_%s%s ",
                  family->name, buffer_text(&out->labels));
    out->text.failed |= out->labels.failed;
    buffer_truncate(&out->labels, 0);
}

static void add_sample(struct exposition *out, const struct family *family, int64_t value)
{
    start_sample(out, family);
    buffer_printf(&out->text, "%" PRId64 "\n", value);
}

static spark_status add_recorded(spark_lab *lab, struct exposition *out,
                                 const struct recorded *metric)
{
    AUTO(rows, rows);

    TRY(db_query(lab, &rows, metric->query));
    while (rows_next(&rows)) {
        int column = 0;
        for (; metric->labels[column]; column++)
            add_label(out, metric->labels[column], rows_text(&rows, column));
        add_sample(out, &metric->family, rows_integer(&rows, column));
    }
    return rows.status;
}

static spark_status add_records(spark_lab *lab, struct exposition *out)
{
    static const struct recorded synced = {
        {"last_sync_timestamp_seconds", "When a sync last went through; 0 before the first."},
        {0},
        "SELECT coalesce(synced_at, 0) / 1000 FROM lab"};

    if (lab_has_directory(lab))
        TRY(add_recorded(lab, out, &synced));
    for (size_t i = 0; i < ARRAY_SIZE(recorded); i++)
        TRY(add_recorded(lab, out, &recorded[i]));
    return SPARK_OK;
}

static spark_status add_collections(spark_lab *lab, struct exposition *out)
{
    static const struct recorded collected = {
        {"last_collection_timestamp_seconds", "Up to when the host's log has been collected."},
        {"host", "kind"},
        "SELECT name, kind, coalesce(covered, 0) / 1000 FROM hosts h JOIN trail.cursors"
        " ON host_id = h.id WHERE feed = 'log' AND removed_at IS NULL"};

    if (events_attach(lab, false) == SPARK_OK)
        return events_detach(lab, add_recorded(lab, out, &collected));
    lab_warn(lab, "%s", lab->error.message);
    return SPARK_OK;
}

static void add_capacities(struct exposition *out, const struct usage_report *usage)
{
    static const struct family families[] = {
        {"server_size_bytes", "The size of the filesystem that holds the homes."},
        {"server_free_bytes", "The room that is left on it."},
        {"server_promised_bytes", "The sum of the quotas on the server."},
    };

    for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
        EACH (server, &usage->servers) {
            const int64_t values[] = {server->size_bytes, server->free_bytes,
                                      server->promised_bytes};
            if (!server->measured)
                continue;
            add_label(out, "host", server->server->host.name);
            add_sample(out, &families[i], values[i]);
        }
    }
}

static void add_quotas(struct exposition *out, const struct usage_report *usage)
{
    static const struct family families[] = {
        {"quota_used_bytes", "What a home or an export holds."},
        {"quota_used_files", "How many files it holds."},
        {"quota_limit_bytes", "Its limit, if it has one."},
        {"quota_limit_files", "Its limit of files, if it has one."},
    };

    for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
        EACH (folder, &usage->folders) {
            const int64_t values[] = {folder->used_bytes, folder->used_files, folder->limit_bytes,
                                      folder->limit_files};
            bool is_limit = strstr(families[i].name, "limit");
            if (is_limit ? !values[i] : !folder->measured)
                continue;
            add_label(out, "host", folder->server->host.name);
            add_label(out, "kind", folder->user ? "home" : "export");
            add_label(out, "name", folder->user ? folder->user->login : folder->export->name);
            add_sample(out, &families[i], values[i]);
        }
    }
}

static void label_host(struct exposition *out, const struct survey *survey)
{
    add_label(out, "host", survey->host->name);
    add_label(out, "kind", survey->server ? "server" : "node");
}

/* A series that came twice would make the collector drop the whole file. */
static spark_status add_counters(struct exposition *out, const struct counted *metric,
                                 const struct survey *survey, struct error *error)
{
    AUTO_STRINGS(seen);

    EACH_FACT (fact, survey, metric->fact) {
        double value = fact_number(fact, metric->key);
        label_host(out, survey);
        for (const char *const *label = metric->labels; *label; label++)
            add_label(out, *label, json_field(fact, *label));
        if (value < 0 || value > 9e18 || strings_contain(&seen, buffer_text(&out->labels))) {
            buffer_truncate(&out->labels, 0);
            continue;
        }
        TRY(strings_add(&seen, buffer_text(&out->labels), error));
        start_sample(out, &metric->family);
        buffer_printf(&out->text, "%" PRId64 "%s\n", (int64_t)value,
                      metric->in_milliseconds ? "e-3" : "");
    }
    return SPARK_OK;
}

static void add_nfs_services(struct exposition *out, const struct model *model,
                             const surveys *answers)
{
    static const struct family up = {"nfs_up",
                                     "Whether NFS version 4 answered this machine or a node."};
    struct error ignored;

    EACH (server, &model->servers) {
        if (!server->host.enrolled)
            continue;
        add_label(out, "host", server->host.name);
        add_sample(out, &up,
                   nfs_answers_a_node(model, answers, server) || nfs_answers(server, &ignored));
    }
}

static spark_status add_hosts(spark_lab *lab, struct exposition *out)
{
    static const struct family up = {"host_up", "Whether the host answered over SSH."};
    AUTO_MODEL(model);
    AUTO_SURVEYS(answers);
    AUTO_USAGE(usage);
    bool any_server = false;

    TRY(model_load_now(lab, &model));
    TRY(surveys_take(lab, &model, NULL, SURVEY_COUNTERS, &answers));
    EACH (survey, &answers) {
        if (!survey->host->enrolled)
            continue;
        label_host(out, survey);
        add_sample(out, &up, !survey->failure);
        any_server |= survey->server && !survey->failure;
    }
    add_nfs_services(out, &model, &answers);
    if (observations_keep(lab, observations_write_answers, &answers) != SPARK_OK)
        lab_warn(lab, "`sparklab status` will not show who answered: %s", lab->error.message);
    for (size_t i = 0; i < ARRAY_SIZE(counted); i++)
        EACH (survey, &answers)
            TRY(add_counters(out, &counted[i], survey, &lab->error));
    if (!any_server)
        return SPARK_OK;
    TRY(usage_measure(lab, &model, &usage));
    add_capacities(out, &usage);
    add_quotas(out, &usage);
    if (observations_keep_usage(lab, &usage) != SPARK_OK)
        lab_warn(lab, "`sparklab status` will not show this usage: %s", lab->error.message);
    return SPARK_OK;
}

spark_status cmd_metrics(spark_lab *lab, struct spark_request *request)
{
    CLEANUP(exposition_free) struct exposition out = {0};

    if (!option_flag(request->options, "offline"))
        TRY(add_hosts(lab, &out));
    TRY(add_collections(lab, &out));
    TRY(snapshot_begin(lab));
    TRY(snapshot_end(lab, add_records(lab, &out)));
    TRY(buffer_check(&out.text, &lab->error));
    return output_give(&out.text, option_text(request->options, "output"), &request->answer,
                       &lab->error);
}
