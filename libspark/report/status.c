/* The state of the lab, from the records alone. */
#include "apply/converge.h"
#include "apply/local_accounts.h"
#include "apply/results.h"
#include "base/date.h"
#include "base/hostlist.h"
#include "report/commands.h"
#include "store/change.h"
#include "store/facts.h"
#include "store/node_state.h"
#include "store/open.h"

/* How many dates have passed that no transaction has acted on. */
#define OVERDUE                                                                                    \
    "(SELECT count(*) FROM (SELECT ends_at FROM memberships WHERE " OPEN                           \
    " UNION ALL SELECT ends_at FROM grants WHERE " OPEN                                            \
    " UNION ALL SELECT ends_at FROM assignments WHERE " OPEN                                       \
    " UNION ALL SELECT ends_at FROM user_states WHERE " OPEN " AND state != 'removed')"            \
    " WHERE ends_at <= now()) + (SELECT count(*) FROM terms WHERE phase != " TERM_PHASE ")"

static spark_status add_nodes_warning(spark_lab *lab, const char *condition, const char *text,
                                      strings *warnings)
{
    AUTO_STRINGS(names);
    AUTO_BUFFER(query);
    AUTO_BUFFER(folded);

    buffer_printf(&query, "SELECT name FROM current_nodes n WHERE %s", condition);
    TRY(buffer_check(&query, &lab->error));
    TRY(db_strings(lab, &names, buffer_text(&query)));
    hostlist_fold(&names, &folded);
    return names.count ? strings_addf(warnings, &lab->error, "%s: %s", buffer_text(&folded), text)
                       : SPARK_OK;
}

static spark_status gather_warnings(spark_lab *lab, strings *warnings)
{
    TRY(db_strings(lab, warnings,
                   "SELECT 'there is no server yet: add one with `sparklab server add`'"
                   " WHERE NOT EXISTS (SELECT 1 FROM current_servers)"));
    TRY(add_nodes_warning(lab, "state = 'new'", "not enrolled; run `sparklab node enroll`",
                          warnings));
    TRY(add_nodes_warning(lab, "state = 'ready' AND unreachable AND NOT pending",
                          "did not answer when last asked; run `sparklab doctor`", warnings));
    TRY(add_nodes_warning(lab, NODE_CLOSED_BECAUSE " = '" NO_ACTIVE_OWNER "'",
                          NO_ACTIVE_OWNER "; `sparklab node release` frees it", warnings));
    TRY(add_nodes_warning(lab, "state = 'needs-reimage'",
                          "a user has had root there; run `sparklab node reimage`", warnings));
    TRY(add_nodes_warning(
        lab, "state = 'reimaging'",
        "out of service for a reimage; if that has stopped, `sparklab node reimage` resumes it",
        warnings));
    TRY(add_nodes_warning(
        lab, "enrolled_at AND storage_address IS NULL AND EXISTS (SELECT 1 FROM current_servers)",
        "no storage address; give one with `sparklab node set --storage-address`", warnings));
    TRY(db_strings(lab, warnings,
                   "SELECT format('%s: no exports, since %s may still have its storage address %s',"
                   " node, holder, address) FROM contested_addresses ORDER BY node"));
    TRY(db_strings(
        lab, warnings,
        "SELECT 'a benchmark is running, or was killed; then run `sparklab bench --clean`'"
        " FROM scratch_exports"));
    TRY(db_strings(
        lab, warnings,
        "SELECT 'a failover test may have left a path down; run `sparklab bench --clean`'"
        " FROM bench_leftovers WHERE host_id = 0"));
    TRY(add_nodes_warning(lab, "id IN (SELECT host_id FROM bench_leftovers)",
                          "a benchmark may have left files there; run `sparklab bench --clean`",
                          warnings));
    TRY(add_nodes_warning(lab,
                          "state = 'ready' AND EXISTS (SELECT 1 FROM findings)"
                          " AND id NOT IN (SELECT host_id FROM findings)",
                          "never checked; run `sparklab doctor`", warnings));
    TRY(db_strings(
        lab, warnings,
        "SELECT 'no sync has gone through ' || iif(synced_at, 'for over a day', 'yet') || '; run"
        " `sparklab sync` to see if the brake holds or the directory is down, and check its timer'"
        " FROM lab WHERE ? AND coalesce(synced_at, 0) < now() - ?",
        lab_has_directory(lab), MS_PER_DAY));
    TRY(db_strings(lab, warnings,
                   "SELECT 'the last sync did not go through: ' || sync_error FROM lab"));
    TRY(db_strings(
        lab, warnings,
        "SELECT format('%d conflict%s with the directory; see `sparklab directory conflicts`',"
        " count(*), iif(count(*) > 1, 's', '')) FROM current_conflicts GROUP BY true"));
    return describe_host_accounts(lab, warnings);
}

