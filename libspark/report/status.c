/* The state of the lab, from the records alone. */
#include <inttypes.h>

#include "apply/job_results.h"
#include "apply/local_accounts.h"
#include "apply/model.h"
#include "apply/results.h"
#include "base/date.h"
#include "base/hostlist.h"
#include "policy/node_state.h"
#include "report/commands.h"
#include "store/apply.sql.h"
#include "store/change.h"
#include "store/job_results.sql.h"
#include "store/open.h"
#include "store/status.sql.h"

/* It uses the names up. */
static spark_status warn_of_hosts(spark_lab *lab, strings *names, const char *text,
                                  strings *warnings)
{
    AUTO_BUFFER(folded);

    if (!names->count)
        return SPARK_OK;
    hostlist_fold(names, &folded);
    strings_free(names);
    return strings_addf(warnings, &lab->error, "%s: %s", buffer_text(&folded), text);
}

static spark_status warn_of_nodes(spark_lab *lab, const struct model *model, strings *warnings)
{
    static const char *const texts[] = {
        "not enrolled; run `sparklab node enroll`",
        "did not answer when last asked; run `sparklab doctor`",
        (NO_ACTIVE_OWNER "; `sparklab node release` frees it"),
        "a user has had root there; run `sparklab node reimage`",
        "out of service for a reimage; if that has stopped, `sparklab node reimage` resumes it",
        "no storage address; give one with `sparklab node set --storage-address`",
    };
    AUTO_STRINGS(names);

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        EACH (node, &model->nodes) {
            const struct host *host = &node->host;
            const bool applies[ARRAY_SIZE(texts)] = {
                streq(node->state, "new"),
                streq(node->state, "ready") && host->unreachable &&
                    host->applied_generation >= host->wanted_generation,
                streq(node_unusable_because(model, node), NO_ACTIVE_OWNER),
                streq(node->state, "needs-reimage"),
                streq(node->state, "reimaging"),
                host->enrolled && !node->storage_address && model->servers.count,
            };
            if (applies[i])
                TRY(strings_add(&names, host->name, &lab->error));
        }
        TRY(warn_of_hosts(lab, &names, texts[i], warnings));
    }
    return SPARK_OK;
}

static spark_status warn_of_jobs(spark_lab *lab, strings *warnings)
{
    AUTO(job_state_rows, rows);
    char date[DATE_TEXT_SIZE];

    TRY(db_job_states(lab, 0, &rows));
    EACH (row, &rows) {
        if (streq(row->state, "failed"))
            TRY(strings_addf(warnings, &lab->error, "%s: the last %s failed: %s", row->server,
                             job_title(row->job), row->problems));
        else if (streq(row->state, "late"))
            TRY(strings_addf(warnings, &lab->error, "%s: a %s is overdue; run `sparklab doctor`",
                             row->server, job_title(row->job)));
        else if (streq(row->state, "gave-way"))
            TRY(strings_addf(warnings, &lab->error, "%s: at %s, %s", row->server,
                             date_format(row->tried_at, date), row->notes));
    }
    return SPARK_OK;
}

static spark_status gather_warnings(spark_lab *lab, const struct model *model, strings *warnings)
{
    struct error *error = &lab->error;
    AUTO(contested_address_rows, contested);
    AUTO(lab_status_row, facts);
    AUTO_STRINGS(names);

    if (!model->servers.count)
        TRY(strings_add(warnings, "there is no server yet: add one with `sparklab server add`",
                        error));
    TRY(warn_of_nodes(lab, model, warnings));
    TRY(warn_of_jobs(lab, warnings));
    TRY(db_addresses_contested(lab, &contested));
    EACH (row, &contested)
        TRY(strings_addf(warnings, error,
                         "%s: no exports, since %s may still have its storage address %s",
                         row->node, row->holder, row->address));
    TRY(db_status_lab(lab, &facts));
    if (facts.has_scratch_export)
        TRY(strings_add(warnings,
                        "a benchmark is running, or was killed; then run `sparklab bench --clean`",
                        error));
    if (facts.may_have_path_down)
        TRY(strings_add(warnings,
                        "a failover test may have left a path down; run `sparklab bench --clean`",
                        error));
    TRY(db_status_benchmarked_nodes(lab, &names));
    TRY(warn_of_hosts(lab, &names,
                      "a benchmark may have left files there; run `sparklab bench --clean`",
                      warnings));
    TRY(db_status_unchecked_nodes(lab, &names));
    TRY(warn_of_hosts(lab, &names, "never checked; run `sparklab doctor`", warnings));
    if (lab_has_directory(lab) && facts.synced_at < lab->now - MS_PER_DAY)
        TRY(strings_addf(
            warnings, error,
            "no sync has gone through %s; run `sparklab sync` to see if the removal limit stops it or the directory is down, and check its timer",
            facts.synced_at ? "for over a day" : "yet"));
    if (facts.sync_error)
        TRY(strings_addf(warnings, error, "the last sync did not go through: %s",
                         facts.sync_error));
    if (facts.conflicts)
        TRY(strings_addf(warnings, error,
                         "%" PRId64
                         " conflict%s with the directory; see `sparklab directory conflicts`",
                         facts.conflicts, facts.conflicts > 1 ? "s" : ""));
    return describe_host_accounts(lab, warnings);
}

