/* Runs every check, keeps the findings, and reports them. */
#include "apply/model.h"
#include "apply/observations.h"
#include "apply/usage.h"
#include "base/hostlist.h"
#include "report/commands.h"
#include "report/doctor/checkup.h"
#include "store/db.h"
#include "store/lookup.h"

enum {
    SERVERS = 1,
    NODES = 2,
    ALL_HOSTS = SERVERS | NODES,
    WITHOUT_SSH = 4,  /* it needs no answer from the host */
    WITH_SERVERS = 8, /* it needs a server that the node mounts from */
};

/* A check may leave a fault to one that stands before it. */
static const struct check {
    const char *name;
    unsigned scope;
    void (*run)(const struct exam *exam);
} checks[] = {
    {"ssh", ALL_HOSTS | WITHOUT_SSH, check_ssh},
    {"applied", ALL_HOSTS, check_applied},
    {"clock", ALL_HOSTS, check_clock},
    {"uids", ALL_HOSTS, check_uids},
    {"keytab", ALL_HOSTS, check_keytab},
    {"clones", ALL_HOSTS, check_clones},
    {"admins", NODES, check_admins},
    {"link", ALL_HOSTS, check_link},
    {"link-speed", ALL_HOSTS, check_link_speed},
    {"mtu", SERVERS, check_mtu},
    {"mtu", NODES | WITH_SERVERS, check_mtu},
    {"rdma", ALL_HOSTS, check_rdma},
    {"pfc", ALL_HOSTS, check_alike},
    {"ecn", ALL_HOSTS, check_alike},
    {"dscp", ALL_HOSTS, check_alike},
    {"pcie", ALL_HOSTS, check_pcie},
    {"numa", NODES, check_numa},
    {"nfs", SERVERS | WITHOUT_SSH, check_nfs},
    {"rdma-listener", SERVERS, check_rdma_listener},
    {"threads", SERVERS, check_threads},
    {"space", SERVERS, check_space},
    {"quotas", SERVERS, check_quotas},
    {"foreign-exports", SERVERS, check_foreign_exports},
    {"balance", SERVERS | WITHOUT_SSH, check_balance},
    {"reach", NODES | WITH_SERVERS, check_reach},
    {"path-mtu", NODES | WITH_SERVERS, check_path_mtu},
    {"mounts", NODES, check_mounts},
    {"transport", NODES | WITH_SERVERS, check_transport},
    {"gds", NODES, check_gds},
    {"cufile", NODES, check_cufile},
};

static void checkup_free(struct checkup *checkup)
{
    surveys_free(&checkup->surveys);
    EACH (finding, &checkup->findings)
        buffer_free(&finding->detail);
    free(checkup->findings.items);
}

static void run_check(struct checkup *checkup, const struct check *check,
                      const struct survey *survey)
{
    const struct exam exam = {checkup, survey, check->name};

    if (!(check->scope & (survey->server ? SERVERS : NODES)))
        return;
    if (survey->failure && !(check->scope & WITHOUT_SSH))
        exam_skip(&exam, survey->host->enrolled ? "it does not answer" : "it is not enrolled");
    else if (check->scope & WITH_SERVERS && !fact_named(survey, "route"))
        exam_skip(&exam, "it has no server to mount from");
    else
        check->run(&exam);
}

static spark_status examine(struct checkup *checkup)
{
    check_directory(checkup);
    check_kerberos(checkup);
    check_own_clock(checkup);
    for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
        EACH (survey, &checkup->surveys)
            run_check(checkup, &checks[i], survey);
    return checkup->status;
}

static spark_status write_findings(spark_lab *lab, const void *data)
{
    const struct checkup *checkup = data;

    TRY(db_run(lab, "DELETE FROM findings WHERE host_id = 0"));
    EACH (survey, &checkup->surveys)
        TRY(db_run(lab, "DELETE FROM findings WHERE host_id = ?", survey->host->id));
    EACH (finding, &checkup->findings)
        TRY(db_run(lab, "INSERT INTO findings VALUES (?, ?, ?, ?, ?, now())",
                   finding->host ? finding->host->id : 0, finding->check,
                   grade_text(finding->grade), buffer_text(&finding->detail), finding->fix));
    return observations_write_answers(lab, &checkup->surveys);
}

/* For `status`. A server in trouble would only cost a second timeout. */
static spark_status note_usage(const struct checkup *checkup)
{
    AUTO_USAGE(usage);

    EACH (survey, &checkup->surveys)
        if (survey->server &&
            (survey->failure || FAILED_ANY(checkup, survey->host, "space", "quotas")))
            return SPARK_OK;
    if (!checkup->model->servers.count)
        return SPARK_OK;
    TRY(usage_measure(checkup->lab, checkup->model, &usage));
    return observations_keep_usage(checkup->lab, &usage);
}

static spark_status list_findings(const struct checkup *checkup, const struct host *host,
                                  json_t *rows, strings *failing)
{
    struct error *error = &checkup->lab->error;
    const char *name = host ? host->name : CONTROLLER;

    EACH (finding, &checkup->findings) {
        if (finding->host != host)
            continue;
        TRY(json_push(rows,
                      json_pack("{ss ss ss ss so ss}", "host", name, "kind",
                                !host             ? CONTROLLER
                                : host->is_server ? "server"
                                                  : "node",
                                "check", finding->check, "status", grade_text(finding->grade),
                                "detail", json_text(buffer_text(&finding->detail)), "fix",
                                finding->fix),
                      error));
        if (finding->grade == GRADE_FAIL)
            TRY(strings_add(failing, name, error));
    }
    return SPARK_OK;
}

static spark_status report(const struct checkup *checkup, char **json)
{
    json_auto_t *rows = json_array();
    AUTO_STRINGS(failing);
    AUTO_BUFFER(folded);

    TRY(list_findings(checkup, NULL, rows, &failing));
    EACH (survey, &checkup->surveys)
        TRY(list_findings(checkup, survey->host, rows, &failing));
    TRY(json_give(rows, json, &checkup->lab->error));
    if (!failing.count)
        return SPARK_OK;
    hostlist_fold(&failing, &folded);
    return lab_fail(checkup->lab, SPARK_MISMATCH, "%zu %s failed, on %s", failing.count,
                    failing.count == 1 ? "check" : "checks", buffer_text(&folded));
}

spark_status cmd_doctor(spark_lab *lab, struct spark_request *request)
{
    const char *hosts = request->operands[0];
    AUTO_MODEL(model);
    AUTO_INTEGERS(ids);
    CLEANUP(checkup_free) struct checkup checkup = {.lab = lab, .model = &model};

    if (hosts)
        TRY(find_hosts(lab, hosts, &ids));
    TRY(model_load_now(lab, &model));
    TRY(surveys_take(lab, &model, hosts ? &ids : NULL, SURVEY_CHECKS, &checkup.surveys));
    TRY(examine(&checkup));
    if (observations_keep(lab, write_findings, &checkup) != SPARK_OK ||
        note_usage(&checkup) != SPARK_OK)
        lab_warn(lab, "`sparklab status` will not show all of this: %s", lab->error.message);
    return report(&checkup, &request->answer);
}