/* Each is a field of the answer: all rows of its query, or the first alone, or null without one. */
static const struct section {
    const char *field;
    bool is_list;
    const char *query;
} sections[] = {
    {"storage", true,
     "SELECT name AS server, backend, transport, size_bytes, free_bytes FROM current_servers"
     " ORDER BY name"},
    {"full_folders", true,
     "SELECT f.kind, f.name, percent FROM full_folders f JOIN current_servers s ON s.id = server_id"
     " ORDER BY percent DESC, f.name"},
    {"doctor", false,
     "SELECT min(found_at) AS \"ran_at@\", sum(status = 'ok') AS ok, sum(status = 'skip') AS skip,"
     " sum(status = 'warn') AS warn, sum(status = 'fail') AS fail FROM current_findings"
     " GROUP BY true"},
    {"findings", true,
     "SELECT host, name AS \"check\", status, detail, fix, found_at AS \"found_at@\""
     " FROM current_findings WHERE status IN ('warn', 'fail') ORDER BY host_id, name"},
    {"bench", false,
     "SELECT id, started_at AS \"started_at@\", report ->> 'passed' AS \"passed?\","
     " report ->> 'passed' IS NOT NULL AS \"judged?\" FROM bench_runs"
     " ORDER BY id DESC LIMIT 1"},
    {"terms", true,
     "SELECT name, " TERM_PHASE " AS state, starts_at AS \"starts_at@\", ends_at AS \"ends_at@\""
     " FROM terms WHERE closed_at IS NULL ORDER BY starts_at"},
    {"ending", true,
     "SELECT what, count(*) AS count, min(ends_at) AS \"first_at@\" FROM ("
     "SELECT 'account' AS what, ends_at FROM user_states WHERE " OPEN " AND state != 'removed'"
     " UNION ALL SELECT 'membership', ends_at FROM memberships WHERE " OPEN
     " UNION ALL SELECT 'grant', ends_at FROM grants WHERE " OPEN
     " UNION ALL SELECT 'node assignment', ends_at FROM assignments WHERE " OPEN
     " UNION ALL SELECT 'quota', ends_at FROM quotas)"
     " WHERE ends_at BETWEEN now() AND now() + 7 * 86400000 GROUP BY what ORDER BY min(ends_at)"},
};

static spark_status add_sections(spark_lab *lab, json_t *status)
{
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        json_auto_t *rows = NULL;
        TRY(db_json(lab, &rows, sections[i].query));
        json_t *value = sections[i].is_list ? rows : json_array_get(rows, 0);
        TRY(json_put(status, sections[i].field, value ? json_incref(value) : json_null(),
                     &lab->error));
    }
    return SPARK_OK;
}

#define LOGS_IN_SERVICE                                                                            \
    " FROM hosts h LEFT JOIN trail.cursors ON host_id = h.id AND feed = 'log'"                     \
    " WHERE removed_at IS NULL AND enrolled_at"                                                    \
    " AND h.id NOT IN (SELECT node_id FROM node_states WHERE " OPEN " AND state = 'reimaging')"

/* The host that is furthest behind counts. A lab that never collects gets no warning. */
static spark_status read_collections(spark_lab *lab, int64_t *time, strings *warnings)
{
    AUTO_STRINGS(behind);
    AUTO_BUFFER(folded);

    TRY(db_integer(lab, time, "SELECT min(covered)" LOGS_IN_SERVICE));
    TRY(db_strings(lab, &behind,
                   "SELECT name" LOGS_IN_SERVICE " AND coalesce(covered, enrolled_at) < ?"
                   " AND EXISTS (SELECT 1 FROM trail.cursors)",
                   date_now() - MS_PER_DAY));
    hostlist_fold(&behind, &folded);
    return behind.count
               ? strings_addf(warnings, &lab->error,
                              "%s: not collected for over a day; run `sparklab audit collect`",
                              buffer_text(&folded))
               : SPARK_OK;
}

/* The events have a file of their own, whose loss must not take the whole answer with it. */
static spark_status find_last_collection(spark_lab *lab, int64_t *time, strings *warnings)
{
    *time = 0;
    if (change_is_open(lab))
        return SPARK_OK;
    if (events_attach(lab, false) != SPARK_OK)
        return strings_add(warnings, lab->error.message, &lab->error);
    return events_detach(lab, read_collections(lab, time, warnings));
}

static spark_status describe_lab(spark_lab *lab, int64_t collected_at, strings *warnings,
                                 char **json)
{
    json_auto_t *rows = NULL;
    json_auto_t *pending = NULL;

    TRY(db_json(
        lab, &rows,
        "SELECT ? AS identity, synced_at AS \"synced_at@\", nullif(?, 0) AS \"collected_at@\", generation,"
        " (SELECT count(*) FROM current_servers) AS servers,"
        " (SELECT json_group_object(state, n) FROM (SELECT " NODE_STATE
        " AS state, count(*) AS n FROM current_nodes n GROUP BY 1)) AS \"nodes*\","
        " (SELECT json_group_object(state, n) FROM (SELECT state, count(*) AS n FROM user_states WHERE " OPEN
        " GROUP BY 1)) AS \"users*\","
        " (SELECT count(*) - 1 FROM groups WHERE removed_at IS NULL) AS groups,"
        " (SELECT count(*) FROM exports WHERE removed_at IS NULL) AS exports, " OVERDUE
        " AS expired FROM lab",
        lab_setting(lab, "directory.type"), collected_at));
    TRY(db_json(
        lab, &pending,
        "SELECT name AS host, kind, 'pending' AS result, detail, contacted_at AS \"contacted_at@\""
        " FROM pending_hosts ORDER BY kind DESC, name"));
    TRY(gather_warnings(lab, warnings));

    json_t *status = json_array_get(rows, 0);
    TRY(add_sections(lab, status));
    TRY(json_put(status, "pending", TAKE(pending), &lab->error));
    TRY(json_put(status, "warnings", json_strings(warnings), &lab->error));
    TRY(json_give(status, json, &lab->error));
    TRY(fail_if_pending(lab, NULL, false));
    if (json_integer_value(json_object_get(status, "expired")))
        return lab_fail(lab, SPARK_MISMATCH,
                        "dates have passed that the hosts do not know of; run `sparklab sync`");
    return SPARK_OK;
}

spark_status cmd_lab_status(spark_lab *lab, struct spark_request *request)
{
    AUTO_STRINGS(warnings);
    int64_t collected_at;

    TRY(find_last_collection(lab, &collected_at, &warnings));
    TRY(snapshot_begin(lab));
    return snapshot_end(lab, describe_lab(lab, collected_at, &warnings, &request->answer));
}