static spark_status count_nodes(spark_lab *lab, const struct model *model, json_t *status)
{
    json_t *counts = json_object_get(status, "nodes");
    json_t *named = json_object_get(json_object_get(status, "names"), "nodes");
    AUTO_STRINGS(states);

    EACH (node, &model->nodes)
        TRY(strings_add(&states, node_listed_state(model, node), &lab->error));
    strings_sort_unique(&states);
    EACH (state, &states) {
        AUTO_STRINGS(names);
        EACH (node, &model->nodes)
            if (streq(node_listed_state(model, node), *state))
                TRY(strings_add(&names, node->host.name, &lab->error));
        TRY(json_put(counts, *state, json_integer((json_int_t)names.count), &lab->error));
        TRY(json_put(named, *state, json_strings(&names), &lab->error));
    }
    return SPARK_OK;
}

static spark_status add_sections(spark_lab *lab, json_t *status)
{
    /* Each is all rows of its query, or the first alone, or null without one. */
    static const struct {
        const char *field;
        spark_status (*read)(spark_lab *, json_t **);
        bool is_list;
    } sections[] = {
        {"storage", db_status_storage, true}, {"full_folders", db_status_full_folders, true},
        {"doctor", db_status_doctor, false},  {"findings", db_status_findings, true},
        {"bench", db_status_bench, false},    {"terms", db_status_terms, true},
        {"ending", db_status_ending, true},   {"pending", db_status_pending, true},
        {"names", db_status_names, false},    {"jobs", db_status_jobs, true},
    };

    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        json_auto_t *rows = NULL;
        TRY(sections[i].read(lab, &rows));
        json_t *value = sections[i].is_list ? rows : json_array_get(rows, 0);
        TRY(json_put(status, sections[i].field, value ? json_incref(value) : json_null(),
                     &lab->error));
    }
    return SPARK_OK;
}

/* The events have a file of their own, whose loss must not take the whole answer with it. */
static spark_status find_last_collection(spark_lab *lab, int64_t *time, strings *warnings)
{
    AUTO(host_log_rows, logs);
    AUTO_STRINGS(behind);

    *time = 0;
    if (change_is_open(lab))
        return SPARK_OK;
    if (events_attach(lab, false) != SPARK_OK)
        return strings_add(warnings, lab->error.message, &lab->error);
    TRY(events_detach(lab, db_status_logs(lab, &logs)));
    EACH (log, &logs) {
        /* The host that is furthest behind counts. */
        *time = sooner_end(*time, log->covered);
        if ((log->covered ? log->covered : log->enrolled_at) < date_now() - MS_PER_DAY)
            TRY(strings_add(&behind, log->host, &lab->error));
    }
    return warn_of_hosts(lab, &behind, "not collected for over a day; run `sparklab audit collect`",
                         warnings);
}

spark_status cmd_lab_status(spark_lab *lab, struct spark_request *request)
{
    json_auto_t *rows = NULL;
    AUTO(model, model);
    AUTO_STRINGS(warnings);
    int64_t collected_at;

    TRY(find_last_collection(lab, &collected_at, &warnings));
    TRY(read_transaction_begin(lab));
    TRY(db_status_totals(lab, lab_setting(lab, "directory.type"), collected_at, &rows));
    TRY(model_load_nodes(lab, &model));
    TRY(gather_warnings(lab, &model, &warnings));

    json_t *status = json_array_get(rows, 0);
    TRY(add_sections(lab, status));
    TRY(count_nodes(lab, &model, status));
    TRY(json_put(status, "warnings", json_strings(&warnings), &lab->error));
    TRY(json_give(status, &request->answer, &lab->error));
    TRY(fail_if_pending(lab, NULL, false));
    if (json_integer_value(json_object_get(status, "expired")))
        return lab_fail(lab, HOSTS_PENDING,
                        "dates have passed that the hosts do not know of; run `sparklab sync`");
    return SPARK_OK;
}
