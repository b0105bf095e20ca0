#include "apply/results.h"

#include "base/hostlist.h"
#include "store/change.h"
#include "store/commit.sql.h"

spark_status report_host(spark_lab *lab, struct effects *effects, const char *name, bool is_server,
                         const char *result, const char *detail, const struct plan_log *log)
{
    const struct plan_log none = {0};

    log = log ? log : &none;
    if (!effects->host_results)
        effects->host_results = json_array();
    return json_push(effects->host_results,
                     json_pack("{ss ss ss? so so so so so}", "host", name, "kind",
                               is_server ? "server" : "node", "result", result, "detail",
                               json_text(detail), "changes", json_strings(&log->changes), "notes",
                               json_strings(&log->notes), "steps", json_strings(&log->steps),
                               "diff", json_text(buffer_text(&log->diff))),
                     &lab->error);
}

static spark_status add_unique(json_t *array, const char *text, struct error *error)
{
    /* Only neighbours are compared: a file that is replaced twice in a run is the usual repeat. */
    for (size_t i = json_array_size(array), looked = 0; i-- > 0 && looked++ < 16;)
        if (streq(json_string_value(json_array_get(array, i)), text))
            return SPARK_OK;
    return json_push(array, json_text(text), error);
}

static spark_status add_result(json_t *entry, const json_t *result, struct error *error)
{
    const char *outcome = json_string_value(json_object_get(result, "result"));
    const char *detail = json_field(result, "detail");
    AUTO_BUFFER(topics);
    size_t index;
    json_t *item;

    json_array_foreach (json_object_get(result, "changes"), index, item) {
        const char *change = json_string_value(item);
        const char *space = strchr(change, ' ');
        AUTO_FREE char *topic = strndup(change, strcspn(change, " "));
        if (!topic)
            return fail_memory(error);
        TRY(add_unique(json_object_get(entry, "topics"), topic, error));
        TRY(add_unique(json_object_get(entry, "changes"), space ? space + 1 : topic, error));
    }
    json_array_foreach (json_object_get(result, "notes"), index, item)
        TRY(add_unique(json_object_get(entry, "notes"), json_string_value(item), error));
    if (json_array_extend(json_object_get(entry, "steps"), json_object_get(result, "steps")) != 0)
        return fail_memory(error);
    if (!is_blank(json_field(result, "diff")))
        TRY(json_put(entry, "diff", json_incref(json_object_get(result, "diff")), error));
    json_array_foreach (json_object_get(entry, "topics"), index, item)
        buffer_add_item(&topics, ", ", json_string_value(item));
    if (!outcome)
        outcome = topics.length ? "changed" : "unchanged";
    TRY(json_put(entry, "result", json_string(outcome), error));
    return json_put(entry, "detail", json_text(is_blank(detail) ? buffer_text(&topics) : detail),
                    error);
}

/* One entry for each host, however often it was reported. */
static spark_status merge_results(const json_t *results, json_t *hosts, struct error *error)
{
    json_auto_t *entries = json_object();
    size_t index;
    json_t *result;

    json_array_foreach (results, index, result) {
        const char *name = json_field(result, "host");
        const char *kind = json_field(result, "kind");
        AUTO_BUFFER(key);
        buffer_printf(&key, "%s %s", kind, name);
        TRY(buffer_check(&key, error));
        if (!json_object_get(entries, key.data)) {
            TRY(json_put(entries, key.data,
                         json_pack("{ss ss ss ss s[] s[] s[] s[]}", "host", name, "kind", kind,
                                   "result", "", "detail", "", "topics", "changes", "steps",
                                   "notes"),
                         error));
            TRY(json_push(hosts, json_incref(json_object_get(entries, key.data)), error));
        }
        TRY(add_result(json_object_get(entries, key.data), result, error));
    }
    return SPARK_OK;
}

spark_status give_report(spark_lab *lab, const struct effects *effects, char **json)
{
    json_auto_t *report =
        json_pack("{s[] s[] sb}", "changes", "hosts", "dry_run", lab->asked.dry_run);
    AUTO(pending_host_rows, pending);
    AUTO_STRINGS(names);

    if (change_entries(lab))
        TRY(json_put(report, "changes", json_incref(change_entries(lab)), &lab->error));
    TRY(merge_results(effects->host_results, json_object_get(report, "hosts"), &lab->error));
    TRY(db_hosts_pending(lab, &pending));
    EACH (host, &pending)
        TRY(strings_add(&names, host->name, &lab->error));
    TRY(json_put(report, "pending", json_strings(&names), &lab->error));
    return json_give(report, json, &lab->error);
}

spark_status fail_if_behind(spark_lab *lab, int64_t generation, const integers *host_ids,
                            bool servers_only)
{
    AUTO(pending_host_rows, pending);
    AUTO_STRINGS(names);
    AUTO_BUFFER(folded);

    TRY(db_hosts_pending(lab, &pending));
    EACH (host, &pending) {
        bool is_named = !host_ids || integers_contain(host_ids, host->id);
        bool counts = host->is_server ? is_named || !host->removed : is_named && !servers_only;
        if (counts && (host->has_error || host->applied_generation < generation))
            TRY(strings_add(&names, host->name, &lab->error));
    }
    if (!names.count)
        return SPARK_OK;
    hostlist_fold(&names, &folded);
    return lab_fail(lab, HOSTS_PENDING,
                    "%s %s not match the records yet; `sparklab apply` tries again",
                    buffer_text(&folded), names.count == 1 ? "does" : "do");
}
