/* Prometheus's text format, for the textfile collector of the node exporter. */
#include <inttypes.h>

#include "apply/model.h"
#include "apply/observations.h"
#include "base/file.h"
#include "base/quote.h"
#include "policy/node_state.h"
#include "report/commands.h"
#include "store/health.sql.h"
#include "store/job_results.sql.h"
#include "store/open.h"

struct family {
    const char *name; /* one that ends in _total is a counter */
    const char *help;
};

// clang-format off
static const struct recorded {
    struct family family;
    spark_status (*query)(spark_lab *lab, json_t **rows);
} recorded[] = {
    {{"users", "Users in each state."}, db_metric_users},
    {{"host_pending", "Whether changes have yet to be applied to the host."}, db_metric_pending},
    {{"last_doctor_timestamp_seconds", "When doctor made the oldest of its present findings."},
     db_metric_doctor_time},
    {{"doctor_status", "What doctor last found: 0 is ok, 1 skip, 2 warn and 3 fail."},
     db_metric_findings},
    {{"last_bench_passed", "Whether the last benchmark met its thresholds."}, db_metric_bench},
    {{"last_good_timestamp_seconds", "When a snapshot, backup or check of a backup last went through; 0 before the first."},
     db_metric_job_times},
    {{"task_status", "Of those, of deadlines and of the room for snapshots: 0 is ok, 1 off, 2 gave way and 3 failed or late."},
     db_metric_job_states},
};

static const struct counted {
    struct family family;
    const char *labels[2];
} counted[] = {
    [COUNT_OPERATIONS] =
        {{"nfs_operations_total", "NFS operations on the mounts that are there now."},
         {"address", "operation"}},
    [COUNT_MILLISECONDS] =
        {{"nfs_operation_seconds_total", "The time that those operations took, queueing included."},
         {"address", "operation"}},
    [COUNT_TIMEOUTS] =
        {{"nfs_timeouts_total", "Major timeouts of those operations."}, {"address", "operation"}},
    [COUNT_CALLS] = {{"nfs_calls_total", "RPC calls that the node has made."}, {0}},
    [COUNT_RETRANSMISSIONS] =
        {{"nfs_retransmissions_total", "RPC calls that the node has sent again."}, {0}},
    [COUNT_LINK_EVENTS] =
        {{"link_events_total", "Pause frames, discards and errors on a storage port, as ethtool names them."},
         {"device", "name"}},
    [COUNT_RDMA_EVENTS] =
        {{"rdma_events_total", "Errors, retries and congestion notices of an RDMA device, as sysfs names them."},
         {"device", "name"}},
};
// clang-format on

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

    quote_terminal(&plain, value);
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
    json_auto_t *rows = NULL;
    const char *key;
    json_t *value;

    TRY(metric->query(lab, &rows));
    EACH_JSON (row, rows) {
        json_object_foreach (row, key, value)
            if (json_is_string(value))
                add_label(out, key, json_string_value(value));
        add_sample(out, &metric->family, json_integer_value(json_object_get(row, "value")));
    }
    return SPARK_OK;
}

static spark_status add_nodes(spark_lab *lab, struct exposition *out)
{
    static const struct family nodes = {"nodes", "Nodes in each state."};
    static const char *const states[] = {"new",           "ready",       "unreachable",
                                         "closed",        "pending",     "reimaging",
                                         "needs-reimage", "quarantined", "retired"};
    AUTO(model, model);

    TRY(model_load_nodes(lab, &model));
    for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
        int64_t count = 0;
        EACH (node, &model.nodes)
            count += streq(node_listed_state(&model, node), states[i]);
        add_label(out, "state", states[i]);
        add_sample(out, &nodes, count);
    }
    return SPARK_OK;
}

static spark_status add_records(spark_lab *lab, struct exposition *out)
{
    static const struct recorded synced = {
        {"last_sync_timestamp_seconds", "When a sync last went through; 0 before the first."},
        db_metric_sync};
    static const struct family generated = {"generated_timestamp_seconds",
                                            "When these metrics were made."};

    if (lab_has_directory(lab))
        TRY(add_recorded(lab, out, &synced));
    TRY(add_nodes(lab, out));
    for (size_t i = 0; i < ARRAY_SIZE(recorded); i++)
        TRY(add_recorded(lab, out, &recorded[i]));
    add_sample(out, &generated, lab->now / 1000);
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
            add_label(out, "name", folder_name(folder));
            add_sample(out, &families[i], values[i]);
        }
    }
}

static void label_host(struct exposition *out, const struct host_facts *facts)
{
    add_label(out, "host", facts->host->name);
    add_label(out, "kind", facts->server ? "server" : "node");
}

/* A series that came twice would make the collector drop the whole file. */
static spark_status add_counters(struct exposition *out, enum counter_kind kind,
                                 const struct host_facts *facts, struct error *error)
{
    const struct counted *metric = &counted[kind];
    AUTO_STRINGS(seen);

    EACH (counter, &facts->counters) {
        double value = counter->value;
        if (counter->kind != kind)
            continue;
        label_host(out, facts);
        for (size_t i = 0; i < ARRAY_SIZE(metric->labels) && metric->labels[i]; i++)
            add_label(out, metric->labels[i], counter->labels[i]);
        if (value < 0 || value > 9e18 || strings_contain(&seen, buffer_text(&out->labels))) {
            buffer_truncate(&out->labels, 0);
            continue;
        }
        TRY(strings_add(&seen, buffer_text(&out->labels), error));
        start_sample(out, &metric->family);
        buffer_printf(&out->text, "%" PRId64 "%s\n", (int64_t)value,
                      kind == COUNT_MILLISECONDS ? "e-3" : "");
    }
    return SPARK_OK;
}

static void add_availability(struct exposition *out, const struct lab_facts *hosts)
{
    static const struct family host_up = {"host_up", "Whether the host answered over SSH."};
    static const struct family nfs_up = {"nfs_up",
                                         "Whether NFS version 4 answered this machine or a node."};
    struct error ignored;

    EACH (facts, hosts) {
        if (!facts->host->enrolled)
            continue;
        label_host(out, facts);
        add_sample(out, &host_up, !facts->failure);
    }
    EACH (facts, hosts) {
        if (!facts->server || !facts->host->enrolled)
            continue;
        add_label(out, "host", facts->host->name);
        add_sample(out, &nfs_up,
                   nfs_answers_a_node(hosts, facts) || nfs_answers(facts->server, &ignored));
    }
}

static spark_status add_hosts(spark_lab *lab, struct exposition *out)
{
    AUTO(model, model);
    AUTO(lab_facts, hosts);
    AUTO(usage_report, usage);
    bool any_server = false;

    TRY(model_load_now(lab, &model));
    TRY(lab_facts_gather(lab, &model, NULL, FACTS_FOR_METRICS, &hosts));
    add_availability(out, &hosts);
    refresh_results(lab, &hosts);
    if (observations_keep(lab, observe_hosts(lab, &hosts, NULL)) != SPARK_OK)
        lab_warn(lab, "`sparklab status` will not show who answered: %s", lab->error.message);
    for (enum counter_kind kind = 0; kind < ARRAY_SIZE(counted); kind++)
        EACH (facts, &hosts)
            TRY(add_counters(out, kind, facts, &lab->error));
    EACH (facts, &hosts)
        any_server |= facts->server && !facts->failure;
    if (!any_server)
        return SPARK_OK;
    TRY(usage_measure(lab, &model, &usage));
    add_capacities(out, &usage);
    add_quotas(out, &usage);
    if (observations_keep(lab, observe_usage(lab, &usage)) != SPARK_OK)
        lab_warn(lab, "`sparklab status` will not show this usage: %s", lab->error.message);
    return SPARK_OK;
}

spark_status cmd_metrics(spark_lab *lab, struct spark_request *request)
{
    static const struct recorded collected = {
        {"last_collection_timestamp_seconds", "Up to when the host's log has been collected."},
        db_metric_collections};
    AUTO(exposition, out);

    if (!option_flag(request->options, "offline"))
        TRY(add_hosts(lab, &out));
    if (events_attach(lab, false) == SPARK_OK)
        TRY(add_recorded(lab, &out, &collected));
    else
        lab_warn(lab, "%s", lab->error.message);
    TRY(read_transaction_begin(lab));
    TRY(add_records(lab, &out));
    TRY(buffer_check(&out.text, &lab->error));
    return output_give(&out.text, option_text(request->options, "output"), &request->answer,
                       &lab->error);
}
